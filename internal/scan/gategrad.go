package scan

import (
	"math"

	"github.com/linattn/linattn/internal/rule"
	"github.com/linattn/linattn/internal/simd"
	"github.com/linattn/linattn/internal/work"
)

// A gateGradient computes one head's dgₜ = Σᵥ Sₜ₋₁⊙dSₜ₋₁, without having both of those states
// at every token. Neighbouring gradients differ by terms that the sweeps have at hand:
//
//	dgₜ₊₁ = dgₜ + Σ keyₜ⊙dkey′ₜ - Σ queryₜ⊙dquery′ₜ
//
// The primes leave out what a token reads of its own writes. The Keys sweep stores its terms in
// rows, and the Queries sweep overwrites them with the running sum.
//
// The Keys sweep also saves dS at checkpoints, where the Queries sweep can then use the exact
// formula. What the running sum has drifted from it is rounding, which arose where the gradient
// was large. So the drift is taken out again in proportion to |dg|. A loss on one token then
// leaves no trace on its neighbours, whose dg may be far smaller.
//
// After the last token the sum should be 0. But if there is a gradient at the final state, that
// token's terms hold it undecayed, and their rounding could swamp every dg. The last token is
// then set apart, with a checkpoint before it.
type gateGradient struct {
	record // of the Keys sweep; the gradients then overwrite its rows

	done   int       // the number of tokens before the latest checkpoint
	totals []float64 // the sum of the rows from each checkpoint to the next; Gamma's gradient is their sum

	// Each of these is a row with a column for each gate of a token.
	sum   simd.Mat // the gradient of the next gate
	mass  simd.Mat // Σ|dg| since the latest checkpoint
	exact simd.Mat // the gradient at the checkpoint in hand
	drift simd.Mat // what has been taken out since the latest checkpoint

	sumBuffer simd.Buffer
}

// A record is what one sweep keeps of a head for the gates' gradient: its terms at each token, and
// its state at each checkpoint.
type record struct {
	first       int // the token of the first row
	rows        simd.Mat
	checkpoints []float32

	rowBuffer, checkpointBuffer simd.Buffer
}

// tilesPerCheckpoint returns the number of tiles from one checkpoint to the next. Gamma's
// gradient adds up the errors in between, so it needs them closer.
func (j *job) tilesPerCheckpoint() int {
	if j.Values[rule.Gamma].Present() {
		return 16
	}
	return 32
}

// tokensApart returns how many tokens at the end of a sequence need a chunk of their own.
func (j *job) tokensApart() int {
	if j.Gradients[rule.FinalState].Present() {
		return 1
	}
	return 0
}

// bindGateGradients readies each head's gateGradient, and returns the collectors for the Keys
// sweep and for the Queries sweep.
func (w *worker) bindGateGradients() (keys, queries termCollector) {
	for _, h := range w.heads {
		h.gateGradient.done = w.firstToken()
		h.gateGradient.totals = h.gateGradient.totals[:0]
	}
	if !w.needsGateGradients() {
		return noTerms{}, noTerms{}
	}
	for _, h := range w.heads {
		g := &h.gateGradient
		w.bindRecord(&g.record, h.views[DG])
		sums := g.sumBuffer.Mat(4, w.job.GateWidth)
		g.sum = sums.RowRange(0, 1)
		g.mass = sums.RowRange(1, 1)
		g.exact = sums.RowRange(2, 1)
		g.drift = sums.RowRange(3, 1)
	}
	w.keyTerms.worker = w
	w.queryTerms.worker = w
	return &w.keyTerms, &w.queryTerms
}

func (w *worker) needsGateGradients() bool { return w.job.wants(DG) && w.tokens.Len > 0 }

// bindRecord keeps the record's rows in dst if it can, and otherwise in scratch.
func (w *worker) bindRecord(r *record, dst simd.View) {
	j := w.job
	r.first = w.firstToken()
	tokens := w.tiles.start(w.stretch.end) - r.first
	// The scalar gates of different heads share cache lines, which workers would fight over.
	rows, ok := dst.Writable(r.first, tokens)
	if !ok || j.GateWidth == 1 {
		rows = dense(&r.rowBuffer, tokens, j.GateWidth)
	}
	r.rows = rows

	body := min(w.stretch.end, w.tiles.bodyTiles()) - w.stretch.first
	checkpoints := work.CeilDiv(body, j.tilesPerCheckpoint())
	if w.tiles.apart > 0 || w.tiles.has(w.stretch.end) {
		checkpoints++ // before the token that is set apart, or before the next stretch
	}
	r.checkpoints = r.checkpointBuffer.Floats(checkpoints * j.stateFloats())
}

