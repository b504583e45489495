package graph

import "github.com/linattn/linattn/internal/simd"

// NoPadding stands for the padding token of a model that has none.
const NoPadding = -1

// Embed returns a row of the table for each token. The table is a projection of one tensor, so that
// a model's head can be the same one. Looking up the padding token adds nothing to the table's gradient.
func (p *Pass) Embed(table *Projection, tokens []int, padding int) Value {
	x := p.newValue(len(tokens), table.inputs)
	if len(table.weight) == 0 {
		for i, token := range tokens {
			table.lookUp(x.Mat.RowRange(i, 1), token)
		}
		return x
	}

	// A table that is only looked up is never packed.
	rows := table.weight[0]
	for i, token := range tokens {
		copy(x.Mat.Row(i), rows.value().Row(token))
	}
	if p.tape == nil {
		return x
	}
	return p.record(x, nil, paramsOf(table.weight), func(dx Value, _ []Value) {
		for i, token := range tokens {
			if token != padding {
				sum := rows.gradient().RowRange(token, 1)
				p.options.Kernels.Add(sum, sum, dx.Mat.RowRange(i, 1))
			}
		}
	})
}

func (w *Projection) lookUp(dst simd.Mat, row int) {
	if w.pending != nil {
		w.pending.sample(w.pending.stack.Parts[0], row, dst)
	} else {
		w.pieces[0].Row(dst.Row(0), row)
	}
}

// Select returns some rows of x. Only the operations that treat each token alone can follow it.
func (p *Pass) Select(x Value, rows []int) Value {
	selected := p.newValue(len(rows), x.Mat.Cols)
	for i, row := range rows {
		copy(selected.Mat.Row(i), x.Mat.Row(row))
	}
	if p.tape == nil {
		return selected
	}
	return p.record(selected, []Value{x}, nil, func(dSelected Value, dx []Value) {
		p.options.Kernels.Fill(dx[0].Mat, 0)
		for i, row := range rows {
			sum := dx[0].Mat.RowRange(row, 1)
			p.options.Kernels.Add(sum, sum, dSelected.Mat.RowRange(i, 1))
		}
	})
}
