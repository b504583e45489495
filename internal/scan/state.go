package scan

import "github.com/linattn/linattn/internal/simd"

// columns is a range of a state's columns.
type columns struct{ first, count int }

// of returns those columns of a view.
func (c columns) of(v simd.View) simd.View { return v.Columns(c.first, c.count) }

// A state is S, or one part of its columns, between two tiles. Its matrix is updated only once
// for each chunk. In between, S is that stored matrix times a pending decay, plus the writes of
// the chunk's earlier tiles.
type state struct {
	stored simd.Panels

	// setAside keeps the result of one sweep of the backward pass while the next one runs.
	setAside simd.Panels

	// logDecay is the pending decay, as a row with the sum of each gate. When decayPending is
	// false it holds only a rounding error, which reads may ignore.
	logDecay     simd.Mat
	decayPending bool

	// The first past rows are the writes of earlier tiles, with their keys decayed to the start
	// of the open tile. The open tile's writes follow, with their keys decayed to its end.
	keys, values simd.Mat
	past         int

	ownWrites   writeBuffers
	decayBuffer simd.Buffer
}

// swap exchanges the stored matrix with the one that is set aside.
func (s *state) swap() { s.stored, s.setAside = s.setAside, s.stored }

// writeBuffers is the memory of a chunk's keys and values.
type writeBuffers struct{ keys, values simd.Buffer }

// start readies s for a sweep that makes so many writes at each token, and keeps them in b.
// It leaves the stored matrix as it is.
func (s *state) start(t *Tile, b *writeBuffers, writes int) {
	j := t.job
	rows := min(j.chunk, j.plan.longest)*writes + simd.Quad
	s.keys = b.keys.Mat(rows, j.rows)
	s.values = b.values.Mat(rows, s.stored.Cols())
	s.past = 0
	s.logDecay = s.decayBuffer.Mat(1, j.GateWidth)
	clear(s.logDecay.Row(0))
	s.decayPending = false
}

// read sets dst to x·S, finished with the writes of the open tile.
// It may overwrite t.buffers.decayedKeys, which may be x.
func (s *state) read(t *Tile, dst, x simd.Mat, own *simd.OwnWrites) {
	var pastWeights simd.Mat
	if s.past > 0 {
		pastWeights = s.weighPast(t, s.keys, t.transpose(x))
	}
	if s.decayPending {
		decayed := t.keyScratch(&t.buffers.decayedKeys)
		scaleKeys(t.Kernels, decayed, x, t.gates.pending)
		x = decayed
	}
	if s.past == 0 {
		t.mul.Read(dst, x, &s.stored, own)
		return
	}
	t.mul.MulState(dst, x, &s.stored)
	t.mul.Update(dst, simd.Ones(1), pastWeights, s.values.Top(s.past))
	t.Kernels.Causal(dst, dst, own)
}

// readTransposed sets dst = y·Sᵀ. Both must have room for a whole tile. It computes S·yᵀ and
// transposes that, since a tile is far smaller than the state.
func (s *state) readTransposed(t *Tile, dst, y simd.Mat) {
	columns := t.transpose(y)
	sums := t.buffers.columnSums.Mat(dst.Cols, TileSize)
	for col, panel := range s.stored.All() {
		add := col > 0
		t.mul.MulPanel(sums.Columns(0, y.Rows), panel, columns.RowRange(col, panel.Cols), add)
	}
	t.Kernels.Transpose(dst.Top(TileSize), sums)
	if s.decayPending {
		scaleKeys(t.Kernels, dst, dst, t.gates.pending)
	}
	if s.past > 0 {
		t.mul.Update(dst, simd.Ones(1), s.weighPast(t, s.values, columns), s.keys.Top(s.past))
	}
}

// weighPast returns the product of the earlier tiles' keys or values with a transposed tile.
func (s *state) weighPast(t *Tile, written, columns simd.Mat) simd.Mat {
	weights := t.buffers.pastWeights.Mat(written.Rows, TileSize).Top(s.past).Columns(0, t.Len)
	t.mul.Mul(weights, written.Top(s.past), columns)
	return weights
}

// transpose returns mᵀ. It moves a whole tile, which is faster, so m must have room for one.
func (t *Tile) transpose(m simd.Mat) simd.Mat {
	columns := t.buffers.transposed.Mat(m.Cols, TileSize)
	t.Kernels.Transpose(columns, m.Top(TileSize))
	return columns.Columns(0, m.Rows)
}

// endTile moves S to the end of the open tile, which made so many writes at each token.
func (s *state) endTile(t *Tile, writes int) {
	scaleKeys(t.Kernels, s.keys, s.keys.Top(s.past), t.gates.across)
	s.past += writes * t.Len
	s.decayPending = true
}

// endChunk folds the chunk's writes and its decay into the stored matrix. A decay that is too
// faint to apply accurately stays pending: see [simd.Set.TakeDecay].
func (s *state) endChunk(t *Tile) {
	factors := t.buffers.stateDecays.Mat(2, s.logDecay.Cols)
	onState, onKeys := factors.RowRange(0, 1), factors.RowRange(1, 1)
	keys := s.keys.Top(s.past)
	s.decayPending = t.Kernels.TakeDecay(factors, s.logDecay.Row(0))
	if s.decayPending {
		scaleKeys(t.Kernels, keys, keys, onKeys)
	}
	t.mul.UpdateState(&s.stored, onState, keys, s.values.Top(s.past))
	s.past = 0
}

// copyTo sets dst to S itself.
func (s *state) copyTo(t *Tile, dst *simd.Panels) {
	for col, panel := range s.stored.All() {
		t.Kernels.Copy(dst.At(col), panel)
	}
	s.applyPending(t, dst)
}

// endSweep makes the stored matrix S itself. The state cannot be used for more tiles afterwards.
func (s *state) endSweep(t *Tile) { s.applyPending(t, &s.stored) }

// applyPending takes dst from the stored matrix to S.
func (s *state) applyPending(t *Tile, dst *simd.Panels) {
	if !s.decayPending {
		return
	}
	decay := t.buffers.stateDecays.Mat(1, s.logDecay.Cols)
	t.Kernels.Exp(decay.Row(0), s.logDecay.Row(0))
	t.mul.UpdateState(dst, decay, s.keys.Top(s.past), s.values.Top(s.past))
}
