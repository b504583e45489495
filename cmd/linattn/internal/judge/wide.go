package judge

import (
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/linattn/linattn/internal/check/oracle"
	"github.com/linattn/linattn/internal/rule"
	"github.com/linattn/linattn/tensor"
)

// A wide tensor is a contiguous one in float64.
type wide = tensor.Tensor[float64]

// row returns the elements of one head of one token, in a tensor of one sequence.
func row(x *wide, token, head int) []float64 {
	return x.Data()[token*x.Stride(1)+head*x.Stride(2):][:x.Stride(2)]
}

func squaredNorm(x []float64) float64 { return floats.Dot(x, x) }

// update replaces each element of x by a function of it. It does nothing if x is nil.
func update(x *wide, f func(float64) float64) {
	if x == nil {
		return
	}
	data := x.Data()
	for i := range data {
		data[i] = f(data[i])
	}
}

// times returns the function that multiplies by a factor.
func times(factor float64) func(float64) float64 {
	return func(x float64) float64 { return factor * x }
}

// input returns the field of a call that holds one of its inputs.
func input(in *oracle.Args, id rule.ID) **wide {
	if id < rule.Vectors {
		return in.Vector(id)
	}
	return in.Other(id)
}

// normalise divides each query and key by a function of its squared norm, in place of the rule's
// own norm.
func normalise(in *oracle.Args, divisor func(squaredNorm float64) float64) {
	for _, x := range []*wide{in.Q, in.K} {
		for vector := range slices.Chunk(x.Data(), x.Dim(3)) {
			floats.Scale(1/divisor(squaredNorm(vector)), vector)
		}
	}
	in.NormEpsilon = 0
}
