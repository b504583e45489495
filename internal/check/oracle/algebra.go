package oracle

import (
	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas64"

	"github.com/linattn/linattn/tensor"
)

type (
	vector = blas64.Vector
	matrix = blas64.General
)

func newVector(n int) vector { return vector{N: n, Inc: 1, Data: make([]float64, n)} }

func newMatrix(rows, cols int) matrix {
	return matrix{Rows: rows, Cols: cols, Stride: cols, Data: make([]float64, rows*cols)}
}

func row(m matrix, i int) vector {
	return vector{N: m.Cols, Inc: 1, Data: m.Data[i*m.Stride:][:m.Cols]}
}

// vectorAt returns the last axis of a tensor that has four, or one element if it has three.
func vectorAt(x *tensor.Tensor[float64], i, j, k int) vector {
	start := i*x.Stride(0) + j*x.Stride(1) + k*x.Stride(2)
	v := vector{N: 1, Inc: 1, Data: x.Raw()[start:]}
	if x.Rank() == 4 {
		v.N, v.Inc = x.Dim(3), x.Stride(3)
	}
	v.Data = v.Data[:(v.N-1)*v.Inc+1] // gonum's plain Go Gemv clears the whole slice
	return v
}

// read sets dst = scale·sᵀx.
func read(dst vector, scale float64, s matrix, x vector) {
	blas64.Gemv(blas.Trans, scale, s, x, 0, dst)
}

// multiply sets dst = scale·s·y.
func multiply(dst vector, scale float64, s matrix, y vector) {
	blas64.Gemv(blas.NoTrans, scale, s, y, 0, dst)
}

// dotRows sets dst = s·y, so that equal rows give equal bits. Gemv rounds its last rows differently.
func dotRows(dst []float64, s matrix, y vector) {
	for i := range dst {
		dst[i] = blas64.Dot(row(s, i), y)
	}
}

// write adds scale·key·valueᵀ to s.
func write(s matrix, scale float64, key, value vector) { blas64.Ger(scale, key, value, s) }
