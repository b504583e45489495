package tensor

import (
	"fmt"
	"slices"
	"unsafe"

	"github.com/linattn/linattn/internal/simd"
)

// InstructionSet names the kernels that this process runs on: "AVX-512", "AVX2",
// "NEON" or "Go". The fastest that the machine has is picked at start-up.
// Building with -tags purego leaves only "Go", and GODEBUG=cpu.avx512f=off
// rules out AVX-512.
//
// The vector kernels flush arithmetic results below 2⁻¹²⁶ to zero. [Convert] does not.
func InstructionSet() string { return simd.Active().String() }

// MatMul returns the product of a, of shape [M,K], and b, of shape [K,N]. Either
// may be any view, a transposed one included. It runs on the calling goroutine.
func MatMul(a, b *Tensor[float32]) (*Tensor[float32], error) {
	if a == nil || b == nil || a.Rank() != 2 || b.Rank() != 2 || a.shape[1] != b.shape[0] {
		return nil, fmt.Errorf("tensor: MatMul got %s and %s, want shapes [M K] and [K N]", describe(a), describe(b))
	}
	m, k, n := a.shape[0], a.shape[1], b.shape[1]
	if _, err := size([]int{m, n}); err != nil {
		return nil, err
	}
	c := New[float32](m, n)

	// A column panel of one block of b stays in L1, and both blocks in L2.
	const blockM, blockK, blockN = 96, 128, 512
	var (
		mul              simd.Multiplier
		bufferA, bufferB simd.Buffer
	)
	for j := 0; j < n && m > 0; j += blockN {
		for p := 0; p < k; p += blockK {
			right := bufferB.Mat(min(blockK, k-p), min(blockN, n-j))
			loadBlock(right, b, p, j)
			for i := 0; i < m; i += blockM {
				left := bufferA.Mat(min(blockM, m-i), right.Rows)
				loadBlock(left, a, i, p)
				mul.AddMul(simd.MatOf(c.data[i*n+j:], left.Rows, right.Cols, n), left, right)
			}
		}
	}
	return c, nil
}

func loadBlock(dst simd.Mat, t *Tensor[float32], row, col int) {
	first := unsafe.Pointer(&t.data[row*t.strides[0]+col*t.strides[1]])
	view := simd.ViewOf(first, simd.Float32, dst.Rows, dst.Cols, t.strides[0], t.strides[1])
	view.Load(dst, 0)
}

// Mul returns the element-wise product of two tensors of the same shape.
func Mul(a, b *Tensor[float32]) (*Tensor[float32], error) {
	return elementwise("Mul", a, b, func(dst, b simd.Mat) { simd.Product(dst, dst, b) })
}

// AddScaled returns a + alpha·b for two tensors of the same shape.
func AddScaled(a *Tensor[float32], alpha float32, b *Tensor[float32]) (*Tensor[float32], error) {
	scale := simd.RowOf([]float32{alpha})
	return elementwise("AddScaled", a, b, func(dst, b simd.Mat) { simd.AddScaled(dst, dst, scale, b) })
}

// elementwise applies update to a copy of a, in pieces short enough not to hold up the scheduler.
func elementwise(name string, a, b *Tensor[float32], update func(dst, b simd.Mat)) (*Tensor[float32], error) {
	if a == nil || b == nil || !slices.Equal(a.shape, b.shape) || a.len() != b.len() {
		return nil, fmt.Errorf("tensor: %s got %s and %s, want equal shapes", name, describe(a), describe(b))
	}
	const piece = 1 << 16
	dst, other := Convert[float32](a), b.Contiguous().data
	for i := 0; i < len(other); i += piece {
		end := min(i+piece, len(other))
		update(simd.RowOf(dst.data[i:end]), simd.RowOf(other[i:end]))
	}
	return dst, nil
}

func describe(t *Tensor[float32]) string {
	if t == nil {
		return "nil"
	}
	return fmt.Sprint("shape ", t.shape)
}
