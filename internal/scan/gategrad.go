package scan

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
	wantsGates bool
	every      int      // tiles from one anchor to the next
	anchors    simd.Mat // one state of scratch, then the saved ones
	terms      simd.Mat // one tile of terms, which become gradients
	carry      simd.Mat // the gradient of the next gate

	// Gamma's gradient is the sum of all the others.
	gammaSum    float64  // up to the last anchor
	recentSum   simd.Mat // since then
	recentGates int

	anchorBuffer, termBuffer, tileBuffer simd.Buffer
}

func (j *job) wantsGates() bool { return j.gradIn.G.Present() || j.gradIn.Gamma.Present() }

// openHeads returns how many heads can have their anchors in memory at once,
// within a thirtieth of the size of Q, K, V and the gradient of O.
func (j *job) openHeads() int {
	if !j.wantsGates() {
		return 0
	}
	perToken := float64(j.Hq+j.Hk)*float64(j.K) + float64(j.H+j.Ho)*float64(j.V)
	return max(int(min(perToken/30*anchorTokens/float64(j.K*j.V), 1<<20)), 1)
}

// gammaGradient adds up a head's sequences in a fixed order.
func (j *job) gammaGradient(head int) float32 {
	var sum float64
	for n := range j.N {
		sum += j.gammaSums[n*j.H+head]
	}
	return float32(sum)
}

func (h *head) beginGateGradient() {
	j, width := h.job, h.job.GateWidth
	h.wantsGates, h.queryTerms, h.gammaSum = j.wantsGates() && h.Len > 0, simd.View{}, 0
	if !h.wantsGates {
		return
	}
	h.every = min(anchorTokens*h.tiles.perChunk/h.tiles.chunk, anchorTiles)
	rows := (ceilDiv(h.tiles.count-1, h.every) + 2) * j.K
	h.anchors = simd.MatOf(h.anchorBuffer.Floats(rows*j.V), rows, j.V, j.V)

	// The terms wait where the gradients will go. Each is read before it is overwritten.
	if h.queryTerms = h.dg; h.dg.Absent() {
		h.queryTerms = simd.AsView(simd.MatOf(h.termBuffer.Floats(h.Len*width), h.Len, width, width))
	}
	m := h.tileBuffer.Mat(tileSize+2, width)
	h.terms, h.carry, h.recentSum = m.Top(tileSize), m.Band(tileSize, 1), m.Band(tileSize+1, 1)
	clear(h.recentSum.Row(0))
	h.recentGates = 0
}

// anchor returns the memory for the state at the start of a tile, if it is an anchor.
func (h *head) anchor(tile int) (simd.Mat, bool) {
	if !h.wantsGates || tile%h.every != 0 && tile != h.tiles.count-1 {
		return simd.Mat{}, false
	}
	return h.anchors.Band((1+ceilDiv(tile, h.every))*h.state.Rows, h.state.Rows), true
}

// saveAnchor is called by the first sweep at the start of each tile.
func (h *head) saveAnchor(tile int) {
	if saved, ok := h.anchor(tile); ok && h.current(saved) != saved {
		simd.Copy(saved, h.state)
	}
}

// openAtAnchor is open for the second sweep, which has just passed the start of a
// tile and goes on with that tile's first gate. At an anchor it resets the carry.
func (h *head) openAtAnchor(passed, row, n int) {
	saved, ok := h.anchor(passed)
	dots := h.spare.Top(1)
	if ok {
		clear(dots.Row(0))
		simd.AddDots(dots.Column(), saved, h.current(h.anchors.Top(saved.Rows)))
	}
	h.open(&h.g, row, n, h.gamma)
	if !ok {
		return
	}
	summed := drain(h.carry)
	h.addTerms(h.carry, dots, h.gates.tokens(1))
	if h.recentGates > 0 {
		// The carry has drifted from the exact value a little with each gate, so on
		// average the recent gradients are off by half as much.
		drift := summed - total(h.carry)
		h.gammaSum += drain(h.recentSum) - drift*float64(h.recentGates-1)/2
		h.recentGates = 0
	}
}

// addTerms adds x⊙y to dst, summed over the keys if they share a gate.
func (h *head) addTerms(dst, x, y simd.Mat) {
	if dst.Cols == x.Cols {
		simd.AddProduct(dst, x, y)
	} else {
		simd.AddDots(dst, x, y)
	}
}

// addQueryTerms takes one reader's part of the tile that starts at token t.
func (h *head) addQueryTerms(reader, t int, dq simd.Mat) {
	if !h.wantsGates {
		return
	}
	q, terms := h.byKey.Top(dq.Rows), h.terms.Top(dq.Rows)
	if reader == 0 {
		simd.Fill(terms, 0)
	}
	h.readers[reader].q.Load(q, t)
	h.addTerms(terms, q, dq)
	if reader == len(h.readers)-1 {
		h.queryTerms.Store(t, terms)
	}
}

// addKeyTerms completes the terms of the tile that starts u tokens from the end,
// and with them the gradients of the gates that it was opened with.
func (h *head) addKeyTerms(u int, k, dk simd.Mat) {
	if !h.wantsGates || u == 0 {
		return
	}
	terms := h.terms.Top(k.Rows)
	h.queryTerms.LoadScaled(terms, u, -1)
	h.addTerms(terms, k, dk)
	h.emit(u-1, terms)
}

// endGateGradient emits the gradient of the sequence's first gate.
func (h *head) endGateGradient() {
	if h.wantsGates {
		h.emit(h.Len-1, h.terms.Top(1))
		h.gammaSum += drain(h.recentSum)
	}
}

func (h *head) emit(row int, terms simd.Mat) {
	simd.Unwind(terms, h.gates.narrow.Band(tokenRows, terms.Rows), h.carry)
	h.dg.Store(row, terms)
	simd.AddRows(h.recentSum, terms)
	h.recentGates += terms.Rows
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
