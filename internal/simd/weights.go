package simd

import (
	"sync"
	"unsafe"

	"github.com/linattn/linattn/internal/simd/abi"
)

// Weights is the right factor of a product, packed once for the kernels. It has a row for each
// input and a column for each output. Its memory is one panel of [PanelCols] columns after another,
// and a panel is one block of rows after another, so one row of inputs reads it from end to end.
type Weights struct {
	Rows, Cols int

	encoding encoding
	data     []byte

	blocks      int // How many blocks a panel has. Only the last may be less than whole.
	blockInputs int // How many inputs a whole block covers.
	blockBytes  int // The size of a whole block.
	panelBytes  int
}

// An encoding is one way to store both factors of a product, and to multiply them. It works on
// one block at a time. Encoded inputs are a Mat of 32-bit words, which need not be numbers.
type encoding interface {
	// blockInputs returns how many inputs a whole block covers.
	blockInputs() int
	// words returns how many words of a row so many inputs take, and rowWords the stride of the rows.
	words(inputs int) int
	rowWords() int
	// blockBytes returns the size of a block of weights that covers so many inputs.
	blockBytes(inputs int) int

	// encodeInputs fills dst from src, which has a column for each of the block's inputs.
	encodeInputs(set Set, dst Mat, src View, scratch *Scratch)
	// pack fills a block's columns, from col on, from the rows of src. It reports whether it could.
	pack(set Set, block *byte, col int, src View, scratch *Scratch) bool
	// unpack sets dst to one column of a block that covers as many inputs as dst has elements.
	unpack(set Set, dst []float32, block *byte, col int)
	multiply(set Set, p blockProduct, scratch *Scratch)
}

// A Scratch is the memory that one goroutine works in. The zero value is ready.
type Scratch struct{ loaded, converted, sums Buffer }

// NewWeights returns a matrix that is stored in some format, and multiplied in float32.
// As with the other two kinds, [Weights.SetColumns] must then fill it.
func NewWeights(format Format, rows, cols int) *Weights {
	return newWeights(floatEncoding{format}, rows, cols)
}

// NewBFloat16Weights returns a matrix whose product rounds both factors to bfloat16.
// [Set.FastBFloat16] says whether that pays.
func NewBFloat16Weights(features Features, rows, cols int) *Weights {
	return newWeights(pairEncoding{features}, rows, cols)
}

// NewInt8Weights returns a matrix whose product rounds both factors to 8 bits.
// The features must be among those of the set that it is used with.
func NewInt8Weights(features Features, rows, cols int) *Weights {
	return newWeights(int8Encoding{features}, rows, cols)
}

func newWeights(e encoding, rows, cols int) *Weights {
	w := new(LargeBuffer).encodedWeights(e, rows, cols)
	return &w
}

// encodedWeights returns a matrix in b's memory.
func (b *LargeBuffer) encodedWeights(e encoding, rows, cols int) Weights {
	w := Weights{Rows: rows, Cols: cols, encoding: e, blockInputs: e.blockInputs()}
	w.blocks = ceilDiv(rows, w.blockInputs)
	w.blockBytes = e.blockBytes(w.blockInputs)
	w.panelBytes = rows/w.blockInputs*w.blockBytes + e.blockBytes(rows%w.blockInputs)

	size := ceilDiv(cols, PanelCols) * w.panelBytes
	aligned := b.Floats(size / floatSize)
	w.data = unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(aligned))), size)
	return w
}

// inputsOf returns the first input that a block covers, and how many it does.
func (w *Weights) inputsOf(block int) (first, n int) {
	first = block * w.blockInputs
	return first, min(w.blockInputs, w.Rows-first)
}

// block returns the start of a block of the panel that holds a column.
func (w *Weights) block(block, col int) *byte {
	return &w.data[col/PanelCols*w.panelBytes+block*w.blockBytes]
}

var packingScratch = sync.Pool{New: func() any { return new(Scratch) }}

// SetColumns packs src, which has as many rows as w, into the columns of w from first on. Calls for
// different columns may run at once. It reports whether w can hold every value: int8 weights
// cannot hold a NaN or an infinity.
func (w *Weights) SetColumns(set Set, first int, src View) bool {
	scratch := packingScratch.Get().(*Scratch)
	defer packingScratch.Put(scratch)
	byOutput := src.Transposed()
	for done := 0; done < src.Cols; {
		col := first + done
		n := min(PanelCols-col%PanelCols, src.Cols-done)
		for block := range w.blocks {
			part := byOutput.RowRange(done, n).Columns(w.inputsOf(block))
			packed := w.encoding.pack(set, w.block(block, col), col%PanelCols, part, scratch)
			if !packed {
				return false
			}
		}
		done += n
	}
	return true
}

// Column sets dst, which has an element for each row of w, to a column as it is stored.
// The set must be the one that packed it.
func (w *Weights) Column(set Set, dst []float32, col int) {
	for block := range w.blocks {
		first, n := w.inputsOf(block)
		w.encoding.unpack(set, dst[first:first+n], w.block(block, col), col%PanelCols)
	}
}

// panelOf returns the first rows of a block whose elements are of type E.
func panelOf[E any](block *byte, rows int) matrix[E] {
	return matrix[E]{p: (*E)(unsafe.Pointer(block)), Rows: rows, Cols: PanelCols, Stride: PanelCols}
}

// loadPadded returns a copy of src in float32, with zeros up to a multiple of some columns.
func (s *Scratch) loadPadded(set Set, src View, multiple int) Mat {
	padded := s.loaded.Mat(src.Rows, ceilDiv(src.Cols, multiple)*multiple)
	src.Load(set, padded.Columns(0, src.Cols), 0)
	if padded.Cols > src.Cols {
		set.Fill(padded.Columns(src.Cols, padded.Cols-src.Cols), 0)
	}
	return padded
}

// panelRowBytes is the size of one word for each column of a panel.
const panelRowBytes = PanelCols * floatSize

// blockWords is the depth of a whole block.
const blockWords = abi.BlockWords

func ceilDiv(total, size int) int { return (total + size - 1) / size }
