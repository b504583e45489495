package block

// Embed returns a row of the table for each token. The table is a projection of one piece, so that
// a model's head can be the same one.
func (p *Pass) Embed(table *Projection, tokens []int) Value {
	if p.tape != nil {
		return p.recordEmbed(table.trained.runs[0].weight, tokens)
	}
	rows := table.pieces[0]
	x := p.newValue(len(tokens), rows.In())
	for i, token := range tokens {
		rows.Row(x.Mat.Row(i), token)
	}
	return x
}

// Select returns some rows of x. Only the steps that treat each token alone can follow it.
func (p *Pass) Select(x Value, rows []int) Value {
	selected := p.newValue(len(rows), x.Mat.Cols)
	for i, row := range rows {
		copy(selected.Mat.Row(i), x.Mat.Row(row))
	}
	if p.tape != nil {
		return p.recordSelect(selected, x, rows)
	}
	return selected
}
