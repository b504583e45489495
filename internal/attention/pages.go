package attention

import (
	"cmp"

	"github.com/linattn/linattn/internal/simd"
)

// PageTokens is the number of tokens whose keys and values one page holds.
const PageTokens = bandKeys

// A Layout says where the keys and values of one layer lie in a page. From Start on, each head
// has its keys and then its values, both with a row for each token.
type Layout struct {
	Heads                int // of the keys, and of the values
	KeyWidth, ValueWidth int
	Start                int // in floats, so that layers can share a page
}

// Floats returns how much of a page the layer takes.
func (l Layout) Floats() int { return l.Heads * PageTokens * (l.KeyWidth + l.ValueWidth) }

// head returns the room for one head in a page.
func (l Layout) head(page []float32, head int) (keys, values simd.Mat) {
	room := page[l.Start+head*PageTokens*(l.KeyWidth+l.ValueWidth):]
	keys = simd.MatOf(room, PageTokens, l.KeyWidth, l.KeyWidth)
	values = simd.MatOf(room[PageTokens*l.KeyWidth:], PageTokens, l.ValueWidth, l.ValueWidth)
	return keys, values
}

// Write copies keys and values into a sequence's pages, as its tokens from position on. Both
// have a row for each token, with the heads side by side. Either may have no rows, and is then left out.
func (l Layout) Write(kernels simd.Set, pages [][]float32, position int, keys, values simd.Mat) {
	l.match(pages, position, keys, values, kernels.Copy)
}

// Read is the inverse of [Layout.Write].
func (l Layout) Read(kernels simd.Set, pages [][]float32, position int, keys, values simd.Mat) {
	l.match(pages, position, keys, values, func(paged, plain simd.Mat) { kernels.Copy(plain, paged) })
}

// match calls use with each piece of the keys and the values, and with its place in the pages.
func (l Layout) match(pages [][]float32, position int, keys, values simd.Mat, use func(paged, plain simd.Mat)) {
	rows := max(keys.Rows, values.Rows)
	for done := 0; done < rows; {
		page, row := pages[(position+done)/PageTokens], (position+done)%PageTokens
		n := min(PageTokens-row, rows-done)
		for head := range l.Heads {
			pageKeys, pageValues := l.head(page, head)
			if keys.Rows > 0 {
				use(pageKeys.RowRange(row, n), headOf(keys, head, l.KeyWidth).RowRange(done, n))
			}
			if values.Rows > 0 {
				use(pageValues.RowRange(row, n), headOf(values, head, l.ValueWidth).RowRange(done, n))
			}
		}
		done += n
	}
}

// headOf returns one head of a matrix that has its heads side by side.
func headOf(m simd.Mat, head, width int) simd.Mat { return m.Columns(head*width, width) }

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
// package softmax gives. Zero kernels are the fastest, and zero workers are as many as gain.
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

func (b *Batch) band(sequence, head, first int) (keys, values simd.View) {
	r := &b.Requests[sequence]
	pageKeys, pageValues := b.Layout.head(r.Pages[first/PageTokens], head)
	n := min(PageTokens, r.Length-first)
	return simd.AsView(pageKeys.Top(n)), simd.AsView(pageValues.Top(n))
}
