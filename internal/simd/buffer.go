package simd

import (
	"unsafe"

	"github.com/linattn/linattn/internal/simd/abi"
)

// line is the number of float32 values in a cache line.
const line = abi.CacheLine / floatSize

// A Buffer is reusable scratch memory. The zero value is ready.
type Buffer struct{ data []float32 }

// Floats returns n values of unspecified content that start on a cache line.
// It invalidates what b returned before.
func (b *Buffer) Floats(n int) []float32 {
	if len(b.data) < n {
		b.grow(n)
	}
	return b.data[:n]
}

func (b *Buffer) grow(n int) {
	data := make([]float32, n+line)
	bytesToNextLine := -uintptr(unsafe.Pointer(&data[0])) % abi.CacheLine
	b.data = data[bytesToNextLine/floatSize:]
}

// Mat is like Floats for a matrix. Rows are an odd number of cache lines apart,
// so that a column spreads over every set of the cache.
func (b *Buffer) Mat(rows, cols int) Mat {
	// Written with ceilDiv, this is too long for the compiler to inline, and narrow heads slow down.
	stride := ((cols+line-1)/line | 1) * line
	return Mat{p: unsafe.SliceData(b.Floats(rows * stride)), Rows: rows, Cols: cols, Stride: stride}
}

// A LargeBuffer is a [Buffer] that asks for huge pages each time it grows. Weights stream faster
// from those, and the rows of a large matrix miss the TLB less often.
type LargeBuffer struct {
	buffer  Buffer
	advised int // The length that the buffer had when it was last advised.
}

// Floats is like [Buffer.Floats].
func (b *LargeBuffer) Floats(n int) []float32 {
	// Go starts so many values on a page anyway, and room to align them would cost a page more.
	const startsOnPage = 32 << 10 / floatSize
	if n > len(b.buffer.data) && n > startsOnPage {
		b.buffer.data = make([]float32, n)
	}
	defer b.advise()
	return b.buffer.Floats(n)
}

// Mat is like [Buffer.Mat].
func (b *LargeBuffer) Mat(rows, cols int) Mat {
	defer b.advise()
	return b.buffer.Mat(rows, cols)
}

func (b *LargeBuffer) advise() {
	data := b.buffer.data
	if len(data) > b.advised {
		b.advised = len(data)
		AskForHugePages(unsafe.Slice((*byte)(unsafe.Pointer(&data[0])), len(data)*floatSize))
	}
}
