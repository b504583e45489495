package block

import "github.com/linattn/linattn/internal/simd"

// An Embedding has a vector for each token of the vocabulary.
type Embedding struct {
	kernels simd.Set
	table   simd.Mat
}

// Embedding loads a table with a row for each token.
func (l Loader) Embedding(s Stack) *Embedding {
	l.stackFormat(s)
	if l.err != nil {
		return nil
	}
	table := new(simd.Buffer).Mat(s.Rows(), s.Cols)
	l.readStack(s, func(first int, rows simd.View) { rows.Load(l.kernels, table.RowRange(first, rows.Rows), 0) })
	return &Embedding{kernels: l.kernels, table: table}
}

// Embed returns the vector of each token.
func (p *Pass) Embed(e *Embedding, tokens []int) Value {
	x := p.newValue(len(tokens), e.table.Cols)
	for i, token := range tokens {
		copy(x.Mat.Row(i), e.table.Row(token))
	}
	return x
}

// Select returns some rows of x. Only the steps that treat each token alone can follow it.
func (p *Pass) Select(x Value, rows []int) Value {
	selected := p.newValue(len(rows), x.Mat.Cols)
	for i, row := range rows {
		copy(selected.Mat.Row(i), x.Mat.Row(row))
	}
	return selected
}
