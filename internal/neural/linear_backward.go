package neural

import "github.com/linattn/linattn/internal/simd"

// WeightRows are the gradient of some rows of a weight, from row First on.
type WeightRows struct {
	First int
	Rows  simd.View
}

// Backward computes the gradients of [Linear.Forward] from dy, that of its result. It sets dx, and adds to
// dWeight and to dBias, which is one row. Any of the three may be absent, and only dWeight needs x.
//
// Two of the gradients are products like the forward pass. Their right factors are packed for each call,
// which spares a second copy of every weight.
func (l *Linear) Backward(dx simd.View, dWeight []WeightRows, dBias, dy, x simd.View, workers int) {
	if dy.Rows == 0 {
		return
	}
	l.InputGradient(dx, simd.View{}, dy, workers)
	if len(dWeight) > 0 {
		l.addWeightGradient(dWeight, dy, x, workers)
	}
	if !dBias.Absent() {
		AddRows(l.set, dBias, dy, workers)
	}
}

// InputGradient sets dx = addend + dy·W, unless dx is absent. The addend may be absent, or dx itself.
//
// It uses the weight as the precision has rounded it, and takes no account of any rounding of the inputs. Only a band
// of the weight's rows is in float32 at a time.
func (l *Linear) InputGradient(dx, addend, dy simd.View, workers int) {
	if dx.Absent() {
		return
	}
	const bandFloats, rowsUnit = 2 << 20, 512 // The unit is a whole number of slabs and of panels.
	bandRows := max(bandFloats/l.In()/rowsUnit, 1) * rowsUnit
	for first := 0; first < l.Out(); first += bandRows {
		rows := min(bandRows, l.Out()-first)
		band := newFactor(l.set, rows, l.In())
		band.setTransposed(l.weights, first, workers)
		band.multiply(dx, addend, dy.Columns(first, rows), workers)
		band.release()
		addend = dx
	}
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
