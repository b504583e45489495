package simd

import (
	"unsafe"

	"github.com/linattn/linattn/internal/simd/abi"
)

// A pairEncoding rounds both factors to bfloat16, with two neighbouring inputs in each word.
// Their products are exact in float32, and are summed in it.
type pairEncoding struct{ features Features }

// A pair is one such word.
type pair = [2]uint16

func (pairEncoding) slabInputs() int            { return 2 * slabWords }
func (pairEncoding) words(inputs int) int       { return ceilDiv(inputs, 2) }
func (pairEncoding) rowWords() int              { return slabWords }
func (e pairEncoding) slabBytes(inputs int) int { return e.words(inputs) * panelRowBytes }

func (pairEncoding) encodeInputs(set Set, dst Mat, src View, scratch *Scratch) {
	rounded := ViewOf(unsafe.Pointer(dst.p), BFloat16, dst.Rows, 2*dst.Cols, 2*dst.Stride, 1)
	rounded.Store(set, 0, scratch.loadPadded(set, src, 2))
}

// pack encodes each output's weights as it would a row of inputs, and transposes the words.
func (e pairEncoding) pack(set Set, slab *byte, col int, src View, scratch *Scratch) bool {
	words := scratch.converted.Mat(src.Rows, e.words(src.Cols))
	e.encodeInputs(set, words, src, scratch)
	set.Transpose(panelOf[float32](slab, words.Cols).Columns(col, src.Rows), words)
	return true
}

func (e pairEncoding) unpack(_ Set, dst []float32, slab *byte, col int, _ *Scratch) {
	words := panelOf[pair](slab, e.words(len(dst)))
	for i := range dst {
		dst[i] = BFloat16.Widen(words.at(i/2, col)[i%2])
	}
}

func (e pairEncoding) multiply(set Set, p slabProduct, _ *Scratch) {
	set.mulPairs(e.features, p.dst, p.addend, p.x, p.w, p.ahead, p.pace(abi.RoundWords*panelRowBytes))
}

func mulPairsGo(dst, addend, x Mat, w *byte, _ uintptr, _ int) {
	weights := panelOf[pair](w, x.Cols)
	for i := range dst.Rows {
		var sums [PanelCols]float32
		for k, in := range wordsAs[pair](x).Row(i) {
			for j, weight := range weights.Row(k) {
				// The instruction takes the second product of a pair first.
				sums[j] += BFloat16.Widen(in[1]) * BFloat16.Widen(weight[1])
				sums[j] += BFloat16.Widen(in[0]) * BFloat16.Widen(weight[0])
			}
		}
		for j, sum := range sums {
			*dst.at(i, j) = *addend.at(i, j) + sum
		}
	}
}

// wordsAs returns a matrix of words with elements of another type of the same size.
func wordsAs[E any](m Mat) matrix[E] {
	return matrix[E]{p: (*E)(unsafe.Pointer(m.p)), Rows: m.Rows, Cols: m.Cols, Stride: m.Stride}
}
