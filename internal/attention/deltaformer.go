package attention

import (
	"math"

	"github.com/linattn/linattn/internal/rule"
	"github.com/linattn/linattn/internal/simd"
)

// DeltaFormer has two softmaxes over the same scores: one over the keys before each token, and
// one that includes the token's own. If w is the first, and p is the own key's share of the second,
//
//	rᵢ = Σⱼ<ᵢ wᵢⱼ·uⱼ        uᵢ = vᵢ - βᵢ·rᵢ        oᵢ = (1 - pᵢ)·rᵢ + pᵢ·uᵢ
//
// So the scores are computed only once for both.

// A solution has those quantities for each token of one head.
type solution struct {
	u, r      simd.Mat
	beta      []float32
	own, rest []float32 // p and 1 - p, since either can be too small to get from the other

	uBuffer, rBuffer, scalarBuffer, dBetaBuffer simd.Buffer
}

// deltaFormerForward computes one head of DeltaFormer's output.
func (h *head) deltaFormerForward() {
	s := h.solve()
	o := h.source.outputs(h.sequence, h.outputHead)
	for first, r := range bandsOf(s.r) {
		h.Kernels.ScaleRows(r, simd.ColumnOf(s.rest[first:]), r)
		h.Kernels.AddScaled(r, r, simd.ColumnOf(s.own[first:]), bandAt(s.u, first))
		o.Store(h.Kernels, first, r)
	}
}

// solve goes through the head's tokens in order, since each needs the u of all those before it.
func (h *head) solve() *solution {
	s := &h.solution
	s.u = s.uBuffer.Mat(h.tokens, h.valueWidth)
	s.r = s.rBuffer.Mat(h.tokens, h.valueWidth)
	scalars := s.scalarBuffer.Mat(3, h.tokens)
	s.beta = scalars.Row(0)
	s.own = scalars.Row(1)
	s.rest = scalars.Row(2)
	if h.job.problem.Values[rule.Beta].Present() {
		h.load(simd.ColumnOf(s.beta), rule.Beta, 0)
	} else {
		h.Kernels.Fill(simd.RowOf(s.beta), 1)
	}
	g := h.group(0)
	for first := 0; first < h.tokens; first += tileQueries {
		h.solveTile(&g, first, min(first+tileQueries, h.tokens))
	}
	return s
}

// solveTile solves the tokens from start up to end.
func (h *head) solveTile(g *group, start, end int) {
	panels := h.loadTile(g, start, end)
	totals := h.emptyTotals(panels)
	for first := 0; first < end; first += bandKeys {
		keys, _ := h.source.band(g.sequence, g.head, first)
		b := band{
			first:  first,
			keys:   h.scaledRows(&h.keyBuffer, keys, end-start),
			values: bandAt(h.solution.u, first),
		}
		h.measure(&b)
		h.DropPrefetches()
		if next := first + bandKeys; next < end {
			keys, _ = h.source.band(g.sequence, g.head, next)
			h.prefetchScratch(bandAt(h.solution.u, next))
			h.prefetch(keys.View)
		}
		for i := range panels {
			p := &panels[i]
			part, total := &h.parts[i], &totals[i]
			if first%segmentKeys == 0 {
				h.empty(part, p.size)
			}
			switch {
			case p.first == first:
				h.solveBand(total, part, p, &b)
			case p.first > first:
				h.gather(part, p, &b)
				if (first+bandKeys)%segmentKeys == 0 {
					h.merge(total, part, 0, p.size)
				}
			}
		}
	}
}

// solveBand solves the tokens of a band one by one. The panel has their queries, and the two
// tallies have all the earlier bands.
func (h *head) solveBand(total *total, part *tally, p *panel, b *band) {
	s := &h.solution
	h.load(b.values, rule.V, b.first)
	var decays perQuery
	var weights simd.Mat
	if p.size > 1 {
		weights = h.gatherWeights(part, decays[:p.size], p, b)
	}
	for i := range p.size {
		if i > 0 {
			h.Update(part.values.RowRange(i, 1), simd.RowOf(decays[i:i+1]), weights.Columns(i, 1), b.values.Top(i))
		}
		h.merge(total, part, i, i+1)

		token := b.first + i
		r, u := s.r.RowRange(token, 1), s.u.RowRange(token, 1)
		if token == 0 {
			h.Kernels.Fill(r, 0)
		} else {
			h.Kernels.Scale(r, total.values.RowRange(i, 1), float32(1/total.weights[i]))
		}
		h.addMultiple(u, -s.beta[token], r)
		score := h.exactScore(p.queries.Row(i), b.keys.Row(i))
		s.own[token], s.rest[token] = split(score, total.top[i], total.weights[i])
	}
}

