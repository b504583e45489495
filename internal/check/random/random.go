// Package random fills tensors with seeded random numbers.
package random

import (
	"math"
	"math/rand/v2"
	"slices"

	"github.com/linattn/linattn/tensor"
)

// A Draw returns one random number.
type Draw func(*rand.Rand) float64

// Normal draws from the standard normal distribution.
func Normal(r *rand.Rand) float64 { return r.NormFloat64() }

// Constant always draws the same number.
func Constant(x float64) Draw { return func(*rand.Rand) float64 { return x } }

// Uniform draws evenly between two numbers.
func Uniform(lo, hi float64) Draw {
	return func(r *rand.Rand) float64 { return lo + (hi-lo)*r.Float64() }
}

// Fill returns a tensor of draws.
func Fill(r *rand.Rand, draw Draw, shape ...int) *tensor.Tensor[float32] {
	t := tensor.New[float32](shape...)
	data := t.Data()
	for i := range data {
		data[i] = float32(draw(r))
	}
	return t
}

// Normalise scales each vector along the last axis of x to length 1, and returns x.
func Normalise(x *tensor.Tensor[float32]) *tensor.Tensor[float32] {
	for row := range slices.Chunk(x.Data(), x.Dim(x.Rank()-1)) {
		var square float64
		for _, v := range row {
			square += float64(v) * float64(v)
		}
		for i := range row {
			row[i] = float32(float64(row[i]) / math.Sqrt(square))
		}
	}
	return x
}
