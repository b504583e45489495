package scan

import (
	"math"

	"github.com/linattn/linattn/internal/call"
	"github.com/linattn/linattn/internal/simd"
)

// checkpointTiles returns the number of tiles from one checkpoint to the next. Gamma's
// gradient adds up the errors in between, so it needs them closer.
func (j *job) checkpointTiles() int {
	if j.Values[call.Gamma].Present() {
		return 16
	}
	return 32
}

// A gateGradient computes dgₜ = Σᵥ Sₜ₋₁⊙dSₜ₋₁ without having both states at every
// token. Neighbours differ by terms that the sweeps have at hand:
//
//	dgₜ₊₁ = dgₜ + Σ keyₜ⊙dkey′ₜ - Σ queryₜ⊙dquery′ₜ
//
// The primes leave out what a token reads of its own writes. The Keys pass stores
// its terms in dst.G, and the Queries pass overwrites them with the running sum.
//
// The Keys pass also saves dS at checkpoints, where the Queries pass then has the
// exact formula. What the sum has drifted from it is rounding, which arose where
// the gradient was large, so it is taken out again in proportion to |dg|. A loss on
// one token then leaves no trace on its neighbours, whose dg may be far smaller.
//
// After the last token the sum should be 0. But if there is a gradient at the final
// state, that token's terms hold it undecayed, and their rounding could swamp every
// dg. The last checkpoint is then before that token.
type gateGradient struct {
	rows  simd.Mat // terms and then gradients: dst.G itself, if it can hold them
	done  int      // rows before the last checkpoint
	total float64  // their sum, which is Gamma's gradient

	// A row each, with a column for each gate of a token.
	sum   simd.Mat // the gradient of the next gate
	mass  simd.Mat // Σ|dg| since the last checkpoint
	exact simd.Mat

	checkpoints              []float32
	checkpointBuffer, buffer simd.Buffer
}

func (w *worker) bindGateGradient(h *head) {
	j, g := w.job, &h.gateGrads
	g.done, g.total = 0, 0
	if !j.wants(DG) || w.tokens.Len == 0 {
		return
	}
	// Scalar gates of different heads share cache lines, which workers would fight over.
	var ok bool
	if g.rows, ok = h.rows[DG].Writable(0, w.tokens.Len); !ok || w.gates.scalar {
		g.rows = w.scratchRows(h, gateTerms, w.tokens.Len)
	}
	h.rows[gateTerms] = simd.AsView(g.rows)
	m := g.buffer.Mat(3, j.GateWidth)
	g.sum, g.mass, g.exact = m.Top(1), m.RowRange(1, 1), m.RowRange(2, 1)
	g.checkpoints = g.checkpointBuffer.Floats((ceilDiv(w.tiles.count-w.tiles.last-w.lead, j.checkpointTiles()) + w.tiles.last) * simd.PanelFloats(j.K, j.V))
}

// checkpoint returns a head's saved dS from before a tile, if there is one.
func (w *worker) checkpoint(h *head, tile int) (saved simd.Panels, ok bool) {
	j, i := w.job, tile-w.lead
	if !w.withTerms || i < 0 || i%j.checkpointTiles() != 0 && tile != w.tiles.count-w.tiles.last {
		return simd.Panels{}, false
	}
	return simd.PanelsOf(h.gateGrads.checkpoints[ceilDiv(i, j.checkpointTiles())*simd.PanelFloats(j.K, j.V):], j.K, j.V), true
}

// saveCheckpoint is called by the Keys pass at the boundary before each tile.
func (w *worker) saveCheckpoint(tile int) {
	for _, h := range w.heads {
		if saved, ok := w.checkpoint(h, tile); ok {
			h.state.copyTo(&w.Tile, &saved)
		}
	}
}

// passCheckpoint is called by the Queries pass at the boundary before each tile.
func (w *worker) passCheckpoint(tile int) {
	for _, h := range w.heads {
		saved, ok := w.checkpoint(h, tile)
		if !ok {
			return
		}
		g := &h.gateGrads
		w.exactGateGradient(g.exact, h, &saved)
		h.storeGateGradients(w.tiles.start(tile) - w.lead)
	}
}

