package scan

import "github.com/linattn/linattn/internal/simd"

// A recurrence runs Sₜ = diag(aₜ)·Sₜ₋₁ + Σ kₜvₜᵀ a tile of tokens at a time. The
// forward pass and both sweeps of the backward pass are all this one algorithm.
//
// Within a chunk S is not stored. It is the state at the start of the chunk plus
// the keys and values written since. For each tile: open, write, read, close.
// Between chunks: update.
type recurrence struct {
	*workspace
	gates gates

	state        simd.Mat // [K,V]
	keys, values simd.Mat // [·,K] and [·,V], written since the state was updated
	// Rows up to past are from closed tiles, with keys decayed to the start of the
	// open tile. Rows from there to end are the open tile's, n for each write.
	past, end, n int

	stateBuffer, keyBuffer, valueBuffer simd.Buffer
}

// A workspace holds nothing from one tile to the next, so a worker's heads share one.
type workspace struct {
	simd.Multiplier
	byKey, keyGradient simd.Mat // [tile,K] for the operands and results of reads
	byValue            simd.Mat // [tile,V] likewise
	spare              simd.Mat // [tile,K]
	weights            simd.Mat // [·,tile] how much each written row counts for each token of the tile
	columns            simd.Mat // [max(K,V),tile] an operand, transposed
	result             simd.Mat // [K,tile]

	buffers [7]simd.Buffer
}

// resize makes room for chunks that write up to rows rows.
func (w *workspace) resize(k, v, rows int) {
	b := &w.buffers
	w.byKey, w.keyGradient = b[0].Mat(tileSize, k), b[1].Mat(tileSize, k)
	w.byValue, w.spare = b[2].Mat(tileSize, v), b[3].Mat(tileSize, k)
	w.weights, w.columns, w.result = b[4].Mat(rows, tileSize), b[5].Mat(max(k, v), tileSize), b[6].Mat(k, tileSize)
}

func (r *recurrence) resize(w *workspace, k, v, gateWidth, rows int) {
	r.workspace = w
	r.state, r.keys, r.values = r.stateBuffer.Mat(k, v), r.keyBuffer.Mat(rows, k), r.valueBuffer.Mat(rows, v)
	r.gates.resize(k, gateWidth)
}

// narrow limits the values to v columns.
func (r *recurrence) narrow(v int) { r.state.Cols, r.values.Cols, r.byValue.Cols = v, v, v }

// start sets the state, at the start of a sequence.
func (r *recurrence) start(state simd.View) {
	state.Load(r.state, 0)
	r.past, r.end = 0, 0
	r.gates.reset()
}

// open starts a tile of n tokens, whose gates are gamma plus the rows of g from i.
func (r *recurrence) open(g *simd.View, i, n int, gamma float32) {
	r.n = n
	r.gates.load(g, i, n, gamma)
}

// write adds a key and a value for each token of the tile, from row i of k and v.
func (r *recurrence) write(k, v *simd.View, i int, valueScale float32) {
	k.Load(r.keys.Band(r.end, r.n), i)
	v.LoadScaled(r.values.Band(r.end, r.n), i, valueScale)
	r.end += r.n
}

// readValues sets dst[t] = Sₜᵀx[t] for each token of the tile. It overwrites x.
func (r *recurrence) readValues(dst, x simd.Mat) {
	padded := r.padded()
	for row := r.past; row < r.end; row += r.n {
		// Scoring decays its operand back to the start of the tile, which is wanted once.
		operand := x
		if row+r.n < r.end {
			operand = r.spare.Top(r.n)
			simd.Copy(operand, x)
		}
		simd.Scores(r.weights.Band(row, padded), operand.Top(padded), r.keys.Band(row, padded), r.gates.tokens(padded))
	}
	if r.past > 0 {
		r.Mul(r.weightsUpTo(r.past), r.keys.Top(r.past), r.transposed(x))
	}
	if r.gates.behind {
		simd.Product(x, x, r.gates.repeated(beforeRow, r.n))
	}
	r.Mul(dst, x, r.state)
	r.AddTMul(dst, r.weightsUpTo(r.end), r.values.Top(r.end))
}

// readKeys sets dst[t] = diag(aₜ)·Sₜ₋₁·y[t] for each token of the tile. That is
// Sₜy[t] without the token's own write, which addOwnKeys adds.
func (r *recurrence) readKeys(dst, y simd.Mat) {
	y = r.transposed(y)
	r.Mul(r.weightsUpTo(r.end), r.values.Top(r.end), y)
	r.Mul(r.result.Columns(0, r.n), r.state, y)
	simd.Transpose(dst.Top(tileSize), r.result)
	if r.gates.behind {
		simd.Product(dst, dst, r.gates.repeated(beforeRow, r.n))
	}
	if r.past > 0 {
		r.AddTMul(dst, r.weightsUpTo(r.past), r.keys.Top(r.past))
	}
	simd.Fade(dst, r.gates.tokens(r.n))
	padded := r.padded()
	for row := r.past; row < r.end; row += r.n {
		simd.Mix(dst.Top(padded), r.weights.Band(row, padded), r.keys.Band(row, padded), r.gates.tokens(padded))
	}
}

// addOwnKeys completes the last readKeys.
func (r *recurrence) addOwnKeys(dst simd.Mat) {
	for row := r.past; row < r.end; row += r.n {
		simd.AddScaled(dst, r.weights.Band(row, r.n).Diagonal(), r.keys.Band(row, r.n))
	}
}

// close ends the tile, and decays every key to its end.
func (r *recurrence) close() {
	r.scaleKeys(r.past)
	for row := r.past; row < r.end && r.n > 1; row += r.n {
		simd.Fade(r.keys.Band(row, r.n-1).Reverse(), r.gates.tokens(r.n).Band(1, r.n-1).Reverse())
	}
	r.past, r.gates.behind = r.end, true
}

// update ends the chunk, and folds its keys and values into the state.
func (r *recurrence) update() {
	decay := r.gates.settle()
	if r.gates.behind {
		r.scaleKeys(r.end)
	}
	r.Update(r.state, decay, r.keys.Top(r.end), r.values.Top(r.end))
	r.past, r.end = 0, 0
}

// current returns S itself, between tiles. It builds it in scratch if it has to;
// passing the state as scratch ends the recurrence.
func (r *recurrence) current(scratch simd.Mat) simd.Mat {
	if !r.gates.behind {
		return r.state
	}
	if scratch != r.state {
		simd.Copy(scratch, r.state)
	}
	r.Update(scratch, r.gates.owedDecay(), r.keys.Top(r.end), r.values.Top(r.end))
	return scratch
}

// finish stores the last state, unless dst is absent.
func (r *recurrence) finish(dst simd.View) {
	if !dst.Absent() {
		dst.Store(0, r.current(r.state))
	}
}

func (r *recurrence) scaleKeys(rows int) {
	if rows > 0 {
		simd.Product(r.keys.Top(rows), r.keys.Top(rows), r.gates.repeated(acrossRow, rows))
	}
}

func (r *recurrence) padded() int { return (r.n + simd.Quad - 1) &^ (simd.Quad - 1) }

func (r *recurrence) weightsUpTo(row int) simd.Mat { return r.weights.Top(row).Columns(0, r.n) }

// transposed moves whole tiles, which is faster, and returns the part in use.
func (r *recurrence) transposed(tile simd.Mat) simd.Mat {
	simd.Transpose(r.columns.Top(tile.Cols), tile.Top(tileSize))
	return r.columns.Top(tile.Cols).Columns(0, r.n)
}
