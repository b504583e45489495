package main

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
)

// A tape records operations on matrices, so that it can then find their gradients. The operands of
// its products are rounded, in both passes, as on a GPU's tensor cores. All else is exact.
type tape struct {
	round    func(float64) float64
	adjoints []func()
}

// A node is a matrix on a tape, and the gradient at it.
type node struct{ value, grad *mat.Dense }

func (x *node) rows() int { return x.value.RawMatrix().Rows }
func (x *node) cols() int { return x.value.RawMatrix().Cols }

// receive adds to the gradient at a node, unless that is a constant.
func (x *node) receive(gradient func() mat.Matrix) {
	if x.grad != nil {
		x.grad.Add(x.grad, gradient())
	}
}

// variable returns a node whose gradient is wanted.
func variable(value *mat.Dense) *node {
	rows, cols := value.Dims()
	return &node{value: value, grad: mat.NewDense(rows, cols, nil)}
}

// indicator returns a constant that is 1 where a condition holds, and otherwise 0.
func indicator(rows, cols int, holds func(i, j int) bool) *node {
	value := mat.NewDense(rows, cols, nil)
	for i := range rows {
		for j := range cols {
			if holds(i, j) {
				value.Set(i, j, 1)
			}
		}
	}
	return &node{value: value}
}

func ones(rows, cols int) *node { return indicator(rows, cols, func(_, _ int) bool { return true }) }
func identity(n int) *node      { return indicator(n, n, func(i, j int) bool { return i == j }) }

// record adds a result to the tape. adjoint takes the gradient at it back to the operands.
func (t *tape) record(value *mat.Dense, adjoint func(grad *mat.Dense)) *node {
	result := variable(value)
	t.adjoints = append(t.adjoints, func() { adjoint(result.grad) })
	return result
}

// backward finds every gradient, once those at the outputs have been set.
func (t *tape) backward() {
	for _, adjoint := range slices.Backward(t.adjoints) {
		adjoint()
	}
}

func mapped(a mat.Matrix, f func(float64) float64) *mat.Dense {
	result := mat.DenseCopyOf(a)
	data := result.RawMatrix().Data
	for i := range data {
		data[i] = f(data[i])
	}
	return result
}

func exactProduct(a, b mat.Matrix) *mat.Dense {
	var product mat.Dense
	product.Mul(a, b)
	return &product
}

func (t *tape) roundedProduct(a, b mat.Matrix) *mat.Dense {
	return exactProduct(mapped(a, t.round), mapped(b, t.round))
}

func elementProduct(a, b mat.Matrix) *mat.Dense {
	var product mat.Dense
	product.MulElem(a, b)
	return &product
}

// dot is a product on the tensor cores.
func (t *tape) dot(a, b *node) *node { return t.product(a, b, t.roundedProduct) }

// exactDot is for sums and broadcasts, which are written as products with ones and zeros.
func (t *tape) exactDot(a, b *node) *node { return t.product(a, b, exactProduct) }

func (t *tape) product(a, b *node, multiply func(a, b mat.Matrix) *mat.Dense) *node {
	return t.record(multiply(a.value, b.value), func(grad *mat.Dense) {
		a.receive(func() mat.Matrix { return multiply(grad, b.value.T()) })
		b.receive(func() mat.Matrix { return multiply(a.value.T(), grad) })
	})
}

// mul multiplies element by element.
func (t *tape) mul(a, b *node) *node {
	return t.record(elementProduct(a.value, b.value), func(grad *mat.Dense) {
		a.receive(func() mat.Matrix { return elementProduct(grad, b.value) })
		b.receive(func() mat.Matrix { return elementProduct(grad, a.value) })
	})
}

func (t *tape) add(a, b *node) *node {
	var sum mat.Dense
	sum.Add(a.value, b.value)
	return t.record(&sum, func(grad *mat.Dense) {
		a.receive(func() mat.Matrix { return grad })
		b.receive(func() mat.Matrix { return grad })
	})
}

func (t *tape) sub(a, b *node) *node { return t.add(a, t.scale(-1, b)) }

func (t *tape) scale(factor float64, a *node) *node {
	return t.record(mapped(a.value, times(factor)), func(grad *mat.Dense) {
		a.receive(func() mat.Matrix { return mapped(grad, times(factor)) })
	})
}

func (t *tape) exp(a *node) *node {
	value := mapped(a.value, math.Exp)
	return t.record(value, func(grad *mat.Dense) {
		a.receive(func() mat.Matrix { return elementProduct(grad, value) })
	})
}

func (t *tape) transpose(a *node) *node {
	return t.record(mat.DenseCopyOf(a.value.T()), func(grad *mat.Dense) {
		a.receive(func() mat.Matrix { return grad.T() })
	})
}

// widen repeats a column so many times. It returns any wider matrix as it is.
func (t *tape) widen(a *node, cols int) *node {
	if a.cols() > 1 {
		return a
	}
	return t.exactDot(a, ones(1, cols))
}

// invert returns the inverse of I + a, where a is strictly lower triangular. Kernels find that by
// substitution in float32, and its gradient by two products.
func (t *tape) invert(a *node) *node {
	inverse := identity(a.rows()).value
	for i := range a.rows() {
		for j := range i {
			floats.AddScaled(inverse.RawRowView(i), -a.value.At(i, j), inverse.RawRowView(j))
		}
	}
	return t.record(inverse, func(grad *mat.Dense) {
		a.receive(func() mat.Matrix {
			return mapped(t.roundedProduct(t.roundedProduct(inverse.T(), grad), inverse.T()), times(-1))
		})
	})
}
