package scan

import "github.com/linattn/linattn/internal/simd"

// A Tile is a [Window] on up to [TileSize] tokens, together with the head's state before them.
// A sweep writes to the state and reads from it for all those tokens at once.
type Tile struct {
	*Window

	// Parts has each part of the state's columns. Most rules have only one, so the tile has the
	// first one's methods.
	Parts []*Part
	*Part

	gates gates
	terms termCollector
	mul   simd.Multiplier

	buffers tileBuffers
}

// tileBuffers is the scratch of single method calls, so all the heads of a worker share it.
type tileBuffers struct {
	decayedKeys, keySums   simd.Buffer // a tile of vectors as long as a column of the state
	weights                simd.Buffer // the weights of the tile's writes on its reads
	pastWeights            simd.Buffer // the weights of the chunk's earlier writes
	transposed, columnSums simd.Buffer
	stateDecays            simd.Buffer
	target, gradientAtRead simd.Buffer
}

// join readies t for a job.
func (t *Tile) join(w *Window) {
	t.Window = w
	t.mul.Kernels = w.Kernels
	t.gates.resize(w.Kernels, w.job.GateWidth)
	t.Parts = resized(t.Parts, len(w.job.parts))
	t.Part = t.Parts[0]
}

// open starts a head's turn at the tile.
func (t *Tile) open(h *head) {
	t.head = h
	for n, part := range t.Parts {
		part.tile = t
		part.state = h.states[n]
		part.writes = part.writes[:0]
		part.gathered = 0
	}
	t.gates.load(t.Window, h.states)
}

// endTile moves the head's state to the end of the tile.
func (t *Tile) endTile() {
	for _, part := range t.Parts {
		part.state.endTile(t, len(part.writes))
	}
}

// endChunk then updates its stored matrices.
func (t *Tile) endChunk() {
	for _, part := range t.Parts {
		part.state.endChunk(t)
	}
}

// keyScratch returns a matrix in b that has a vector like a key for each token.
func (t *Tile) keyScratch(b *simd.Buffer) simd.Mat { return b.Mat(TileSize, t.job.rows).Top(t.Len) }

// pairScratch returns room for so many matrices of weights between the tile's tokens. Each has
// [TileSize] rows, and there is at least one. A read stacks them, and a transposed read interleaves their rows.
func (t *Tile) pairScratch(matrices int) simd.Mat {
	return t.buffers.weights.Mat(max(matrices, 1)*TileSize, TileSize).Columns(0, t.Len)
}

// Carry returns a row of values that the head keeps from one tile to the next. It is zero at
// the start of a sweep.
func (t *Tile) Carry() simd.Mat { return t.head.carry }

// WholeTile returns scale times the rows of a stream, with room for a whole tile, as
// a transposed read needs them. The result is valid until the next call.
func (t *Tile) WholeTile(s Stream, scale float32) simd.Mat {
	if scale == 1 && t.Len == TileSize {
		return t.Rows(&t.buffers.gradientAtRead, s)
	}
	rows := t.Scratch(&t.buffers.gradientAtRead, s)
	t.LoadScaled(rows, s, scale)
	return rows
}

// AddGateTerms counts x⊙dx towards the gates' gradient, as [Part.Gradient] does. It is for a
// rule that has x only after the read, and so reads with [Part.ReadEarlierTransposed].
func (t *Tile) AddGateTerms(x, dx simd.Mat) { t.terms.add(x, dx) }
