package model

import (
	"iter"
	"math"
	"slices"

	"github.com/linattn/linattn/internal/simd"
)

// A row of logits can have 250,000 numbers, and a scalar pass over those costs a hundredth of a step. So the
// sampler sums up each span of a row with vector kernels, and looks into only the spans that matter.
const (
	spanLength = 512
	spanLanes  = 16
)

// spans yields the spans of a row, each with the index of its first element.
func spans(row []float32) iter.Seq2[int, []float32] {
	return func(yield func(int, []float32) bool) {
		for first := 0; first < len(row); first += spanLength {
			if !yield(first, row[first:min(first+spanLength, len(row))]) {
				return
			}
		}
	}
}

// inLanes returns as much of a span as fills the rows of a matrix, and the rest.
func inLanes(span []float32) (_ simd.Mat, rest []float32) {
	rows := len(span) / spanLanes
	return simd.MatOf(span, rows, spanLanes, spanLanes), span[rows*spanLanes:]
}

func sumOf(span []float32) (sum float64) {
	var sums [spanLanes]float32
	matrix, rest := inLanes(span)
	if matrix.Rows > 0 {
		simd.Fastest().AddRows(simd.RowOf(sums[:]), matrix)
	}
	for _, x := range sums {
		sum += float64(x)
	}
	for _, x := range rest {
		sum += float64(x)
	}
	return sum
}

// highestOf returns NaN if the span has one.
func highestOf(span []float32) float32 {
	matrix, rest := inLanes(span)
	mayHaveNaN := math.IsNaN(sumOf(span)) // The kernel would pass over it.
	if len(rest) > 0 || mayHaveNaN {
		return slices.Max(span)
	}
	var highest [spanLanes]float32
	simd.Fastest().ColumnMax(highest[:], matrix)
	return slices.Max(highest[:])
}

// subtract subtracts a number from each element of a row.
func subtract(row []float32, x float32) {
	var repeated [spanLength]float32
	simd.Fastest().Fill(simd.RowOf(repeated[:]), x)
	for _, span := range spans(row) {
		simd.Fastest().Subtract(simd.RowOf(span), simd.RowOf(span), simd.RowOf(repeated[:len(span)]))
	}
}
