package attention

import (
	"math"

	"github.com/linattn/linattn/internal/simd"
)

// A tally is what the queries of a panel have gathered from some keys. With the weights
// exp(score - top), each query has the sum of those weights, and that of the weighted values.
type tally struct {
	top     tops
	weights [panelQueries]float64
	values  simd.Mat
	buffer  simd.Buffer
}

// A total is the tally of whole segments. It keeps what rounding has taken from its values, since
// over the thousands of segments in a long cache that can lean one way.
type total struct {
	tally
	lost       simd.Mat
	lostBuffer simd.Buffer
}

// empty makes t the tally of no keys, for so many queries.
func (w *worker) empty(t *tally, queries int) {
	t.top = noTops
	clear(t.weights[:])
	t.values = w.zeros(&t.buffer, queries, w.valueWidth)
}

// emptyTotals returns the total of no keys for each panel of a tile.
func (w *worker) emptyTotals(panels []panel) []total {
	totals := w.totals[:len(panels)]
	for i := range totals {
		t := &totals[i]
		w.empty(&t.tally, panels[i].size)
		t.lost = w.zeros(&t.lostBuffer, panels[i].size, w.valueWidth)
	}
	return totals
}

// gather adds a band to a panel's tally.
func (w *worker) gather(t *tally, p *panel, b *band) {
	var decays perQuery
	weights := w.gatherWeights(t, decays[:p.size], p, b)
	w.sumOverKeys(t.values, decays[:], weights, b.valueView(), p, b.first)
}

// gatherWeights adds a band's weights to a tally, and returns them. It leaves the values to its
// caller, which must first multiply them by the decays, since the tops may have risen.
func (w *worker) gatherWeights(t *tally, decays []float32, p *panel, b *band) simd.Mat {
	var sums perQuery
	before := t.top
	weights := dense(&w.weightBuffer, bandKeys, p.size).Top(p.visibleToAny(b.first))
	w.weigh(weights, &sums, &t.top, p, b)

	start := p.firstToSee(b.first)
	for i := start; i < p.size; i++ {
		decays[i] = float32(before[i] - t.top[i])
	}
	w.Kernels.Exp(decays, decays)
	for i := start; i < p.size; i++ {
		t.weights[i] = t.weights[i]*float64(decays[i]) + float64(sums[i])
	}
	return weights
}

// merge adds part, a tally of later keys, to the total, for the queries from start up to end.
func (w *worker) merge(total *total, part *tally, start, end int) {
	// The first queries may see none of the part's keys. Their totals must keep their bits.
	for start < end && part.weights[start] == 0 {
		start++
	}
	if start == end {
		return
	}
	var keep, take perQuery
	for i := start; i < end; i++ {
		keep[i], take[i] = 1, 1
		if rise := part.top[i] - total.top[i]; rise > 0 {
			keep[i] = float32(math.Exp(-rise))
			total.top[i] = part.top[i]
		} else {
			take[i] = float32(math.Exp(rise))
		}
		total.weights[i] = total.weights[i]*float64(keep[i]) + part.weights[i]*float64(take[i])
	}
	n := end - start
	values, lost := total.values.RowRange(start, n), total.lost.RowRange(start, n)
	added := part.values.RowRange(start, n)
	w.Kernels.Blend(values, lost, simd.ColumnOf(keep[start:]), simd.ColumnOf(take[start:]), added)
}

// storeOutputs divides a panel's values by its weights, and stores them.
func (w *worker) storeOutputs(g *group, first int, total *total) {
	var factors perQuery
	for i := range total.values.Rows {
		factors[i] = float32(1 / total.weights[i])
	}
	w.Kernels.ScaleRows(total.values, simd.ColumnOf(factors[:]), total.values)
	for share := range g.shares(total.values, first) {
		view := w.source.outputs(g.sequence, share.outputHead)
		view.Store(w.Kernels, share.firstToken, share.rows)
	}
}
