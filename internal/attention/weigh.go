package attention

import (
	"math"

	"github.com/linattn/linattn/internal/simd"
)

var minusInf = float32(math.Inf(-1))

// tops has the largest score so far of each query in a panel.
type tops [panelQueries]float64

var noTops = func() (t tops) {
	for i := range t {
		t[i] = math.Inf(-1)
	}
	return t
}()

// The rounding error of a float32 score grows with the score, and less so with |q|·|k|, which
// bounds the partial sums. The size of some scores is the magnitude of the largest, plus a share
// of that bound. Their error is then about 2⁻²⁴ times their size.
const (
	boundShare = 1.0 / 8
	coarseSize = 32  // Above this size, the scores that matter are computed again.
	underflow  = 104 // A score this far below the top has a weight of 0 in float32.
)

// weigh raises each query's top to its largest score in a band. It sets the weights to
// exp(score - top), or 0 for a hidden key, and sums to the sum of each query's weights. The elements
// of sums past the panel's size are left unspecified.
func (w *worker) weigh(weights simd.Mat, sums *perQuery, top *tops, p *panel, b *band) {
	w.score(weights, p, b)
	mask(weights, p, b.first, minusInf)

	var largest, shifts perQuery
	w.Kernels.ColumnMax(largest[:p.size], weights)
	for i := p.firstToSee(b.first); i < p.size; i++ {
		score := float64(largest[i])
		bound := p.norms[i] * b.longest[p.visible(i, b.first)-1]
		size := math.Abs(score) + boundShare*float64(bound)
		if size <= coarseSize {
			top[i] = max(top[i], score)
			shifts[i] = float32(top[i])
			continue
		}
		// If a product has overflowed, the cutoff is -Inf or NaN, and no score is below it.
		cutoff := max(top[i], score) - w.reach(size)
		if score < cutoff {
			shifts[i] = float32(top[i])
			continue
		}
		keys := w.wideKeys(b).Top(p.visible(i, b.first))
		top[i] = w.refine(weights.Columns(i, 1), p.queries.Row(i), keys, top[i], cutoff)
	}
	padded := inWholeVectors(weights)
	w.Kernels.ExpColumns(padded, shifts[:padded.Cols], sums[:padded.Cols])
}

// reach returns how far below the top a float32 score of some size can lie, and still matter.
// Larger scores have larger errors, so their weights must be smaller before those are harmless.
func (w *worker) reach(size float64) float64 {
	worstError := size / boundShare * float64(w.keyWidth+2) * 0x1p-24
	return min(size/8, underflow) + 2*worstError
}

// refine computes again, in float64, the scores in a column that are not below the cutoff. It
// returns the query's new top, which it subtracts from every score in the column.
func (w *worker) refine(column simd.Mat, query []float32, keys simd.Mat, top, cutoff float64) float64 {
	var scores [bandKeys]float64
	for j := range keys.Rows {
		scores[j] = float64(column.Row(j)[0])
		if scores[j] < cutoff {
			continue
		}
		scores[j] = w.exactScore(query, keys.Row(j))
		top = max(top, scores[j])
	}
	for j := range keys.Rows {
		column.Row(j)[0] = float32(scores[j] - top)
	}
	return top
}

// exactScore returns scale·query·key in float64, which no finite inputs can overflow.
func (w *worker) exactScore(query, key []float32) float64 {
	// Four sums keep the additions from waiting for each other.
	var sum0, sum1, sum2, sum3 float64
	for len(query) >= 4 && len(key) >= 4 {
		sum0 += float64(query[0]) * float64(key[0])
		sum1 += float64(query[1]) * float64(key[1])
		sum2 += float64(query[2]) * float64(key[2])
		sum3 += float64(query[3]) * float64(key[3])
		query, key = query[4:], key[4:]
	}
	for c, x := range query {
		sum0 += float64(x) * float64(key[c])
	}
	// The conversion keeps the compiler from fusing this product with the subtraction of the top.
	return float64(w.scale * ((sum0 + sum1) + (sum2 + sum3)))
}
