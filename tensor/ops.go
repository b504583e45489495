package tensor

import (
	"fmt"
	"slices"

	"github.com/linattn/linattn/internal/simd"
)

// InstructionSet names the kernels that this process runs on: "AVX-512", "AVX2",
// "NEON" or "Go". The fastest that the machine has is picked at start-up.
// Building with -tags purego leaves only "Go", and GODEBUG=cpu.avx512f=off
// rules out AVX-512.
//
// The vector kernels flush arithmetic results below 2⁻¹²⁶ to zero. [Convert] does not.
func InstructionSet() string { return simd.Fastest().String() }

// Mul returns the element-wise product of two tensors of the same shape.
func Mul(a, b *Tensor[float32]) (*Tensor[float32], error) {
	return elementwise("Mul", a, b, func(dst, b simd.Mat) { simd.Fastest().Product(dst, dst, b) })
}

// AddScaled returns a + alpha·b for two tensors of the same shape.
func AddScaled(a *Tensor[float32], alpha float32, b *Tensor[float32]) (*Tensor[float32], error) {
	scale := simd.RowOf([]float32{alpha})
	update := func(dst, b simd.Mat) { simd.Fastest().AddScaled(dst, dst, scale, b) }
	return elementwise("AddScaled", a, b, update)
}

// elementwise applies update to a copy of a, in pieces short enough not to hold up the scheduler.
func elementwise(name string, a, b *Tensor[float32], update func(dst, b simd.Mat)) (*Tensor[float32], error) {
	// The lengths tell a zero value from a tensor of rank 0, which has one element.
	alike := a != nil && b != nil && slices.Equal(a.shape, b.shape) && a.len() == b.len()
	if !alike {
		return nil, fmt.Errorf("tensor: %s got %s and %s, want equal shapes", name, describe(a), describe(b))
	}
	const piece = 1 << 16
	dst := Convert[float32](a)
	other := b.Contiguous().data
	for i := 0; i < len(other); i += piece {
		end := min(i+piece, len(other))
		update(simd.RowOf(dst.data[i:end]), simd.RowOf(other[i:end]))
	}
	return dst, nil
}

// describe returns what an error says about an operand.
func describe(t *Tensor[float32]) string {
	if t == nil {
		return "nil"
	}
	return fmt.Sprint("shape ", t.shape)
}
