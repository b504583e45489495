package block

import (
	"github.com/linattn/linattn/internal/neural"
	"github.com/linattn/linattn/internal/simd"
)

// A Projection multiplies each token by the rows of a [Stack].
type Projection struct{ linear *neural.Linear }

// Projection loads one product whose outputs are those of the stack's parts, side by side. It
// keeps their type, or float32 if they differ.
func (l Loader) Projection(s Stack) *Projection {
	projection := l.newProjection(s, l.stackFormat(s))
	l.readStack(s, projection.setRows)
	projection.setBias(l.bias(s))
	return projection
}

// newProjection returns a projection of zeros, for weights that are stored in some format.
func (l Loader) newProjection(s Stack, format simd.Format) *Projection {
	if l.err != nil {
		return nil
	}
	return &Projection{linear: neural.NewLinear(l.kernels, format, s.Rows(), s.Cols)}
}

func (w *Projection) setRows(first int, rows simd.View) { w.linear.SetRows(first, rows) }

func (w *Projection) setBias(bias []float32) {
	if bias != nil {
		w.linear.SetBias(bias)
	}
}

// Outputs returns the width of a projected token.
func (w *Projection) Outputs() int { return w.linear.Out() }

// forward sets dst to the projection of x.
func (w *Projection) forward(dst, x simd.View, workers int) { w.linear.Forward(dst, x, workers) }

// Project returns a projection of x.
func (p *Pass) Project(w *Projection, x Value) Value {
	y := p.newFor(x, w.Outputs())
	w.forward(y.view(), x.view(), p.options.Workers)
	return y
}
