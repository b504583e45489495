package tensor

import (
	"fmt"
	"unsafe"

	"github.com/linattn/linattn/internal/simd"
)

// MatMul returns the product of a, of shape [M,K], and b, of shape [K,N]. Either
// may be any view, a transposed one included. It runs on the calling goroutine. For
// weights that are used again and again, nn.Linear is faster.
func MatMul(a, b *Tensor[float32]) (*Tensor[float32], error) {
	if a == nil || b == nil || a.Rank() != 2 || b.Rank() != 2 || a.shape[1] != b.shape[0] {
		return nil, fmt.Errorf("tensor: MatMul got %s and %s, want shapes [M K] and [K N]", describe(a), describe(b))
	}
	m, k, n := a.shape[0], a.shape[1], b.shape[1]
	if _, err := size([]int{m, n}); err != nil {
		return nil, err
	}
	c := New[float32](m, n)
	if min(m, k, n) == 0 {
		return c, nil
	}
	if dst, left, right := simd.MatOf(c.data, m, n, n), matrixView(a), matrixView(b); !multiplyInPlace(dst, left, right) {
		multiply(dst, left, right)
	}
	return c, nil
}

func matrixView(t *Tensor[float32]) simd.View {
	return simd.ViewOf(unsafe.Pointer(&t.data[0]), simd.Float32, t.shape[0], t.shape[1], t.strides[0], t.strides[1])
}

// multiply adds a·b to c.
func multiply(c simd.Mat, a, b simd.View) {
	// A column panel of one block of b stays in L1, and both blocks in L2.
	const blockM, blockK, blockN = 96, 128, 512
	var (
		mul              = simd.Multiplier{Kernels: simd.Fastest()}
		bufferA, bufferB simd.Buffer
	)
	for j := 0; j < c.Cols; j += blockN {
		for p := 0; p < b.Rows; p += blockK {
			right := loadBlock(&bufferB, b, p, j, blockK, blockN)
			for i := 0; i < c.Rows; i += blockM {
				left := loadBlock(&bufferA, a, i, p, blockM, blockK)
				mul.AddMul(c.RowRange(i, left.Rows).Columns(j, right.Cols), left, right)
			}
		}
	}
}

// multiplyInPlace is multiply for so few rows that they would not repay a copy of b.
// It goes through b in the order that it lies, and reports whether it could.
func multiplyInPlace(c simd.Mat, a, b simd.View) bool {
	const fewRows, streams, longestDot = 4, 16, 1 << 14
	var buffer simd.Buffer
	bT := b.Transposed()
	if right, ok := b.Mat(); ok && c.Rows <= fewRows {
		mul := simd.Multiplier{Kernels: simd.Fastest()}
		for p := 0; p < b.Rows; p += streams {
			left := loadBlock(&buffer, a, 0, p, c.Rows, streams)
			mul.AddMul(c, left, right.RowRange(p, left.Cols))
		}
		return true
	}
	if right, ok := bT.Mat(); ok && c.Rows <= fewRows {
		for p := 0; p < b.Rows; p += longestDot {
			left := loadBlock(&buffer, a, 0, p, c.Rows, longestDot)
			for j := 0; j < c.Cols; j += streams {
				n := min(streams, c.Cols-j)
				for i := range c.Rows {
					simd.Fastest().AddDots(c.RowRange(i, 1).Columns(j, n).Column(), left.RowRange(i, 1).Repeat(n), right.RowRange(j, n).Columns(p, left.Cols))
				}
			}
		}
		return true
	}
	return false
}

// loadBlock copies up to so many rows and columns of v into a buffer.
func loadBlock(buffer *simd.Buffer, v simd.View, row, col, rows, cols int) simd.Mat {
	v = v.Columns(col, min(cols, v.Cols-col))
	block := buffer.Mat(min(rows, v.Rows-row), v.Cols)
	v.Load(simd.Fastest(), block, row)
	return block
}
