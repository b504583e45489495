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
	for _, size := range []struct{ m, k, n int }{
		{1, 1, 1}, {0, 3, 2}, {2, 0, 3},
		{7, 5, 33}, {99, 131, 5}, {5, 20, 530}, // these go by blocks
		{3, 20, 530}, {1, 16500, 17}, // and these read b where it lies
	} {
		requireProduct(t, digits(size.m, size.k), digits(size.k, size.n))

		transposedWithGaps := digits(size.n, size.k+2).Slice(1, 1, size.k+1).Permute(1, 0)
		requireProduct(t, digits(size.k, size.m).Permute(1, 0), transposedWithGaps)
	}
}

func requireProduct(t *testing.T, a, b *tensor.Tensor[float32]) {
	t.Helper()
	want := tensor.New[float32](a.Dim(0), b.Dim(1))
	for i := range want.Data() {
		row, col := i/b.Dim(1), i%b.Dim(1)
		for k := range a.Dim(1) {
			want.Data()[i] += a.At(row, k) * b.At(k, col)
		}
	}
	got, err := tensor.MatMul(a, b)
	require.NoError(t, err)
	require.Equal(t, want, got)
}

func TestElementwise(t *testing.T) {
	a, b := digits(300, 301), digits(301, 300).Permute(1, 0)
	product, err := tensor.Mul(a, b)
	require.NoError(t, err)
	sum, err := tensor.AddScaled(a, -2, b)
	require.NoError(t, err)
	for i, y := range b.Contiguous().Data() {
		x := a.Data()[i]
		if product.Data()[i] != x*y || sum.Data()[i] != x-2*y {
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
