package neural

import "github.com/linattn/linattn/internal/simd"

// WeightRows are the gradient of some rows of a weight, from row First on.
type WeightRows struct {
	First int
	Rows  simd.View
}

// Backward computes the gradients of [Linear.Forward] from dy, that of its result. It sets dx, and adds to
// dWeight and to dBias, which is one row. Any of the three may be absent, and only dWeight needs x. The
// precision must be Float32.
//
// Two of the gradients are products like the forward pass. Their right factors are packed for each call,
// which spares a second copy of every weight.
func (l *Linear) Backward(dx simd.View, dWeight []WeightRows, dBias, dy, x simd.View, workers int) {
	if dy.Rows == 0 {
		return
	}
	if !dx.Absent() {
		l.setInputGradient(dx, dy, workers)
	}
	if len(dWeight) > 0 {
		l.addWeightGradient(dWeight, dy, x, workers)
	}
	if !dBias.Absent() {
		AddRows(l.set, dBias, dy, workers)
	}
}

// setInputGradient sets dx = dy·W.
func (l *Linear) setInputGradient(dx, dy simd.View, workers int) {
	weight := newFactor(l.set, l.Out(), l.In())
	defer weight.release()
	weight.setTransposed(l.weights, workers)
	weight.multiply(dx, simd.View{}, dy, workers)
}

// addWeightGradient adds dyᵀ·x to the weight's gradient.
func (l *Linear) addWeightGradient(dWeight []WeightRows, dy, x simd.View, workers int) {
	inputs := newFactor(l.set, x.Rows, x.Cols)
	defer inputs.release()
	inputs.setPlain(x, workers)
	for _, d := range dWeight {
		inputs.multiply(d.Rows, d.Rows, dy.Columns(d.First, d.Rows.Rows).Transposed(), workers)
	}
}

// KeepsFloat32 reports whether the Linear holds a float32 weight without rounding it.
func (l *Linear) KeepsFloat32() bool { return l.precision == Float32 && l.weights.KeepsFloat32() }

// Bias returns the bias, which the caller must not change, or nil.
func (l *Linear) Bias() []float32 { return l.bias }
