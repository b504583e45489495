package oracle

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/linattn/linattn/tensor"
)

// normed returns x̂ = x/√(Σx² + ε) along the last axis, or x itself if ε is 0.
func normed(x *tensor.Tensor[float64], epsilon float64) *tensor.Tensor[float64] {
	if epsilon == 0 {
		return x
	}
	x = tensor.Convert[float64](x)
	for row := range slices.Chunk(x.Data(), x.Dim(3)) {
		floats.Scale(1/math.Sqrt(floats.Dot(row, row)+epsilon), row)
	}
	return x
}

// throughNorm turns the gradient at x̂ into that at x.
func throughNorm(d, x *tensor.Tensor[float64], epsilon float64) {
	if epsilon == 0 {
		return
	}
	rest := x.Contiguous().Data()
	for dx := range slices.Chunk(d.Data(), d.Dim(3)) {
		row := rest[:len(dx)]
		square := floats.Dot(row, row) + epsilon
		floats.AddScaled(dx, -floats.Dot(row, dx)/square, row)
		floats.Scale(1/math.Sqrt(square), dx)
		rest = rest[len(dx):]
	}
}
