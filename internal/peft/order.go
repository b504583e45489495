package peft

import (
	"slices"

	"github.com/linattn/linattn/internal/graph"
)

// The elements of a factor lie otherwise in the file than in memory in two cases. The columns of A follow those of a
// weight that a GGUF file has reordered. The file's B for E experts is [rows,rank,E], and in memory it is [E,rows,rank].

// newFactors returns zeros in the shapes that the file has, given the name of their module.
func newFactors(module string, t graph.Target, rank int, scale float64) *graph.LowRank {
	zeros := func(ending string, rows, cols int) *graph.Param {
		return &graph.Param{Name: module + ending, Shape: []int{rows, cols}, Value: make([]float32, rows*cols)}
	}
	ranks := rank * max(t.Experts, 1)
	return &graph.LowRank{A: zeros(endingOfA, ranks, t.Cols), B: zeros(endingOfB, t.Rows, ranks), Scale: float32(scale)}
}

func (u update) fromFileOrder() {
	for row := range slices.Chunk(u.A.Value, u.target.Cols) {
		stored := slices.Clone(row)
		for col, from := range u.target.ColumnOrder {
			row[col] = stored[from]
		}
	}
	if experts := u.target.Experts; experts > 0 {
		u.B.Value = transposed(u.B.Value, experts)
		u.B.Shape = []int{u.B.Shape[0] * experts, u.B.Shape[1] / experts}
	}
}

// inFileOrder undoes fromFileOrder, and leaves the update as it is.
func (u update) inFileOrder() (a, b *graph.Param) {
	a, b = new(*u.A), new(*u.B)
	if order := u.target.ColumnOrder; order != nil {
		a.Value = make([]float32, len(u.A.Value))
		for i, value := range u.A.Value {
			col := i % len(order)
			a.Value[i-col+order[col]] = value
		}
	}
	if experts := u.target.Experts; experts > 0 {
		b.Value = transposed(b.Value, len(b.Value)/experts)
		b.Shape = []int{b.Shape[0] / experts, b.Shape[1] * experts}
	}
	return a, b
}

// transposed returns the transpose of a matrix with so many columns.
func transposed(elements []float32, cols int) []float32 {
	result, rows := make([]float32, len(elements)), len(elements)/cols
	for i, value := range elements {
		result[i%cols*rows+i/cols] = value
	}
	return result
}
