package scan

import (
	"github.com/linattn/linattn/decay"
	"github.com/linattn/linattn/internal/simd"
)

// A state is S between two tiles. It is updated once for each chunk, so S is the
// stored matrix times a pending decay, plus the writes of the chunk's earlier tiles.
type state struct {
	stored       simd.Panels
	logDecay     simd.Mat // the pending decay: a row with the sum of each gate
	decayPending bool     // it is more than a rounding error

	// The first past rows are from earlier tiles, with keys decayed to the start of
	// the open one. The open tile's writes follow, with keys decayed to its end.
	keys, values simd.Mat
	past         int

	ownWrites writeBuffers
	buffer    simd.Buffer
}

// writeBuffers is the memory of a chunk's keys and values.
type writeBuffers struct{ keys, values simd.Buffer }

func (s *state) start(t *Tile, b *writeBuffers, writes int) {
	j := t.job
	rows := min(j.chunk, j.plan.longest)*writes + simd.Quad
	s.keys, s.values = b.keys.Mat(rows, j.K), b.values.Mat(rows, t.widths[V])
	s.logDecay, s.decayPending, s.past = s.buffer.Mat(1, j.GateWidth), false, 0
	clear(s.logDecay.Row(0))
}

// load makes the stored matrix a copy of a view.
func (s *state) load(t *Tile, initial simd.View) {
	s.stored.Resize(t.job.K, t.widths[V])
	s.stored.Load(initial)
}

// A reading is x·S in preparation, to be taken a panel at a time.
type reading struct {
	queries simd.Mat // for the stored matrix
	weights simd.Mat // for the values of earlier tiles
}

// prepare may overwrite spareKeys, which x may be.
func (s *state) prepare(t *Tile, x simd.Mat) reading {
	r := reading{queries: x}
	if s.past > 0 {
		r.weights = t.pastWeights(s.keys.Top(s.past), t.transposed(x))
	}
	if s.decayPending {
		r.queries = t.spareKeys.Top(x.Rows)
		scaleKeys(r.queries, x, t.gates.pending)
	}
	return r
}

// read sets dst to the columns of x·S that lie in one panel.
func (s *state) read(t *Tile, dst simd.Mat, r *reading, col int) {
	if t.mul.Mul(dst, r.queries, s.stored.At(col)); s.past > 0 {
		t.mul.Update(dst, simd.Ones(1), r.weights, s.values.Top(s.past).Columns(col, dst.Cols))
	}
}

// readTransposed sets dst = y·Sᵀ. Both have room for a whole tile.
func (s *state) readTransposed(t *Tile, dst, y simd.Mat) {
	columns, result := t.transposed(y), t.columnBuffer.Mat(dst.Cols, TileSize)
	for col, panel := range s.stored.All() {
		t.mul.MulPanel(result.Columns(0, y.Rows), panel, columns.RowRange(col, panel.Cols), col > 0)
	}
	simd.Transpose(dst.Top(TileSize), result)
	if s.decayPending {
		scaleKeys(dst, dst, t.gates.pending)
	}
	if s.past > 0 {
		t.mul.Update(dst, simd.Ones(1), t.pastWeights(s.values.Top(s.past), columns), s.keys.Top(s.past))
	}
}

// pastWeights returns the product of earlier tiles' rows with a transposed tile.
func (t *Tile) pastWeights(past, columns simd.Mat) simd.Mat {
	weights := t.pastWeightBuffer.Mat(t.head.state.keys.Rows, TileSize).Top(past.Rows).Columns(0, t.Len)
	t.mul.Mul(weights, past, columns)
	return weights
}

// transposed moves whole tiles, which is faster, and returns the part in use.
func (t *Tile) transposed(m simd.Mat) simd.Mat {
	columns := t.transposedBuffer.Mat(m.Cols, TileSize)
	simd.Transpose(columns, m.Top(TileSize))
	return columns.Columns(0, m.Rows)
}

// appendWrites moves S to the end of the open tile.
func (s *state) appendWrites(t *Tile) {
	scaleKeys(s.keys, s.keys.Top(s.past), t.gates.across)
	s.past, s.decayPending = s.past+len(t.writes)*t.Len, true
}

// flush ends a chunk, and folds its writes and its decay into the stored matrix.
func (s *state) flush(t *Tile) {
	factors, keys := t.gates.pending.Top(2), s.keys.Top(s.past)
	if s.decayPending = simd.TakeDecay(factors, s.logDecay.Row(0)); s.decayPending {
		scaleKeys(keys, keys, factors.RowRange(1, 1))
	}
	s.stored.Update(&t.mul, factors.Top(1), keys, s.values.Top(s.past))
	s.past = 0
}

// copyTo sets dst to S itself. If dst is the stored matrix, that ends the sweep.
func (s *state) copyTo(t *Tile, dst *simd.Panels) {
	for col, panel := range s.stored.All() {
		if dst != &s.stored {
			simd.Copy(dst.At(col), panel)
		}
	}
	if s.decayPending {
		decay.Pairwise(t.gates.pending.Row(0), s.logDecay.Row(0))
		dst.Update(&t.mul, t.gates.pending, s.keys.Top(s.past), s.values.Top(s.past))
	}
}
