package neural

import "github.com/linattn/linattn/internal/simd"

// Both of a Linear's gradients are products like its forward pass, and need the precision Float32.
// Their right factors are packed for each call, which costs one pass over them, and spares a
// second copy of every weight.

// InputGradient sets dx = addend + dy·W. The addend may be absent, or dx itself.
func (l *Linear) InputGradient(dx, addend, dy simd.View, workers int) {
	if dy.Rows == 0 {
		return
	}
	weight := NewFactor(l.set, l.Out(), l.In())
	defer weight.Release()
	weight.setTransposed(l.weights, workers)
	weight.Multiply(dx, addend, dy, workers)
}

// AddWeightGradient sets dWeight += dyᵀ·x, where dWeight is [out,in].
func (l *Linear) AddWeightGradient(dWeight, dy, x simd.View, workers int) {
	if dy.Rows == 0 {
		return
	}
	inputs := NewFactor(l.set, x.Rows, x.Cols)
	defer inputs.Release()
	inputs.SetRows(0, x, workers)
	inputs.Multiply(dWeight, dWeight, dy.Transposed(), workers)
}

// AddBiasGradient adds the sum of the rows of dy to dBias, which is one row.
func (l *Linear) AddBiasGradient(dBias, dy simd.View, workers int) {
	AddRows(l.set, dBias, dy, workers)
}

// KeepsFloat32 reports whether the Linear holds a float32 weight without rounding it.
func (l *Linear) KeepsFloat32() bool { return l.precision == Float32 && l.weights.KeepsFloat32() }

// Bias returns the bias, which the caller must not change, or nil.
func (l *Linear) Bias() []float32 { return l.bias }
