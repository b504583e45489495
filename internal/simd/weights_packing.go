package simd

import (
	"unsafe"

	"github.com/linattn/linattn/internal/simd/abi"
)

// This file puts codes into slabs, which lie as [codeSlabs] describes.

// SetCodes packs the weights of some outputs into the columns of w from first on. They must be in the coding
// that w was made for. Calls for different columns may run at once.
func (w *Weights) SetCodes(first int, src *Codes) {
	s := w.encoding.(interface{ slabs() *codeSlabs }).slabs()
	scratch := packingScratch.Get().(*Scratch)
	defer packingScratch.Put(scratch)
	for done, n := range byPanels(first, src.Outputs) {
		col, part := first+done, src.RowRange(done, n)
		for slab := range w.slabs {
			start, inputs := w.inputsOf(slab)
			dst := s.sections(w.slab(slab, col), inputs)
			s.packScales(dst, col%PanelCols, &part, start, scratch)

			// Four codes move as one float32, whose bits Transpose keeps.
			words := scratch.words.panel(inputs / 4)
			firstWord := (*float32)(unsafe.Pointer(&part.Codes[start]))
			byOutput := Mat{p: firstWord, Rows: n, Cols: inputs / 4, Stride: part.Inputs / 4}
			s.set.Transpose(words.Columns(0, n), byOutput)
			s.packWords(dst.codes.Columns(col%PanelCols, n), wordsAs[uint32](words))
		}
	}
}

func (s *codeSlabs) slabs() *codeSlabs { return s }

// packScales fills a slab's scales and offsets, and their factors, from some column on.
// The slab's first input is start.
func (s *codeSlabs) packScales(dst codeSlab, col int, src *Codes, start int, scratch *Scratch) {
	scales, factors := [][]float32{src.Scales, src.Offsets}, [][]int8{src.ScaleFactors, src.OffsetFactors}
	if !s.HasOffsets {
		scales, factors = scales[:1], factors[:1]
	}
	storedRows, factorRows := dst.stored.Rows/len(scales), dst.factors.Rows/len(scales)
	stored := scratch.scales.panel(dst.stored.Rows).Columns(0, src.Outputs)
	for kind := range scales {
		for output := range src.Outputs {
			first := output*src.Inputs + start
			for i, scale := range scales[kind][first/s.scaledInputs():][:storedRows] {
				*stored.at(kind*storedRows+i, output) = scale
			}
			for i, factor := range factors[kind][first/s.GroupInputs:][:factorRows] {
				*dst.factors.at(kind*factorRows+i, col+output) = factor
			}
		}
	}
	columns := dst.stored.Columns(col, src.Outputs)
	columns.Store(s.set, 0, stored)
}

// packWords fills some columns of a slab's codes from the first columns of a panel of words, each of which has
// four codes. A word is stored as bytes again, so their order within it does not matter.
func (s *codeSlabs) packWords(dst, words matrix[uint32]) {
	rows := s.Bits / 2
	for round := range dst.Rows / rows {
		to := dst.RowRange(round*rows, rows)
		from := words.RowRange(round*abi.RoundWords, abi.RoundWords).Columns(0, dst.Cols)
		switch s.Bits {
		case 4:
			packFourBits(to.Row(0), from.Row(0), from.Row(1))
			packFourBits(to.Row(1), from.Row(2), from.Row(3))
		case 6:
			packSixBits(to, from)
		case 8:
			flipped := uint32(128-s.zero) * eachByte
			for k := range rows {
				packBytes(to.Row(k), from.Row(k), flipped)
			}
		}
	}
}

func packFourBits(dst, low, high []uint32) {
	for col := range dst {
		dst[col] = low[col] | high[col]<<4
	}
}

// packSixBits uses the two spare bits at the top of each byte of a round's three rows. Setting one flips one bit
// of what [fourthWord] gives, so they are set wherever that would otherwise be wrong.
func packSixBits(dst, words matrix[uint32]) {
	const spareBits = 0xc0 * eachByte
	first, second, third := words.Row(0), words.Row(1), words.Row(2)
	for col, fourth := range words.Row(3) {
		wrongBits := fourth ^ fourthWord(first[col], second[col], third[col])
		*dst.at(0, col) = first[col] | (wrongBits<<6)&spareBits
		*dst.at(1, col) = second[col] | (wrongBits<<4)&spareBits
		*dst.at(2, col) = third[col] | (wrongBits<<2)&spareBits
	}
}

// packBytes flips some bits of each word, which makes the codes signed on the sets that need that.
func packBytes(dst, words []uint32, flipped uint32) {
	for col, word := range words {
		dst[col] = word ^ flipped
	}
}
