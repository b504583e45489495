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
	matrices := a != nil && b != nil && a.Rank() == 2 && b.Rank() == 2
	if !matrices || a.shape[1] != b.shape[0] {
		return nil, fmt.Errorf("tensor: MatMul got %s and %s, want shapes [M K] and [K N]",
			describe(a), describe(b))
	}
	rows, depth := a.shape[0], a.shape[1]
	cols := b.shape[1]
	if _, err := size([]int{rows, cols}); err != nil {
		return nil, err
	}
	c := New[float32](rows, cols)
	if min(rows, depth, cols) > 0 {
		addProduct(simd.Fastest(), simd.MatOf(c.data, rows, cols, cols), matrixView(a), matrixView(b))
	}
	return c, nil
}

func matrixView(t *Tensor[float32]) simd.View {
	first := unsafe.Pointer(&t.data[0])
	return simd.ViewOf(first, simd.Float32, t.shape[0], t.shape[1], t.strides[0], t.strides[1])
}

// addProduct adds a·b to c. A few rows would not repay a copy of b, so they read it where it lies,
// in the order of its memory, if either its rows or its columns are contiguous.
func addProduct(set simd.Set, c simd.Mat, a, b simd.View) {
	const fewRows = 4
	transposed := b.Transposed()
	rowsOfB, byRows := b.Mat()
	columnsOfB, byColumns := transposed.Mat()
	switch {
	case c.Rows <= fewRows && byRows:
		addProductByRows(set, c, a, rowsOfB)
	case c.Rows <= fewRows && byColumns:
		addProductByColumns(set, c, a, columnsOfB)
	default:
		addProductByBlocks(set, c, a, b)
	}
}

// streams is how many runs of memory are read at once, which the hardware must prefetch.
const streams = 16

func addProductByRows(set simd.Set, c simd.Mat, a simd.View, b simd.Mat) {
	multiplier := simd.Multiplier{Kernels: set}
	var buffer simd.Buffer
	for k := 0; k < b.Rows; k += streams {
		left := loadBlock(set, &buffer, a, 0, k, c.Rows, streams)
		multiplier.AddMul(c, left, b.RowRange(k, left.Cols))
	}
}

// addProductByColumns takes the dot product of each row of a with each row of bᵀ.
func addProductByColumns(set simd.Set, c simd.Mat, a simd.View, transposed simd.Mat) {
	const longestDot = 1 << 14 // keeps each call of assembly short
	var buffer simd.Buffer
	for k := 0; k < a.Cols; k += longestDot {
		left := loadBlock(set, &buffer, a, 0, k, c.Rows, longestDot)
		for j := 0; j < c.Cols; j += streams {
			cols := min(streams, c.Cols-j)
			right := transposed.RowRange(j, cols).Columns(k, left.Cols)
			for i := range c.Rows {
				sums := c.RowRange(i, 1).Columns(j, cols).Column()
				set.AddDots(sums, left.RowRange(i, 1).Repeat(cols), right)
			}
		}
	}
}

// addProductByBlocks copies a block of each factor at a time. Both blocks stay in the L2 cache,
// and the columns of b's that the kernel is working on stay in L1.
func addProductByBlocks(set simd.Set, c simd.Mat, a, b simd.View) {
	const blockRows, blockDepth, blockCols = 96, 128, 512
	multiplier := simd.Multiplier{Kernels: set}
	var leftBuffer, rightBuffer simd.Buffer
	for j := 0; j < c.Cols; j += blockCols {
		for k := 0; k < b.Rows; k += blockDepth {
			right := loadBlock(set, &rightBuffer, b, k, j, blockDepth, blockCols)
			for i := 0; i < c.Rows; i += blockRows {
				left := loadBlock(set, &leftBuffer, a, i, k, blockRows, blockDepth)
				multiplier.AddMul(c.RowRange(i, left.Rows).Columns(j, right.Cols), left, right)
			}
		}
	}
}

// loadBlock copies up to so many rows and columns of v, from (row, col), into a buffer.
func loadBlock(set simd.Set, buffer *simd.Buffer, v simd.View, row, col, rows, cols int) simd.Mat {
	v = v.Columns(col, min(cols, v.Cols-col))
	block := buffer.Mat(min(rows, v.Rows-row), v.Cols)
	v.Load(set, block, row)
	return block
}
