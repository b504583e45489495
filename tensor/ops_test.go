package tensor_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/linattn/linattn/tensor"
)

// digits returns small whole numbers, whose products and sums are exact.
func digits(shape ...int) *tensor.Tensor[float32] {
	t := tensor.New[float32](shape...)
	for i := range t.Data() {
		t.Data()[i] = float32(i*i%19 - 9)
	}
	return t
}

func TestMatMul(t *testing.T) {
	for _, size := range [][3]int{{1, 1, 1}, {0, 3, 2}, {2, 0, 3}, {7, 5, 33}, {99, 131, 5}, {3, 20, 530}, {5, 20, 530}, {1, 16500, 17}} {
		m, k, n := size[0], size[1], size[2]
		for _, pair := range [][2]*tensor.Tensor[float32]{
			{digits(m, k), digits(k, n)},
			{digits(k, m).Permute(1, 0), digits(n, k+2).Slice(1, 1, k+1).Permute(1, 0)},
		} {
			a, b, want := pair[0], pair[1], tensor.New[float32](m, n)
			for i := range want.Data() {
				for p := range k {
					want.Data()[i] += a.At(i/n, p) * b.At(p, i%n)
				}
			}
			t.Run(tensor.InstructionSet(), func(t *testing.T) {
				got, err := tensor.MatMul(a, b)
				require.NoError(t, err)
				require.Equal(t, want, got)
			})
		}
	}
}

func TestElementwise(t *testing.T) {
	a, b := digits(300, 301), digits(301, 300).Permute(1, 0)
	product, err := tensor.Mul(a, b)
	require.NoError(t, err)
	sum, err := tensor.AddScaled(a, -2, b)
	require.NoError(t, err)
	for i, y := range b.Contiguous().Data() {
		if x := a.Data()[i]; product.Data()[i] != x*y || sum.Data()[i] != x-2*y {
			t.Fatalf("element %d: %v and %v from %v and %v", i, product.Data()[i], sum.Data()[i], x, y)
		}
	}
}

func TestOperandsMustFit(t *testing.T) {
	_, err := tensor.MatMul(digits(2, 3), digits(2, 3))
	require.EqualError(t, err, "tensor: MatMul got shape [2 3] and shape [2 3], want shapes [M K] and [K N]")
	_, err = tensor.Mul(digits(2, 3), digits(3, 2))
	require.ErrorContains(t, err, "want equal shapes")
	_, err = tensor.AddScaled(digits(2), 1, nil)
	require.ErrorContains(t, err, "and nil")
}
