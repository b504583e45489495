package attention

import (
	"iter"
	"slices"

	"github.com/linattn/linattn/internal/rule"
	"github.com/linattn/linattn/internal/simd"
)

// With w for a query's normalised weights, and do for the gradient at its output:
//
//	dwⱼ = do·vⱼ        dsⱼ = wⱼ(dwⱼ - Σ w·dw)
//	dvⱼ += wⱼ·do       dkⱼ += scale·dsⱼ·q       dq = scale·Σ dsⱼ·kⱼ
//
// The backward pass keeps w and dw for one tile and all its keys. That takes memory that is linear
// in T, and it saves the two matrix products that would find the output again.

// backwardScratch has one head's keys and values, and its own part of each gradient.
type backwardScratch struct {
	bands      []band
	dq, dk, dv simd.Mat // the first two lack the scale
	strips     [tilePanels]strip

	keyBuffer, valueBuffer       simd.Buffer
	dqBuffer, dkBuffer, dvBuffer simd.Buffer
	scoreBuffer                  simd.Buffer
}

// softmaxBackward computes one head's part of the gradients of softmax attention.
func (h *head) softmaxBackward() {
	values := h.backward.valueBuffer.Mat(h.keys, h.valueWidth)
	h.load(values, rule.V, 0)
	h.startBackward(values)
	g := h.group(h.keys - h.tokens + 1)
	for first := 0; first < h.tokens; first += tileQueries {
		strips := h.weighTile(&g, first)
		h.addGradients(strips, h.keys)
	}
	h.storeGradients()
}

// startBackward lays out the head's bands, over values that it may change, and clears its gradients.
func (h *head) startBackward(values simd.Mat) {
	s := &h.backward
	keys := s.keyBuffer.Mat(h.keys, h.keyWidth)
	h.load(keys, rule.K, 0)
	h.centre(keys)
	h.centre(values)
	s.bands = s.bands[:0]
	for first, rows := range bandsOf(keys) {
		s.bands = append(s.bands, band{first: first, keys: rows, values: bandAt(values, first)})
		h.measure(&s.bands[len(s.bands)-1])
	}
	s.dq = h.zeros(&s.dqBuffer, h.tokens, h.keyWidth)
	s.dk = h.zeros(&s.dkBuffer, h.keys, h.keyWidth)
	s.dv = h.zeros(&s.dvBuffer, h.keys, h.valueWidth)
}

// centre subtracts the first row of m from every row, in the columns where that is exact. No
// gradient changes when the keys or the values all move alike, but a large part that they have in
// common would cancel in the gradients only after it had been rounded.
func (h *head) centre(m simd.Mat) {
	offsets := h.spare.Floats(m.Cols)
	copy(offsets, m.Row(0))
	moves := false
	for c, offset := range offsets {
		if subtractsExactly(m.Columns(c, 1), offset) {
			moves = true
		} else {
			offsets[c] = 0
		}
	}
	if !moves {
		return
	}
	for _, rows := range bandsOf(m) {
		h.Kernels.Subtract(rows, rows, simd.RowOf(offsets).Repeat(rows.Rows))
	}
}

// subtractsExactly reports whether all of a column is within a factor of two of the offset.
func subtractsExactly(column simd.Mat, offset float32) bool {
	for i := range column.Rows {
		ratio := float64(column.Row(i)[0]) / float64(offset)
		near := 0.5 <= ratio && ratio <= 2
		if !near {
			return false
		}
	}
	return true
}

// weighTile returns a strip for each panel of the tile that starts at a query, with its weights.
func (h *head) weighTile(g *group, first int) []strip {
	panels := h.loadTile(g, first, min(first+tileQueries, h.tokens))
	strips := h.backward.strips[:len(panels)]
	do := h.view(&h.job.problem.Gradients[rule.O], rule.O)
	for i := range strips {
		s := &strips[i]
		s.reset(&panels[i], len(h.backward.bands), h.valueWidth)
		do.Load(h.Kernels, s.do, s.first)
	}
	for n, b := range h.visibleBands(strips) {
		h.prefetchNext(strips, n, func(next *band) { h.prefetchScratch(next.keys) })
		for _, s := range stripsThatSee(strips, n) {
			s.weigh(h.worker, b)
		}
	}
	for i := range strips {
		strips[i].normalise(h.Kernels)
	}
	return strips
}

