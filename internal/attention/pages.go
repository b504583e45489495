package attention

import (
	"cmp"

	"github.com/linattn/linattn/internal/simd"
)

// A Request is one sequence of a [Batch].
type Request struct {
	// Pages hold the sequence's keys and values, including those of its new tokens. They are only
	// read, so requests may share them. What they hold past Length is never read.
	Pages [][]float32

	// Length is the number of tokens in the pages.
	Length int

	// The last Tokens of those are new. Their queries and outputs are the rows from FirstRow on.
	FirstRow, Tokens int
}

// A Batch is the arguments of [Pager.Attend].
type Batch struct {
	Layout   Layout
	Requests []Request

	// Q and O have a row for each new token, with the heads side by side. Their number of heads
	// is a multiple of the layout's, and consecutive ones share a key head.
	Q, O simd.Mat

	// Scale multiplies the scores. It has no default.
	Scale float64
}

// A Pager computes causal softmax attention on caches that lie in pages. It keeps its scratch, so
// that a warm call on one worker allocates nothing. The zero value is ready for one call at a time.
type Pager struct {
	job   forwardJob
	batch Batch
}

// Attend overwrites the requests' rows of O, and checks nothing. The bits of a row are those that
// package softmax gives, and do not depend on the other rows. With float16 pages, a score on the very
// edge of being computed again may fall on the other side. Zero kernels are the fastest, and zero
// workers are as many as gain.
func (p *Pager) Attend(b Batch, kernels simd.Set, workers int) {
	p.batch = b
	s := shape{
		sequences:  len(b.Requests),
		heads:      b.Layout.Heads,
		readers:    b.Q.Cols / (b.Layout.Heads * b.Layout.KeyWidth),
		keyWidth:   b.Layout.KeyWidth,
		valueWidth: b.Layout.ValueWidth,
		scale:      b.Scale,
	}
	p.job.run(call{shape: s, source: &p.batch}, cmp.Or(kernels, simd.Fastest()), workers)
	p.batch = Batch{}
}

func (b *Batch) lengths(sequence int) (queries, keys int) {
	return b.Requests[sequence].Tokens, b.Requests[sequence].Length
}

func (b *Batch) queries(sequence, outputHead int) simd.View {
	return b.Requests[sequence].head(b.Q, outputHead, b.Layout.KeyWidth)
}

func (b *Batch) outputs(sequence, outputHead int) simd.View {
	return b.Requests[sequence].head(b.O, outputHead, b.Layout.ValueWidth)
}

func (r *Request) head(m simd.Mat, head, width int) simd.View {
	return simd.AsView(headOf(m, head, width).RowRange(r.FirstRow, r.Tokens))
}

func (b *Batch) band(sequence, head, first int) (keys, values vectors) {
	r := &b.Requests[sequence]
	keys, values = b.Layout.head(r.Pages[first/PageTokens], head)
	n := min(PageTokens, r.Length-first)
	return keys.rowRange(0, n), values.rowRange(0, n)
}