// addMultiple adds factor·x to the row dst.
func (h *head) addMultiple(dst simd.Mat, factor float32, x simd.Mat) {
	h.Kernels.AddScaled(dst, dst, simd.ColumnOf([]float32{factor}), x)
}

// split returns the shares of a softmax that go to one score, and to the rest. Those have a top,
// and a sum of weights.
func split(score, top, weights float64) (own, rest float32) {
	highest := max(score, top)
	ownWeight := math.Exp(score - highest)
	restWeight := weights * math.Exp(top-highest)
	total := ownWeight + restWeight
	return float32(ownWeight / total), float32(restWeight / total)
}

// deltaFormerBackward computes one head's part of DeltaFormer's gradients. With
//
//	duᵢ = pᵢ·doᵢ + Σₖ>ᵢ wₖᵢ·drₖ        drᵢ = (1 - pᵢ)·doᵢ - βᵢ·duᵢ
//
// it is the backward pass of the softmax w, with dr at its outputs and u for its values. Each du
// needs the dr of all the later tokens, so it goes from the last tile to the first.
func (h *head) deltaFormerBackward() {
	s := h.solve()
	values := h.backward.valueBuffer.Mat(h.tokens, h.valueWidth)
	u := simd.AsView(s.u)
	u.Load(h.Kernels, values, 0)
	h.startBackward(values)

	g := h.group(0)
	// The tiles start at multiples of their size, as the bands do, so the last may be short.
	lastTile := (h.tokens - 1) / tileQueries * tileQueries
	for first := lastTile; first >= 0; first -= tileQueries {
		strips := h.weighTile(&g, first)
		for i := len(strips) - 1; i >= 0; i-- {
			h.addOwnKeys(&strips[i])
			h.substitute(&strips[i], strips[i+1:])
		}
		h.addGradients(strips, first)
	}

	// dβ = -du·r, and dv is du.
	dBeta := s.dBetaBuffer.Floats(h.tokens)
	clear(dBeta)
	for first, du := range bandsOf(h.backward.dv) {
		h.Kernels.AddDots(simd.ColumnOf(dBeta[first:]), du, bandAt(s.r, first))
	}
	h.storeGradient(rule.Beta, simd.ColumnOf(dBeta), -1)
	h.storeGradients()
}

// addOwnKeys adds the gradients that come through p. That at a token's own score is
// p(1 - p)·do·(u - r), and the other scores lose as much between them, in proportion to w.
func (h *head) addOwnKeys(s *strip) {
	solved, d := &h.solution, &h.backward
	gap := h.spare.Mat(s.size, h.valueWidth)
	h.Kernels.Subtract(gap, bandAt(solved.u, s.first), bandAt(solved.r, s.first))
	ds := simd.ColumnOf(s.correction[:s.size])
	h.Kernels.AddDots(ds, gap, s.do)
	for i := range s.size {
		s.correction[i] *= solved.own[s.first+i] * solved.rest[s.first+i]
	}
	dq, dk := bandAt(d.dq, s.first), bandAt(d.dk, s.first)
	h.Kernels.AddScaled(dq, dq, ds, d.bands[s.first/bandKeys].keys)
	h.Kernels.AddScaled(dk, dk, ds, s.queries)
}

// substitute completes du for a strip's tokens, and replaces their do with dr. The later strips
// of the tile have their dr already, and the later tiles have added their part of du.
func (h *head) substitute(s *strip, later []strip) {
	n := s.first / bandKeys
	du := bandAt(h.backward.dv, s.first)
	for _, other := range stripsThatSee(later, n) {
		h.sumOverQueries(du, other.normalisedWeights(h.worker, n), other.do, other.panel, s.first)
	}
	var weights simd.Mat
	if s.size > 1 {
		weights = s.normalisedWeights(h.worker, n)
	}
	for i := s.size - 1; i >= 0; i-- {
		if i+1 < s.size {
			h.sumFromQuery(du, weights, s.do, i, i+1)
		}
		token, row := s.first+i, s.do.RowRange(i, 1)
		h.addMultiple(du.RowRange(i, 1), h.solution.own[token], row)
		h.Kernels.Scale(row, row, h.solution.rest[token])
		h.addMultiple(row, -h.solution.beta[token], du.RowRange(i, 1))
	}
}