// at returns the record's rows for the tokens of a window.
func (r *record) at(w *Window) simd.Mat { return w.inTime(r.rows.RowRange(w.position-r.first, w.Len)) }

// hasCheckpoint reports whether dS is saved just before a tile.
func (w *worker) hasCheckpoint(tile int) bool {
	return tile%w.job.tilesPerCheckpoint() == 0 || tile == w.tiles.bodyTiles()
}

// checkpoint returns the memory for the nth part of a record's checkpoint before a tile.
func (w *worker) checkpoint(r *record, n, tile int) simd.Panels {
	j := w.job
	start := work.CeilDiv(tile-w.stretch.first, j.tilesPerCheckpoint()) * j.stateFloats()
	for _, earlier := range j.parts[:n] {
		start += simd.PanelFloats(j.rows, earlier.count)
	}
	return simd.PanelsOf(r.checkpoints[start:], j.rows, j.parts[n].count)
}

// saveCheckpoint records a head's state as it is just before a tile.
func (w *worker) saveCheckpoint(r *record, h *head, tile int) {
	for n, part := range h.states {
		saved := w.checkpoint(r, n, tile)
		part.copyTo(&w.tile, &saved)
	}
}

// settleAt finds a head's exact gradient Σᵥ S⊙dS at the checkpoint before a tile, and settles the
// rows up to there. part returns each part of S.
func (w *worker) settleAt(tile int, h *head, part func(n int) simd.Panels) {
	kernels, g := w.window.Kernels, &h.gateGradient
	byRow := w.tile.keyScratch(&w.tile.buffers.keySums).Top(1)
	clear(byRow.Row(0))
	for n := range h.states {
		s, dS := part(n), w.checkpoint(&g.record, n, tile)
		for col, panel := range s.All() {
			kernels.AddDots(byRow.Column(), panel, dS.At(col))
		}
	}
	if g.exact.Cols == 1 {
		g.exact.Row(0)[0] = float32(total(byRow))
	} else {
		copy(g.exact.Row(0), byRow.Row(0))
	}
	g.settle(kernels, &h.views[DG], w.tiles.start(tile))
}

// settleAtEnd settles a head's rows after the last checkpoint. No gate follows the last token, so
// the exact gradient there is 0.
func (w *worker) settleAtEnd(h *head) {
	g := &h.gateGradient
	clear(g.exact.Row(0))
	if w.tiles.apart > 0 {
		clear(g.mass.Row(0)) // the only row came straight from a checkpoint, so it has no drift
	}
	g.settle(w.window.Kernels, &h.views[DG], w.tokens.Len)
}

// settle corrects and stores the rows up to a token, before which the gradient is g.exact.
// The running sum then starts again from that value.
func (g *gateGradient) settle(kernels simd.Set, dst *simd.View, end int) {
	if end > g.done {
		rows := g.rows.RowRange(g.done-g.first, end-g.done)
		g.removeDrift(kernels, rows)
		target, ok := dst.Writable(g.done, rows.Rows)
		alreadyThere := ok && target == rows
		if !alreadyThere {
			dst.Store(kernels, g.done, rows)
		}
	}
	g.done = end
	copy(g.sum.Row(0), g.exact.Row(0))
	clear(g.mass.Row(0))
}

// removeDrift corrects the rows since the latest checkpoint, and notes their total.
// It overwrites sum and mass.
func (g *gateGradient) removeDrift(kernels simd.Set, rows simd.Mat) {
	rates := g.mass // of correction, for each unit of |dg|
	for c, mass := range g.mass.Row(0) {
		if mass == 0 {
			continue
		}
		sum, exact := float64(g.sum.Row(0)[c]), float64(g.exact.Row(0)[c])
		rates.Row(0)[c] = float32((exact - sum) / (float64(mass) + math.Abs(exact)))
	}
	columnTotals := g.sum
	clear(columnTotals.Row(0))
	clear(g.drift.Row(0))
	kernels.RemoveDrift(rows, rates, g.drift, columnTotals)
	g.totals = append(g.totals, total(columnTotals))
}

// sumInOrder returns the sum of a head's totals, which is the same whichever tasks found them.
func sumInOrder(totals []float64) float64 {
	var sum float64
	for _, x := range totals {
		sum += x
	}
	return sum
}

// total returns the sum of a row.
func total(row simd.Mat) float64 {
	var sum float64
	for _, x := range row.Row(0) {
		sum += float64(x)
	}
	return sum
}
