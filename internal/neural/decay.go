package neural

import (
	"math"

	"github.com/linattn/linattn/internal/simd"
)

// A SoftplusDecay makes the gates -exp(A)·softplus(x + bias). It is a kernel for package rowwise.
type SoftplusDecay struct {
	set simd.Set

	// These have an element for each column. The rates are -exp(A).
	logRates, rates, bias []float32

	// extreme says that some exp(A) would magnify what softplus flushes to 0, or vanish itself.
	extreme bool
}

// NewSoftplusDecay returns the gates for weights as for [SoftplusDecay.SetWeights].
func NewSoftplusDecay(set simd.Set, a, bias []float32) *SoftplusDecay {
	d := &SoftplusDecay{set: set}
	d.SetWeights(a, bias)
	return d
}

// SetWeights copies A, which has an element for each head, and the bias, which has one for each
// gate of a token. All must be finite.
func (d *SoftplusDecay) SetWeights(a, bias []float32) {
	const largestModerate = 16
	d.bias = append(d.bias[:0], bias...)
	d.logRates, d.rates = d.logRates[:0], d.rates[:0]
	d.extreme = false
	for col := range bias {
		logRate := a[col/(len(bias)/len(a))]
		d.logRates = append(d.logRates, logRate)
		d.rates = append(d.rates, float32(-math.Exp(float64(logRate))))
		d.extreme = d.extreme || math.Abs(float64(logRate)) > largestModerate
	}
}

// Rows sets dst to the gates for x.
func (d *SoftplusDecay) Rows(dst, x, _ simd.Mat, _ *simd.Buffer) {
	d.set.Add(dst, x, simd.RowOf(d.bias).Repeat(x.Rows))
	if d.extreme {
		d.timesRates(dst, logSoftplus)
		return
	}
	d.set.Softplus(dst, dst)
	d.set.Product(dst, dst, simd.RowOf(d.rates).Repeat(x.Rows))
}

// timesRates replaces each element x of m with -exp(A)·f(x). It adds their logarithms in float64,
// so that neither factor can overflow or vanish by itself.
func (d *SoftplusDecay) timesRates(m simd.Mat, logF func(float64) float64) {
	for i := range m.Rows {
		row := m.Row(i)
		for col, x := range row {
			row[col] = float32(-math.Exp(float64(d.logRates[col]) + logF(float64(x))))
		}
	}
}

// logSoftplus returns log(softplus(x)), even where softplus(x) would vanish.
func logSoftplus(x float64) float64 {
	if x > -40 {
		return math.Log(simd.WideSoftplus(x))
	}
	return x // softplus(x) is exp(x) to the last bit
}

// A BoundedDecay makes the gates bound·sigmoid(exp(A)·(x + bias)). It is a kernel for package rowwise.
type BoundedDecay struct {
	set         simd.Set
	rates, bias []float32 // for each column; the rates are exp(A)
	bound       float32
}

// NewBoundedDecay returns the gates for weights as for [BoundedDecay.SetWeights].
func NewBoundedDecay(set simd.Set, a, bias []float32, bound float32) *BoundedDecay {
	d := &BoundedDecay{set: set, bound: bound}
	d.SetWeights(a, bias)
	return d
}

// SetWeights is like [SoftplusDecay.SetWeights].
func (d *BoundedDecay) SetWeights(a, bias []float32) {
	const smallestNormal = 0x1p-126
	d.bias = append(d.bias[:0], bias...)
	d.rates = d.rates[:0]
	for col := range bias {
		// A rate of 0 or Inf would make a NaN of an x that is the other.
		rate := math.Exp(float64(a[col/(len(bias)/len(a))]))
		d.rates = append(d.rates, float32(min(max(rate, smallestNormal), math.MaxFloat32)))
	}
}

// Rows sets dst to the gates for x.
func (d *BoundedDecay) Rows(dst, x, _ simd.Mat, _ *simd.Buffer) {
	d.set.Add(dst, x, simd.RowOf(d.bias).Repeat(x.Rows))
	d.set.Product(dst, dst, simd.RowOf(d.rates).Repeat(x.Rows))
	d.set.Sigmoid(dst, dst)
	d.set.Scale(dst, dst, d.bound)
}
