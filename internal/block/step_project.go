package block

import (
	"github.com/linattn/linattn/internal/neural"
	"github.com/linattn/linattn/internal/simd"
)

// A Projection multiplies each token by the rows of a [Stack].
type Projection struct {
	// There is one piece, unless some rows have a narrow precision and others are exact.
	pieces []projectionPiece

	trained *trainedStack // takes their place in training
}

type projectionPiece struct {
	*neural.Linear
	first int // of its rows, among the stack's
}

// Projection loads one product whose outputs are those of the stack's parts, side by side. Rows
// that are multiplied in float32 keep the parts' type, or float32 if those differ.
func (l Loader) Projection(s Stack) *Projection {
	if l.weights != nil {
		return l.trainedProjection(s)
	}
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
	narrowRows, exactRows := s.Rows()-s.ExactRows, s.ExactRows
	if l.precision == neural.Float32 {
		narrowRows, exactRows = 0, s.Rows()
	}
	var w Projection
	if narrowRows > 0 {
		narrow := neural.NewLinearAs(l.kernels, l.precision, format, narrowRows, s.Cols)
		w.pieces = append(w.pieces, projectionPiece{Linear: narrow})
	}
	if exactRows > 0 {
		exact := neural.NewLinear(l.kernels, format, exactRows, s.Cols)
		w.pieces = append(w.pieces, projectionPiece{Linear: exact, first: narrowRows})
	}
	return &w
}

// setRows packs some rows of the stack, from row first on.
func (w *Projection) setRows(first int, rows simd.View) {
	for _, piece := range w.pieces {
		start, end := max(first, piece.first), min(first+rows.Rows, piece.first+piece.Out())
		if start < end {
			piece.SetRows(start-piece.first, rows.RowRange(start-first, end-start))
		}
	}
}

func (w *Projection) setBias(bias []float32) {
	if bias == nil {
		return
	}
	for _, piece := range w.pieces {
		piece.SetBias(bias[piece.first:][:piece.Out()])
	}
}

// Outputs returns the width of a projected token.
func (w *Projection) Outputs() int {
	last := w.pieces[len(w.pieces)-1]
	return last.first + last.Out()
}

// forward sets dst to the projection of x.
func (w *Projection) forward(dst, x simd.View, workers int) {
	for _, piece := range w.pieces {
		piece.Forward(dst.Columns(piece.first, piece.Out()), x, workers)
	}
}

// Project returns a projection of x.
func (p *Pass) Project(w *Projection, x Value) Value {
	if p.tape != nil {
		return p.recordProject(w.trained, x)
	}
	y := p.newFor(x, w.Outputs())
	w.forward(y.view(), x.view(), p.options.Workers)
	return y
}
