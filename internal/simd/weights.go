package simd

import (
	"iter"
	"sync"
	"unsafe"

	"github.com/linattn/linattn/internal/simd/abi"
)

// Weights is the right factor of a product, packed once for the kernels. It has a row for each
// input and a column for each output. Its memory is one panel of [PanelCols] columns after another,
// and a panel is one slab of rows after another, so one row of inputs reads it from end to end.
type Weights struct {
	Rows, Cols int

	encoding encoding
	rotation *rotation // or nil
	depth    int       // Rows, and any padding that the rotation needs.
	data     []byte

	slabs      int // How many slabs a panel has. Only the last may be less than whole.
	slabInputs int // How many inputs a whole slab covers.
	slabBytes  int // The size of a whole slab.
	panelBytes int
}

// An encoding is one way to store both factors of a product, and to multiply them. It works on
// one slab at a time. Encoded inputs are a Mat of 32-bit words, which need not be numbers.
type encoding interface {
	// slabInputs returns how many inputs a whole slab covers.
	slabInputs() int
	// words returns how many words of a row so many inputs take, and rowWords the stride of the rows.
	words(inputs int) int
	rowWords() int
	// slabBytes returns the size of a slab of weights that covers so many inputs.
	slabBytes(inputs int) int

	// encodeInputs fills dst from src, which has a column for each of the slab's inputs.
	encodeInputs(set Set, dst Mat, src View, scratch *Scratch)
	// unpack sets dst to one column of a slab that covers as many inputs as dst has elements.
	unpack(set Set, dst []float32, slab *byte, col int, scratch *Scratch)
	// outputs returns all the columns of a slab that covers so many inputs, as rows.
	outputs(set Set, slab *byte, inputs int, scratch *Scratch) View
	multiply(set Set, p slabProduct, scratch *Scratch)
}

// A packer is an encoding that takes weights in floating point.
type packer interface {
	// pack fills a slab's columns, from col on, from the rows of src. It reports whether it could.
	pack(set Set, slab *byte, col int, src View, scratch *Scratch) bool
}

// A Scratch is the memory that one goroutine works in. The zero value is ready.
type Scratch struct {
	loaded, converted, sums Buffer
	scales, totals          Buffer
	bounds, words           Buffer
}

// NewWeights returns a matrix that is stored in some format, and multiplied in float32.
// As with the next two kinds, [Weights.SetColumns] must then fill it.
func NewWeights(format Format, rows, cols int) *Weights {
	return newWeights(floatEncoding{format}, rows, cols)
}

// NewBFloat16Weights returns a matrix whose product rounds both factors to bfloat16.
// [Set.FastBFloat16] says whether that pays.
func NewBFloat16Weights(features Features, rows, cols int) *Weights {
	return newWeights(pairEncoding{features}, rows, cols)
}

// NewRoundedWeights returns a matrix that is rotated and then rounded to 4, 6 or 8 bits. Its product rounds the
// inputs to 8. The balance has a positive factor for each input, which moves that much of its size to its weights,
// or is nil. The features must be among those of the set.
func NewRoundedWeights(set Set, features Features, bits, rows, cols int, balance []float32) *Weights {
	r := newRotation(rows, balance)
	w := newWeights(newRoundingEncoding(set, features, bits), len(r.inputFactors), cols)
	w.rotation, w.Rows = r, rows
	return w
}

// NewCodedWeights returns a matrix that keeps quantised weights as they are, and is multiplied in float32.
// [Weights.SetCodes] must then fill it.
func NewCodedWeights(set Set, coding Coding, rows, cols int) *Weights {
	return newWeights(&widenedEncoding{newCodeSlabs(set, coding, slabWords)}, rows, cols)
}

// NewIntegerWeights is [NewCodedWeights] for a product that rounds its inputs to 8 bits.
func NewIntegerWeights(set Set, features Features, coding Coding, rows, cols int) *Weights {
	e := newIntegerEncoding(set, features, coding)
	return newWeights(&e, rows, cols)
}

func newWeights(e encoding, rows, cols int) *Weights {
	w := new(LargeBuffer).encodedWeights(e, rows, cols)
	return &w
}

