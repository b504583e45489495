package neural_test

import (
	"math"
	"testing"

	"github.com/linattn/linattn/internal/neural"
	"github.com/linattn/linattn/internal/simd"
	"github.com/linattn/linattn/internal/test/testkit"
)

func TestRotary(t *testing.T) {
	const rows, heads, width, base = 60, 3, 42, 1e4
	positions := make([]int, rows)
	for i := range positions {
		positions[i] = []int{0, 1_000_000, 5000}[i%3] + i
	}
	x := normal(1, rows, heads*width)

	// turned is x·cos + rotate_half(x)·sin, as transformers writes it.
	turned := func(rotated int, direction float64) func(row, col int) float64 {
		return func(row, col int) float64 {
			channel, half := col%width, rotated/2
			if channel >= rotated {
				return at(x, row, col)
			}
			period := math.Pow(base, float64(2*(channel%half))/float64(rotated))
			angle := direction * float64(positions[row]) / period
			if channel < half {
				return at(x, row, col)*math.Cos(angle) - at(x, row, col+half)*math.Sin(angle)
			}
			return at(x, row, col)*math.Cos(angle) + at(x, row, col-half)*math.Sin(angle)
		}
	}
	testkit.EachSet(t, func(t *testing.T, set simd.Set) {
		for _, rotated := range []int{2, 16, width} {
			rotary := neural.NewRotary(set, width, neural.PlainRotary(rotated, base))
			got := onAnyLayout(t, func(r *trial) {
				rotary.Forward(r.output(rows, heads*width), r.input(x), positions, r.workers)
				inPlace := r.update(x)
				rotary.Backward(inPlace, inPlace, positions, r.workers)
			})
			requireRows(t, got[0], turned(rotated, +1))
			requireRows(t, got[1], turned(rotated, -1)) // the transpose of a rotation
		}
	})
}
