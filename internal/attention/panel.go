package attention

import (
	"iter"
	"math"
	"slices"

	"github.com/linattn/linattn/internal/simd"
	"github.com/linattn/linattn/internal/work"
)

const (
	bandKeys     = 64
	panelQueries = bandKeys // DeltaFormer relies on a panel having the tokens of one band.
	segmentKeys  = 8 * bandKeys
	tilePanels   = 4
	tileQueries  = tilePanels * panelQueries
)

// A group is the queries that read one value head of one sequence, in one or more output heads.
// They are numbered token by token, so that the readers of a token lie side by side.
type group struct {
	sequence, head       int
	firstReader, readers int // output heads
	firstSees            int // how many keys the first token sees; each later one sees one more
}

// sees returns how many keys a query sees.
func (g *group) sees(query int) int { return g.firstSees + query/g.readers }

// A share is one output head's part of a matrix that has a row for each of some queries.
type share struct {
	outputHead, firstToken int
	rows                   simd.Mat
}

// shares takes apart a matrix whose rows belong to the queries from first on.
func (g *group) shares(m simd.Mat, first int) iter.Seq[share] {
	return func(yield func(share) bool) {
		for i := range min(g.readers, m.Rows) {
			rows := m.RowRange(i, 1+(m.Rows-1-i)/g.readers)
			rows.Stride *= g.readers
			query := first + i
			s := share{outputHead: g.firstReader + query%g.readers, firstToken: query / g.readers, rows: rows}
			if !yield(s) {
				return
			}
		}
	}
}

// A perQuery has a number for each query of a panel.
type perQuery [panelQueries]float32

// A panel is up to 64 consecutive queries of a group.
type panel struct {
	first, size int
	queries     simd.Mat          // as they were given, with a row for each
	scaled      simd.Mat          // times the scale, with a column for each
	norms       perQuery          // of the scaled queries
	sees        [panelQueries]int // how many keys each query sees, which never decreases

	queryBuffer, scaledBuffer simd.Buffer
}

// loadPanel fills p with the queries of a group from first up to end, or as many as it holds.
func (w *worker) loadPanel(p *panel, g *group, first, end int) {
	p.first = first
	p.size = min(panelQueries, end-first)
	p.queries = p.queryBuffer.Mat(p.size, w.keyWidth)
	for share := range g.shares(p.queries, first) {
		view := w.source.queries(g.sequence, share.outputHead)
		view.Load(w.Kernels, share.rows, share.firstToken)
	}
	scaled := w.spare.Mat(p.size, w.keyWidth)
	w.Kernels.Scale(scaled, p.queries, float32(w.scale))
	w.norms(p.norms[:p.size], scaled)
	p.scaled = dense(&p.scaledBuffer, w.keyWidth, p.size)
	if padded := inWholeVectors(p.scaled); padded.Cols > p.size {
		w.Kernels.Fill(padded, 0)
	}
	w.Kernels.Transpose(p.scaled, scaled)
	for i := range p.size {
		p.sees[i] = g.sees(first + i)
	}
}

// dense returns a matrix with a column for each query of a panel. Its rows are whole cache lines
// with no gaps between them, since the products read all of it.
func dense(buffer *simd.Buffer, rows, queries int) simd.Mat {
	const lineFloats = 16
	stride := work.CeilDiv(queries, lineFloats) * lineFloats
	return simd.MatOf(buffer.Floats(rows*stride), rows, queries, stride)
}

// norms sets dst to the length of each row of m. That is +Inf if its square overflows.
func (w *worker) norms(dst []float32, m simd.Mat) {
	clear(dst)
	w.Kernels.AddDots(simd.ColumnOf(dst), m, m)
	for i, square := range dst {
		dst[i] = float32(math.Sqrt(float64(square)))
	}
}

// visible returns how many keys query i sees in the band that starts at a key.
func (p *panel) visible(i, band int) int { return min(max(p.sees[i]-band, 0), bandKeys) }

// visibleToAll and visibleToAny are the least and the most that any query sees of a band.
func (p *panel) visibleToAll(band int) int { return p.visible(0, band) }
func (p *panel) visibleToAny(band int) int { return p.visible(p.size-1, band) }

// firstToSee returns the first query that sees a key. All the later ones do too.
func (p *panel) firstToSee(key int) int {
	i, _ := slices.BinarySearch(p.sees[:p.size], key+1)
	return i
}

// inWholeVectors extends a dense matrix into its padding, to a multiple of 8 columns. A step has fewer queries than
// that, and AVX2 is slow to store part of a vector.
func inWholeVectors(m simd.Mat) simd.Mat {
	const lanes = 8
	return m.Columns(0, work.CeilDiv(m.Cols, lanes)*lanes)
}
