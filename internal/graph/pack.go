package graph

import (
	"iter"
	"slices"

	"github.com/linattn/linattn/internal/neural"
	"github.com/linattn/linattn/internal/simd"
)

// This file loads the weights of projections.

// A projectionPiece is some neighbouring rows of a projection that are packed alike.
type projectionPiece struct {
	*neural.Linear
	neural.Packing
	first, rows int
}

// Projection loads one product whose outputs are those of the stack's parts, side by side.
func (l Loader) Projection(s Stack) *Projection {
	w := &Projection{inputs: s.Cols, outputs: s.Rows()}
	for part := range s.parts() {
		w.addRows(l.packing(part.name+".weight", s.shape(part)), part.rows(), s)
	}
	w.bias = l.bias(s)
	if l.err != nil {
		return w
	}

	load := func(balance []float32) {
		l.allocate(w, balance)
		for part, partStart := range s.parts() {
			place := func(row int) (*Projection, int) { return w, partStart + row }
			l.loadRows(part, part.name+".weight", s.shape(part), place)
		}
	}
	if s.isTable || !slices.ContainsFunc(w.pieces, projectionPiece.Rounds) {
		load(nil)
	} else {
		l.loadBalanced(w, s, load)
	}
	l.adapt(w, s)
	return w
}

// Table loads a matrix whose rows are only looked up. Rounding those would gain no speed, so only Int4 does so.
func (l Loader) Table(name string, rows, cols int) *Projection {
	s := Dense(name, rows, cols)
	s.isTable, s.IsSensitive = true, true
	if l.options.Precision != neural.Int4 {
		s = s.Exact()
	}
	return l.Projection(s)
}

// Projections loads a tensor of shape [count,rows,cols] as so many projections. After an error there are none.
func (l Loader) Projections(name string, count, rows, cols int) (projections []*Projection) {
	shape := []int{count, rows, cols}
	packing := l.packing(name, shape)
	for i := 0; i < count && l.err == nil; i++ {
		w := &Projection{inputs: cols, outputs: rows}
		w.addRows(packing, rows, Dense(name, rows, cols))
		l.allocate(w, nil)
		projections = append(projections, w)
	}
	place := func(row int) (*Projection, int) { return projections[row/rows], row % rows }
	l.loadRows(Interleaved(name, count, rows), name, shape, place)
	return projections
}

// packing checks a tensor, and returns how it is packed at the loader's precision.
func (l Loader) packing(name string, shape []int) neural.Packing {
	p := neural.Packing{Precision: l.options.Precision, Format: l.format(name, shape)}
	if l.options.Trainable {
		p.Format = simd.Float32
	} else {
		p.Coding = l.coding(name)
	}
	return p
}

// addRows appends so many rows of a stack to the pieces. Those that are exact are multiplied in float32.
func (w *Projection) addRows(p neural.Packing, rows int, s Stack) {
	var first int
	if len(w.pieces) > 0 {
		last := w.pieces[len(w.pieces)-1]
		first = last.first + last.rows
	}
	p.IsSensitive = s.IsSensitive
	narrowRows := min(max(w.outputs-s.ExactRows-first, 0), rows)
	w.addPiece(projectionPiece{Packing: p, first: first, rows: narrowRows})
	p.Precision = neural.Float32
	w.addPiece(projectionPiece{Packing: p, first: first + narrowRows, rows: rows - narrowRows})
}

// addPiece appends a piece, or joins it to the last. Floats of different formats are then kept in float32.
func (w *Projection) addPiece(piece projectionPiece) {
	if piece.rows == 0 {
		return
	}
	if len(w.pieces) > 0 {
		last := &w.pieces[len(w.pieces)-1]
		if last.Precision == piece.Precision && last.Coding == piece.Coding {
			last.rows += piece.rows
			if last.Format != piece.Format {
				last.Format = simd.Float32
			}
			return
		}
	}
	w.pieces = append(w.pieces, piece)
}

// allocate makes room for a projection's weights, and sets its bias.
func (l Loader) allocate(w *Projection, balance []float32) {
	set, isTrainable := l.options.Kernels, l.options.Trainable
	for i, piece := range w.pieces {
		piece.Balance = balance
		w.pieces[i].Linear = neural.NewLinear(set, piece.Packing, piece.rows, w.inputs)
	}
	l.derive(func() {
		w.isStale = isTrainable
		if bias := w.bias.gather(set); bias != nil {
			for _, piece := range w.pieces {
				piece.SetBias(bias[piece.first:][:piece.rows])
			}
		}
	})
}

// loadRows reads a part's tensor into projections. Given a row of the part, place returns where it goes.
func (l Loader) loadRows(part Part, name string, shape []int, place func(row int) (*Projection, int)) {
	switch {
	case l.options.Trainable:
		param := l.param(name, MatrixKind, shape...)
		if l.err != nil {
			return
		}
		for r := range part.runs(0, part.rows()) {
			var w *Projection
			w, r.to = place(r.to)
			w.weight = append(w.weight, paramRun{run: r, param: param})
		}
	case l.coding(name).Bits > 0:
		l.readCodes(name, shape, func(first int, band *simd.Codes) {
			for r := range part.runs(first, first+band.Outputs) {
				w, row := place(r.to)
				w.setCodes(row, band.RowRange(r.from-first, r.rows))
			}
		})
	default:
		l.read(name, shape, MatrixKind, func(first int, band simd.View) {
			for r := range part.runs(first, first+band.Rows) {
				w, row := place(r.to)
				w.setRows(row, band.RowRange(r.from-first, r.rows), 1)
			}
		})
	}
}

// setRows packs some rows of the stack, from row first on.
func (w *Projection) setRows(first int, rows simd.View, workers int) {
	for piece, r := range w.piecesOf(first, rows.Rows) {
		piece.SetRows(r.to, rows.RowRange(r.from, r.rows), workers)
	}
}

// setCodes is [Projection.setRows] for quantised rows.
func (w *Projection) setCodes(first int, rows simd.Codes) {
	for piece, r := range w.piecesOf(first, rows.Outputs) {
		piece.SetCodes(r.to, rows.RowRange(r.from, r.rows))
	}
}

// piecesOf yields each piece that has some of so many rows, and the run that goes from those to the piece.
func (w *Projection) piecesOf(first, rows int) iter.Seq2[*neural.Linear, run] {
	return func(yield func(*neural.Linear, run) bool) {
		for _, piece := range w.pieces {
			start, end := max(first, piece.first), min(first+rows, piece.first+piece.rows)
			if start < end && !yield(piece.Linear, run{from: start - first, to: start - piece.first, rows: end - start}) {
				return
			}
		}
	}
}