// finishGateGradients stores the rows after the last checkpoint.
func (w *worker) finishGateGradients() {
	for _, h := range w.heads {
		if g := &h.gateGrads; w.withTerms {
			if clear(g.exact.Row(0)); w.tiles.last > 0 {
				clear(g.mass.Row(0)) // the one row is exact
			}
			h.storeGateGradients(w.tokens.Len)
		}
	}
}

// storeGateGradients corrects and stores the rows up to a checkpoint, and restarts the sum there.
func (h *head) storeGateGradients(end int) {
	g := &h.gateGrads
	if end > g.done {
		rows := g.rows.RowRange(g.done, end-g.done)
		g.removeDrift(rows)
		if place, ok := h.rows[DG].Writable(g.done, rows.Rows); !ok || place != rows {
			h.rows[DG].Store(g.done, rows)
		}
	}
	g.done = end
	copy(g.sum.Row(0), g.exact.Row(0))
	clear(g.mass.Row(0))
}

// exactGateGradient sets the row dst to Σᵥ S⊙dS.
func (w *worker) exactGateGradient(dst simd.Mat, h *head, dS *simd.Panels) {
	state := &h.state.stored
	if h.state.decayPending {
		state = &w.wholeState
		state.Resize(w.job.K, w.job.V)
		h.state.copyTo(&w.Tile, state)
	}
	byKey := w.spareKeys.Top(1)
	clear(byKey.Row(0))
	for col, panel := range state.All() {
		simd.AddDots(byKey.Column(), panel, dS.At(col))
	}
	if w.gates.scalar {
		dst.Row(0)[0] = float32(total(byKey))
	} else {
		copy(dst.Row(0), byKey.Row(0))
	}
}

// removeDrift corrects the rows since the last checkpoint. It overwrites sum and mass.
func (g *gateGradient) removeDrift(rows simd.Mat) {
	rate := g.mass.Row(0)
	for c, mass := range rate {
		if sum, exact := float64(g.sum.Row(0)[c]), float64(g.exact.Row(0)[c]); mass != 0 {
			rate[c] = float32((exact - sum) / (float64(mass) + math.Abs(exact)))
		}
	}
	clear(g.sum.Row(0))
	simd.RemoveDrift(rows, g.mass, g.sum)
	g.total += total(g.sum)
}

func total(row simd.Mat) (sum float64) {
	for _, x := range row.Row(0) {
		sum += float64(x)
	}
	return sum
}

// gammaGradient adds up a head's sequences in a fixed order.
func (j *job) gammaGradient(head int) float32 {
	var sum float64
	for n := range j.N {
		sum += j.gammaSums[n*j.H+head]
	}
	return float32(sum)
}

// hasGateTerms is false for a lead token, which has no gate.
func (t *Tile) hasGateTerms() bool { return t.withTerms && t.position >= t.lead }

// addGateTerms adds x⊙dx to the tile's terms, summed over the keys if they share a gate.
func (t *Tile) addGateTerms(x, dx simd.Mat) {
	if !t.hasGateTerms() {
		return
	}
	terms, first := t.Scratch(&t.termBuffer, G), !t.addedTerms
	if t.addedTerms = true; t.direction == backwards {
		terms = t.gateRows()
	}
	switch {
	case t.gates.scalar:
		if first {
			simd.Fill(terms, 0)
		}
		simd.AddDots(terms, x, dx)
	case first:
		simd.Product(terms, x, dx)
	default:
		simd.AddProduct(terms, x, dx)
	}
}

// sumGateTerms ends the Queries pass's work on a tile.
func (t *Tile) sumGateTerms() {
	if g := &t.head.gateGrads; t.hasGateTerms() && t.direction == forwards {
		simd.RunningSum(t.gateRows(), t.Scratch(&t.termBuffer, G), t.gates.between, g.sum, g.mass)
	}
}

func (t *Tile) gateRows() simd.Mat {
	return t.inTime(t.head.gateGrads.rows.RowRange(t.position-t.lead, t.Len))
}