// encodedWeights returns a matrix in b's memory.
func (b *LargeBuffer) encodedWeights(e encoding, rows, cols int) Weights {
	w := Weights{Rows: rows, Cols: cols, depth: rows, encoding: e, slabInputs: e.slabInputs()}
	w.slabs = ceilDiv(rows, w.slabInputs)
	w.slabBytes = e.slabBytes(w.slabInputs)
	w.panelBytes = rows/w.slabInputs*w.slabBytes + e.slabBytes(rows%w.slabInputs)

	size := ceilDiv(cols, PanelCols) * w.panelBytes
	aligned := b.Floats(size / floatSize)
	w.data = unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(aligned))), size)
	return w
}

// inputsOf returns the first input that a slab covers, and how many it does.
func (w *Weights) inputsOf(slab int) (first, n int) {
	first = slab * w.slabInputs
	return first, min(w.slabInputs, w.depth-first)
}

// slab returns the start of a slab of the panel that holds a column.
func (w *Weights) slab(slab, col int) *byte {
	return &w.data[col/PanelCols*w.panelBytes+slab*w.slabBytes]
}

var packingScratch = sync.Pool{New: func() any { return new(Scratch) }}

// SetColumns packs src, which has as many rows as w, into the columns of w from first on. Calls for
// different columns may run at once. It reports whether w can hold every value: rounded weights
// cannot hold a NaN or an infinity.
func (w *Weights) SetColumns(set Set, first int, src View) bool {
	scratch := packingScratch.Get().(*Scratch)
	defer packingScratch.Put(scratch)
	byOutput := src.Transposed()
	for done, n := range byPanels(first, src.Cols) {
		col := first + done
		for slab := range w.slabs {
			start, inputs := w.inputsOf(slab)
			part := byOutput.RowRange(done, n)
			if w.rotation != nil {
				part = scratch.rotated(set, part, start, w.rotation.weightFactors[start:][:inputs])
			} else {
				part = part.Columns(start, inputs)
			}
			packed := w.encoding.(packer).pack(set, w.slab(slab, col), col%PanelCols, part, scratch)
			if !packed {
				return false
			}
		}
	}
	return true
}

// byPanels cuts some columns, from column first on, where a panel ends. For each part it yields how many
// columns came before it, and how many it has.
func byPanels(first, cols int) iter.Seq2[int, int] {
	return func(yield func(done, n int) bool) {
		for done := 0; done < cols; {
			n := min(PanelCols-(first+done)%PanelCols, cols-done)
			if !yield(done, n) {
				return
			}
			done += n
		}
	}
}

// Column sets dst, which has an element for each row of w, to a column as it is stored.
// The set must be the one that packed it.
func (w *Weights) Column(set Set, dst []float32, col int) {
	scratch := packingScratch.Get().(*Scratch)
	defer packingScratch.Put(scratch)
	for slab := range w.slabs {
		first, n := w.inputsOf(slab)
		weights := scratch.sums.Floats(n)
		w.encoding.unpack(set, weights, w.slab(slab, col), col%PanelCols, scratch)
		if w.rotation != nil {
			w.rotation.undo(set, RowOf(weights), first)
		}
		copy(dst[first:], weights)
	}
}

// panelOf returns the first rows of a slab whose elements are of type E.
func panelOf[E any](slab *byte, rows int) matrix[E] {
	return matrix[E]{p: (*E)(unsafe.Pointer(slab)), Rows: rows, Cols: PanelCols, Stride: PanelCols}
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

// readable returns src as a float32 matrix: in place if it is one, and otherwise as a copy.
func (s *Scratch) readable(set Set, src View) Mat {
	if m, inPlace := src.Readable(0, src.Rows); inPlace {
		return m
	}
	return s.loadPadded(set, src, 1)
}

// panelRowBytes is the size of one word for each column of a panel.
const panelRowBytes = PanelCols * floatSize

// slabWords is the depth of a whole slab.
const slabWords = abi.SlabWords

func ceilDiv(total, size int) int { return (total + size - 1) / size }
