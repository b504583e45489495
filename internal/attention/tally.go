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

// empty makes t the tally of no keys, for so many queries.
func (w *worker) empty(t *tally, queries int) {
	t.top = noTops
	clear(t.weights[:])
	t.values = t.buffer.Mat(queries, w.valueWidth)
	w.Kernels.Fill(t.values, 0)
}

// gather adds a block to a panel's tally.
func (w *worker) gather(t *tally, p *panel, b *block) {
	var decays [panelQueries]float32
	weights := w.gatherWeights(t, decays[:p.size], p, b)
	w.sumOverKeys(t.values, decays[:], weights, b.values, p, b.first)
}

// gatherWeights adds a block's weights to a tally, and returns them. It leaves the values to its
// caller, which must first multiply them by the decays, since the tops may have risen.
func (w *worker) gatherWeights(t *tally, decays []float32, p *panel, b *block) simd.Mat {
	var sums [panelQueries]float32
	before := t.top
	weights := w.weightBuffer.Mat(p.visibleToAny(b.first), p.size)
	w.weigh(weights, sums[:p.size], &t.top, p, b)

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

// merge adds part, a tally of later keys, to the total, for n queries from first on.
func (w *worker) merge(total, part *tally, first, n int) {
	var totalFactors, partFactors [panelQueries]float32
	for i := first; i < first+n; i++ {
		totalFactors[i], partFactors[i] = 1, 1
		switch rise := part.top[i] - total.top[i]; {
		case part.weights[i] == 0:
			// The query sees none of the part's keys.
		case rise > 0:
			totalFactors[i] = float32(math.Exp(-rise))
			total.top[i] = part.top[i]
		default:
			partFactors[i] = float32(math.Exp(rise))
		}
		total.weights[i] = total.weights[i]*float64(totalFactors[i]) + part.weights[i]*float64(partFactors[i])
	}
	values := total.values.RowRange(first, n)
	w.Kernels.ScaleRows(values, simd.ColumnOf(totalFactors[first:]), values)
	w.Kernels.AddScaled(values, values, simd.ColumnOf(partFactors[first:]), part.values.RowRange(first, n))
}

// storeOutputs divides a panel's values by its weights, and stores them.
func (w *worker) storeOutputs(g *group, first int, total *tally) {
	var factors [panelQueries]float32
	for i := range total.values.Rows {
		factors[i] = float32(1 / total.weights[i])
	}
	w.Kernels.ScaleRows(total.values, simd.ColumnOf(factors[:]), total.values)
	for share := range g.shares(total.values, first) {
		view := w.source.outputs(g.sequence, share.outputHead)
		view.Store(w.Kernels, share.firstToken, share.rows)
	}
}