// addGradients adds a tile's part of the gradients. It leaves out that of the values from the
// key valuesEnd on, for a caller that has already added it.
func (h *head) addGradients(strips []strip, valuesEnd int) {
	d := &h.backward
	wantsScores := h.wants(rule.Q) || h.wants(rule.K)
	if wantsScores {
		h.differentiateWeights(strips)
	}
	for n, b := range h.visibleBands(strips) {
		h.prefetchNext(strips, n, func(next *band) {
			h.prefetchScratch(next.keys)
			h.prefetchScratch(bandAt(d.dk, next.first))
			h.prefetchScratch(bandAt(d.dv, next.first))
		})
		for i, s := range stripsThatSee(strips, n) {
			h.prefetchPairsAfter(strips, i, n)
			weights := s.normalisedWeights(h.worker, n)
			if b.first < valuesEnd {
				h.sumOverQueries(bandAt(d.dv, b.first), weights, s.do, s.panel, b.first)
			}
			if wantsScores {
				h.addScoreGradients(s, b, weights)
			}
		}
	}
}

// differentiateWeights fills in each strip's dw, and its mean under the weights.
func (h *head) differentiateWeights(strips []strip) {
	for i := range strips {
		h.Kernels.Transpose(strips[i].doColumns, strips[i].do)
	}
	for n, b := range h.visibleBands(strips) {
		h.prefetchNext(strips, n, func(next *band) { h.prefetchScratch(next.values) })
		for i, s := range stripsThatSee(strips, n) {
			h.prefetchPairsAfter(strips, i, n)
			dw := s.weightGradients(n)
			h.multiplyPairs(dw, b.values, s.doColumns)
			mask(dw, s.panel, b.first, 0)
			s.addDeviations(h.Kernels, &s.mean, new(perQuery), n)
		}
	}
	for i := range strips {
		strips[i].correctMean(h.Kernels)
	}
}

// addScoreGradients adds what a strip and a band give to the gradients at their queries and keys.
func (h *head) addScoreGradients(s *strip, b *band, weights simd.Mat) {
	d := &h.backward
	ds := dense(&d.scoreBuffer, weights.Rows, weights.Cols)
	h.Kernels.WeighDeviations(ds, weights, s.weightGradients(b.first/bandKeys), s.mean[:], s.correction[:])
	if h.wants(rule.K) {
		h.sumOverQueries(bandAt(d.dk, b.first), ds, s.queries, s.panel, b.first)
	}
	if h.wants(rule.Q) {
		h.sumOverKeys(bandAt(d.dq, s.first), noDecays, ds, simd.AsView(b.keys), s.panel, b.first)
	}
}

var noDecays = slices.Repeat([]float32{1}, panelQueries)

func (h *head) storeGradients() {
	h.storeGradient(rule.Q, h.backward.dq, h.scale)
	h.storeGradient(rule.K, h.backward.dk, h.scale)
	h.storeGradient(rule.V, h.backward.dv, 1)
}

// visibleBands yields the bands that any of a tile's strips sees, and their numbers.
func (h *head) visibleBands(strips []strip) iter.Seq2[int, *band] {
	return func(yield func(int, *band) bool) {
		for n := range strips[len(strips)-1].records {
			if !yield(n, &h.backward.bands[n]) {
				return
			}
		}
	}
}

// prefetchNext starts a new round of prefetches, with the band after n if the tile sees it.
func (h *head) prefetchNext(strips []strip, n int, prefetch func(next *band)) {
	h.DropPrefetches()
	if n+1 < len(strips[len(strips)-1].records) {
		prefetch(&h.backward.bands[n+1])
	}
}

// prefetchPairsAfter prefetches the pairs that are due after those of strip i and band n.
func (h *head) prefetchPairsAfter(strips []strip, i, n int) {
	next := &strips[(i+1)%len(strips)]
	if next == &strips[0] {
		n++
	}
	if n < len(next.records) {
		h.prefetchScratch(next.weightGradients(n))
		h.prefetchScratch(next.weights(n))
	}
}
