package graph

import (
	"slices"

	"github.com/linattn/linattn/internal/neural"
	"github.com/linattn/linattn/internal/simd"
)

// A Projection multiplies each token by the rows of a [Stack], which it keeps packed for the kernels.
type Projection struct {
	// There is one piece, unless some rows have a narrow precision and others are exact.
	pieces []projectionPiece

	// weight has the rows that are params. After a refresh they are stale in the pieces, and the first
	// product packs them again. The other rows were packed for good.
	weight  stackedParams
	isStale bool

	bias stackedParams
}

type projectionPiece struct {
	*neural.Linear
	first int // of its rows, among the stack's
}

// Projection loads one product whose outputs are those of the stack's parts, side by side. Rows
// that are multiplied in float32 keep the parts' type, or float32 if those differ.
func (l Loader) Projection(s Stack) *Projection {
	var formats []simd.Format
	for _, part := range s.Parts {
		formats = append(formats, l.format(part.name+".weight", []int{part.rows(), s.Cols}))
	}
	format := formats[0]
	if len(slices.Compact(formats)) > 1 {
		format = simd.Float32
	}

	w := l.newProjection(s, format)
	for part, partStart := range s.parts() {
		place := func(row int) (*Projection, int) { return w, partStart + row }
		l.loadRows(part, part.name+".weight", []int{part.rows(), s.Cols}, place)
	}
	w.bias = l.bias(s)
	set := l.options.Kernels
	l.derive(func() { w.setBias(w.bias.gather(set)) })
	return w
}

// Projections loads a tensor of shape [count,rows,cols] as so many projections. After an error there are none.
func (l Loader) Projections(name string, count, rows, cols int) []*Projection {
	shape := []int{count, rows, cols}
	format := l.format(name, shape)
	var projections []*Projection
	for i := 0; i < count && l.err == nil; i++ {
		projections = append(projections, l.newProjection(Dense(name, rows, cols), format))
	}
	place := func(row int) (*Projection, int) { return projections[row/rows], row % rows }
	l.loadRows(Interleaved(name, count, rows), name, shape, place)
	return projections
}

// newProjection returns a projection with room for weights that are stored in some format.
func (l Loader) newProjection(s Stack, format simd.Format) *Projection {
	w := new(Projection)
	if l.err != nil {
		return w
	}
	if l.options.Trainable {
		format = simd.Float32
		l.derive(func() { w.isStale = true })
	}
	narrowRows, exactRows := s.Rows()-s.ExactRows, s.ExactRows
	if l.options.Precision == neural.Float32 {
		narrowRows, exactRows = 0, s.Rows()
	}
	if narrowRows > 0 {
		narrow := neural.NewLinear(l.options.Kernels, l.options.Precision, format, narrowRows, s.Cols)
		w.pieces = append(w.pieces, projectionPiece{Linear: narrow})
	}
	if exactRows > 0 {
		exact := neural.NewLinear(l.options.Kernels, neural.Float32, format, exactRows, s.Cols)
		w.pieces = append(w.pieces, projectionPiece{Linear: exact, first: narrowRows})
	}
	return w
}

// loadRows reads a part's tensor into projections. Given a row of the part, place returns where it goes.
func (l Loader) loadRows(part Part, name string, shape []int, place func(row int) (*Projection, int)) {
	if !l.options.Trainable {
		l.read(name, shape, MatrixKind, func(first int, band simd.View) {
			for r := range part.runs(first, first+band.Rows) {
				w, row := place(r.to)
				w.setRows(row, band.RowRange(r.from-first, r.rows), 1)
			}
		})
		return
	}
	param := l.param(name, MatrixKind, shape...)
	if l.err != nil {
		return
	}
	for r := range part.runs(0, part.rows()) {
		var w *Projection
		w, r.to = place(r.to)
		w.weight = append(w.weight, paramRun{run: r, param: param})
	}
}

// setRows packs some rows of the stack, from row first on.
func (w *Projection) setRows(first int, rows simd.View, workers int) {
	for _, piece := range w.pieces {
		start, end := max(first, piece.first), min(first+rows.Rows, piece.first+piece.Out())
		if start < end {
			piece.SetRows(start-piece.first, rows.RowRange(start-first, end-start), workers)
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

// outputs returns the width of a projected token.
func (w *Projection) outputs() int {
	last := w.pieces[len(w.pieces)-1]
	return last.first + last.Out()
}

// Project returns a projection of x.
func (p *Pass) Project(w *Projection, x Value) Value {
	y := p.newFor(x, w.outputs())
	w.Multiply(y.view(), x.view(), p.options.Workers)
	if p.tape == nil {
		return y
	}
	return p.record(y, []Value{x}, paramsOf(w.weight, w.bias), func(dy Value, dx []Value) {
		p.projectBackward(w, dx[0].view(), dy.view(), x.view())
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
		piece.Forward(dst.Columns(piece.first, piece.Out()), x, workers)
	}
}

// projectBackward sets dx unless it is absent, and adds to the gradients of the trained params. A model
// is trained in float32, so there is one piece.
func (p *Pass) projectBackward(w *Projection, dx, dy, x simd.View) {
	var dWeight []neural.WeightRows
	for _, r := range w.weight {
		if r.param.isTrained() {
			dWeight = append(dWeight, neural.WeightRows{First: r.to, Rows: simd.AsView(r.gradient())})
		}
	}
	dBias := w.bias.zeros()
	w.pieces[0].Backward(dx, dWeight, simd.AsView(simd.RowOf(dBias)), dy, x, p.options.Workers)
	w.bias.addGradient(p.options.Kernels, dBias)
}
