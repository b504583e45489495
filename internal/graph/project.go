package graph

import (
	"github.com/linattn/linattn/internal/neural"
	"github.com/linattn/linattn/internal/simd"
)

// A Projection multiplies each token by the rows of a [Stack], which it keeps packed for the kernels.
type Projection struct {
	inputs, outputs int

	// There is one piece, unless some rows are stored or multiplied otherwise than others.
	pieces []projectionPiece

	// weight has the rows that are params. After a refresh they are stale in the pieces, and the first
	// product packs them again. The other rows were packed for good.
	weight  stackedParams
	isStale bool

	bias stackedParams

	// updates are an adapter's. Only [Pass.Project] adds them, so a model's head has none.
	updates []*update

	// pending is nil unless the model is still loading, and the weights wait to be balanced.
	pending *pending
}

// Project returns a projection of x.
func (p *Pass) Project(w *Projection, x Value) Value {
	w.Balance(x)
	y := p.newFor(x, w.outputs)
	w.Multiply(y.view(), x.view(), p.options.Workers)
	if p.tape == nil {
		for _, u := range w.updates {
			p.addUpdate(u, y, x)
		}
		return y
	}

	params := paramsOf(w.weight, w.bias)
	narrows := make([]simd.Mat, len(w.updates))
	for i, u := range w.updates {
		narrows[i] = p.addUpdate(u, y, x)
		params = append(params, u.a.param, u.b[0].param)
	}
	return p.record(y, []Value{x}, params, func(dy Value, dx []Value) {
		p.projectBackward(w, dx[0].view(), dy.view(), x.view())
		for i, u := range w.updates {
			p.updateBackward(u, dx[0], dy, x, narrows[i])
		}
	})
}

// Multiply sets dst to the projection of x. It is for results that go straight to a caller's memory.
func (w *Projection) Multiply(dst, x simd.View, workers int) {
	if w.isStale {
		for _, r := range w.weight {
			w.setRows(r.to, simd.AsView(r.value()), workers)
		}
		w.isStale = false
	}
	for _, piece := range w.pieces {
		piece.Forward(dst.Columns(piece.first, piece.rows), x, workers)
	}
}

// projectBackward is the backward pass of [Projection.Multiply]. It sets dx unless it is absent, and adds to the
// gradients of the trained params.
func (p *Pass) projectBackward(w *Projection, dx, dy, x simd.View) {
	var earlier simd.View // the shares of the pieces so far
	for _, piece := range w.pieces {
		piece.InputGradient(dx, earlier, dy.Columns(piece.first, piece.rows), p.options.Workers)
		earlier = dx
	}

	var dWeight []neural.WeightRows
	for _, r := range w.weight {
		if r.param.isTrained() {
			dWeight = append(dWeight, neural.WeightRows{First: r.to, Rows: simd.AsView(r.gradient())})
		}
	}
	dBias := w.bias.zeros()
	w.pieces[0].Backward(simd.View{}, dWeight, simd.AsView(simd.RowOf(dBias)), dy, x, p.options.Workers)
	w.bias.addGradient(p.options.Kernels, dBias)
}
