package gla

import "github.com/linattn/linattn/internal/simd"

// The most tokens, and the most tiles, from one anchor to the next. Terms that
// cross between tiles carry more rounding, so small tiles get more anchors.
const anchorTokens, anchorTiles = 256, 32

// gateGradient computes dgₜ = aₜ ⊙ Σᵥ Sₜ₋₁⊙dSₜ without having both states at
// every token. Neighbours differ by terms that the sweeps have at hand:
//
//	dgₜ = dgₜ₊₁ + qₜ⊙dq′ₜ - kₜ⊙dk′ₜ
//
// The primes leave out each token's product with itself. That would cancel, and
// under strong gates it is far larger than what remains.
//
// So that rounding errors do not pile up, the sum starts afresh from the exact
// formula at anchors: tiles at whose start the first sweep saved its state.
// The last token is always one, because its dk′ holds the undecayed gradient of
// the final state and would cancel in the same way.
type gateGradient struct {
	wantGates  bool
	every      int       // tiles from one anchor to the next
	anchors    simd.Mat  // one state of scratch, then the saved ones
	queryTerms simd.View // q⊙dq′ for each token, kept between the sweeps
	dg         simd.View
	terms      simd.Mat // one tile of terms, which become gradients
	carry      simd.Mat // the gradient of the next gate

	// Gamma's gradient is the sum of all the others.
	gammaSum    float64  // up to the last anchor
	recentSum   simd.Mat // since then
	recentGates int

	anchorBuffer, termBuffer, tileBuffer simd.Buffer
}

func (w *worker) beginGateGradient() {
	j, width := w.job, w.job.GateWidth
	w.wantGates = (j.gradIn.G.Present() || j.gradIn.Gamma.Present()) && w.Len > 0
	w.queryTerms, w.dg, w.gammaSum = simd.View{}, simd.View{}, 0
	if !w.wantGates {
		return
	}
	w.every = min(anchorTokens*w.tiles.perChunk/w.tiles.chunk, anchorTiles)
	rows := (ceilDiv(w.tiles.count-1, w.every) + 2) * j.K
	w.anchors = simd.MatOf(w.anchorBuffer.Floats(rows*j.V), rows, j.V, j.V)

	// The terms wait where the gradients will go. Each is read before it is overwritten.
	w.dg = j.gradIn.G.Tokens(w.Sequence, w.Head)
	if w.queryTerms = w.dg; w.dg.Absent() {
		w.queryTerms = simd.AsView(simd.MatOf(w.termBuffer.Floats(w.Len*width), w.Len, width, width))
	}
	m := w.tileBuffer.Mat(tileSize+2, width)
	w.terms, w.carry, w.recentSum = m.Top(tileSize), m.Band(tileSize, 1), m.Band(tileSize+1, 1)
	clear(w.recentSum.Row(0))
	w.recentGates = 0
}

// anchor returns the memory for the state at the start of a tile, if it is an anchor.
func (w *worker) anchor(tile int) (simd.Mat, bool) {
	if !w.wantGates || tile%w.every != 0 && tile != w.tiles.count-1 {
		return simd.Mat{}, false
	}
	return w.anchors.Band((1+ceilDiv(tile, w.every))*w.state.Rows, w.state.Rows), true
}

// saveAnchor is called by the first sweep at the start of each tile.
func (w *worker) saveAnchor(tile int) {
	if saved, ok := w.anchor(tile); ok && w.current(saved) != saved {
		simd.Copy(saved, w.state)
	}
}

// openAtAnchor is open for the second sweep, which has just passed the start of a
// tile and goes on with that tile's first gate. At an anchor it resets the carry.
func (w *worker) openAtAnchor(passed, row, n int) {
	saved, ok := w.anchor(passed)
	dots := w.spare.Top(1)
	if ok {
		clear(dots.Row(0))
		simd.AddDots(dots.Column(), saved, w.current(w.anchors.Top(saved.Rows)))
	}
	w.open(&w.g, row, n, w.gamma)
	if !ok {
		return
	}
	summed := drain(w.carry)
	w.addTerms(w.carry, dots, w.gates.tokens(1))
	if w.recentGates > 0 {
		// The carry has drifted from the exact value a little with each gate, so on
		// average the recent gradients are off by half as much.
		drift := summed - total(w.carry)
		w.gammaSum += drain(w.recentSum) - drift*float64(w.recentGates-1)/2
		w.recentGates = 0
	}
}

// addTerms adds x⊙y to dst, summed over the keys if they share a gate.
func (w *worker) addTerms(dst, x, y simd.Mat) {
	if dst.Cols == x.Cols {
		simd.AddProduct(dst, x, y)
	} else {
		simd.AddDots(dst, x, y)
	}
}

// addQueryTerms takes one reader's part of the tile that starts at token t.
func (w *worker) addQueryTerms(reader, t int, dq simd.Mat) {
	if !w.wantGates {
		return
	}
	q, terms := w.byKey.Top(dq.Rows), w.terms.Top(dq.Rows)
	if reader == 0 {
		simd.Fill(terms, 0)
	}
	w.readers[reader].q.Load(q, t)
	w.addTerms(terms, q, dq)
	if reader == len(w.readers)-1 {
		w.queryTerms.Store(t, terms)
	}
}

// addKeyTerms completes the terms of the tile that starts u tokens from the end,
// and with them the gradients of the gates that it was opened with.
func (w *worker) addKeyTerms(u int, k, dk simd.Mat) {
	if !w.wantGates || u == 0 {
		return
	}
	terms := w.terms.Top(k.Rows)
	w.queryTerms.LoadScaled(terms, u, -1)
	w.addTerms(terms, k, dk)
	w.emit(u-1, terms)
}

// endGateGradient emits the gradient of the sequence's first gate.
func (w *worker) endGateGradient() {
	if w.wantGates {
		w.emit(w.Len-1, w.terms.Top(1))
		w.gammaSum += drain(w.recentSum)
	}
}

func (w *worker) emit(row int, terms simd.Mat) {
	simd.Unwind(terms, w.gates.narrow.Band(tokenRows, terms.Rows), w.carry)
	w.dg.Store(row, terms)
	simd.AddRows(w.recentSum, terms)
	w.recentGates += terms.Rows
}

func total(row simd.Mat) (sum float64) {
	for _, x := range row.Row(0) {
		sum += float64(x)
	}
	return sum
}

// drain returns the total of a row, and clears it.
func drain(row simd.Mat) float64 {
	defer clear(row.Row(0))
	return total(row)
}
