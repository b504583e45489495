package simd

import (
	"encoding/binary"
	"unsafe"

	"github.com/linattn/linattn/internal/simd/abi"
)

// A codeSlabs is how weights in a [Coding] lie in a slab, whether or not their inputs are rounded.
//
// A slab starts with a row of stored scales for each group or nest, and then as many of offsets. In a nested
// coding their factors follow, with a row of bytes for each group. The codes come last, in rounds of 16 inputs.
//
// Once it is decoded, a round has four words for each column, each with the bytes of four neighbouring inputs.
// Codes of 8 bits are those words. Codes of 4 bits have two words in each of two rows. Codes of 6 bits have a word
// in the low bits of each of three rows, and [fourthWord] makes the last from those rows.
type codeSlabs struct {
	Coding
	set Set

	// A step has too little to do for each slab to divide these out again.
	whole      slabShape
	nestGroups int // how many groups of a slab share a nested scale

	// The kernels multiply bytes, each of which is a level plus zero.
	zero  int32
	table codeTable
}

// A codeTable has the constants that the kernels decode with, at the positions that package abi gives.
type codeTable [abi.CodeTableBytes]byte

// hasUnsignedBytes reports whether a set multiplies unsigned weights by signed inputs, as x86 does.
func (set Set) hasUnsignedBytes() bool { return set == AVX2 || set == AVX512 }

// wideZero returns the byte that stands for 0 where levels take all of a byte.
func (set Set) wideZero() int32 {
	if set.hasUnsignedBytes() {
		return 128
	}
	return 0
}

func newCodeSlabs(set Set, coding Coding, inputs int) codeSlabs {
	if coding.IsNested && coding.Format != Float16 {
		panic("simd: nested scales must be in float16")
	}
	s := codeSlabs{Coding: coding, set: set, zero: set.wideZero()}
	s.whole = coding.slabShape(inputs)
	s.nestGroups = min(NestInputs, inputs) / coding.GroupInputs
	if lowest, highest := coding.levelRange(); highest-lowest < 128 {
		s.zero = int32(-lowest)
	}
	for i := range abi.FourBitsMask {
		s.table[abi.LevelBytes+i] = byte(int32(coding.Levels[i%16]) + s.zero)
		s.table[abi.FourBitsMask+i] = 0x0f
		s.table[abi.SixBitsMask+i] = 0x3f
	}
	return s
}

// A slabShape is the extent of a slab, and the rows of each section, with scales and offsets counted together.
type slabShape struct {
	inputs, groups         int
	stored, factors, codes int
	bytes, roundBytes      int
}

func (c *Coding) slabShape(inputs int) slabShape {
	kinds := 1
	if c.HasOffsets {
		kinds = 2
	}
	s := slabShape{inputs: inputs, groups: inputs / c.GroupInputs}
	s.stored = kinds * ceilDiv(inputs, c.scaledInputs())
	if c.IsNested {
		s.factors = kinds * s.groups
	}
	rounds := inputs / abi.RoundInputs
	s.codes = rounds * c.Bits / 2
	s.bytes = (s.stored*c.Format.size()+s.factors)*PanelCols + s.codes*panelRowBytes
	s.roundBytes = s.bytes / max(rounds, 1)
	return s
}

func (s *codeSlabs) slabInputs() int          { return s.whole.inputs }
func (s *codeSlabs) slabBytes(inputs int) int { return s.slabShape(inputs).bytes }

// A codeSlab is the sections of one slab.
type codeSlab struct {
	groups  int
	stored  View
	factors matrix[int8]
	codes   matrix[uint32]
}

func (s *codeSlabs) sections(slab *byte, inputs int) codeSlab {
	shape := &s.whole
	if inputs < shape.inputs {
		shape = new(s.slabShape(inputs))
	}
	factors := unsafe.Add(unsafe.Pointer(slab), shape.stored*PanelCols*s.Format.size())
	codes := unsafe.Add(factors, shape.factors*PanelCols)
	return codeSlab{
		groups:  shape.groups,
		stored:  ViewOf(unsafe.Pointer(slab), s.Format, shape.stored, PanelCols, PanelCols, 1),
		factors: panelOf[int8]((*byte)(factors), shape.factors),
		codes:   panelOf[uint32]((*byte)(codes), shape.codes),
	}
}

// eachByte times a byte is a word with four copies of that byte.
const eachByte = 0x01010101

// fourthWord returns the last word of a round of 6-bit codes, given its three rows. Masking each row's top bits
// would take two more instructions, so the other bits mix in, and packing makes up for them.
func fourthWord(first, second, third uint32) uint32 {
	return (first>>6 ^ second>>4 ^ third>>2) & (0x3f * eachByte)
}

// scales returns a row of scales for each group of a slab, and then one of offsets for each if there are any.
func (s *codeSlabs) scales(slab *codeSlab, scratch *Scratch) Mat {
	if s.IsNested {
		scales := scratch.scales.panel(slab.factors.Rows)
		nestScales := panelOf[uint16]((*byte)(slab.stored.p), slab.stored.Rows)
		s.set.scaleFactors(scales, slab.factors.p, nestScales, s.nestGroups)
		return scales
	}
	scales, inPlace := slab.stored.Mat()
	if !inPlace {
		scales = scratch.scales.panel(slab.stored.Rows)
		slab.stored.Load(s.set, scales, 0)
	}
	return scales
}

func noOffsets() Mat { return RowOf(zeroPanelRow[:]).Repeat(1) }

// panel returns room for so many rows of a panel.
func (b *Buffer) panel(rows int) Mat {
	return MatOf(b.Floats(rows*PanelCols), rows, PanelCols, PanelCols)
}

// bytes returns the words of a slab's decoded codes.
func (s *codeSlabs) bytes(slab *codeSlab, scratch *Scratch) *uint32 {
	if s.Bits == 8 {
		return slab.codes.p
	}
	dst := scratch.loaded.panel(slab.codes.Rows * 8 / s.Bits)
	if s.Bits == 4 {
		s.set.expand4(dst, slab.codes.p, &s.table)
	} else {
		s.set.expand6(dst, slab.codes.p, &s.table)
	}
	return wordsAs[uint32](dst).p
}

// widen returns a slab's weights in float32.
func (s *codeSlabs) widen(data *byte, inputs int, scratch *Scratch) Mat {
	slab := s.sections(data, inputs)
	scales, offsets := s.scales(&slab, scratch), noOffsets()
	if s.HasOffsets {
		offsets = scales.RowRange(slab.groups, slab.groups)
	}
	wide := scratch.converted.panel(inputs)
	s.set.widenBytes(wide, s.bytes(&slab, scratch), scales.Top(slab.groups), offsets, s.GroupInputs, s.zero)
	return wide
}

func (s *codeSlabs) unpack(set Set, dst []float32, slab *byte, col int, scratch *Scratch) {
	wide := s.widen(slab, len(dst), scratch)
	for i := range dst {
		dst[i] = *wide.at(i, col)
	}
}

// A widenedEncoding multiplies unrounded inputs by quantised weights, which it widens one slab at a time.
type widenedEncoding struct{ codeSlabs }

func (*widenedEncoding) words(inputs int) int { return inputs }
func (*widenedEncoding) rowWords() int        { return slabWords }

func (*widenedEncoding) encodeInputs(set Set, dst Mat, src View, _ *Scratch) { src.Load(set, dst, 0) }

func (e *widenedEncoding) multiply(set Set, p slabProduct, scratch *Scratch) {
	wide := (*byte)(unsafe.Pointer(e.widen(p.w, p.x.Cols, scratch).p))
	set.mulFloat32(p.dst, p.addend, p.x, wide, p.ahead, p.pace(e.whole.bytes*abi.RoundWords/slabWords))
}

// decodedWord returns a column's word k of the codes at w, which have 4 or 6 bits.
func decodedWord(bits int, w *uint32, k, col int, table *codeTable) (word [4]byte) {
	round := panelOf[uint32]((*byte)(unsafe.Pointer(w)), 0).RowRange(k/abi.RoundWords*bits/2, bits/2)
	row := func(i int) uint32 { return *round.at(i, col) }
	k %= abi.RoundWords
	switch {
	case bits == 4:
		binary.NativeEndian.PutUint32(word[:], row(k/2)>>(4*(k%2)))
		for i, code := range word {
			word[i] = table[abi.LevelBytes+code&0x0f]
		}
	case k < 3:
		binary.NativeEndian.PutUint32(word[:], row(k)&(0x3f*eachByte))
	default:
		binary.NativeEndian.PutUint32(word[:], fourthWord(row(0), row(1), row(2)))
	}
	return word
}

func expand4Go(dst Mat, w *uint32, table *codeTable) { expandGo(4, dst, w, table) }
func expand6Go(dst Mat, w *uint32, table *codeTable) { expandGo(6, dst, w, table) }

func expandGo(bits int, dst Mat, w *uint32, table *codeTable) {
	for k := range dst.Rows {
		for col := range PanelCols {
			*wordsAs[[4]byte](dst).at(k, col) = decodedWord(bits, w, k, col, table)
		}
	}
}

func widenBytesGo(dst Mat, w *uint32, scales, offsets Mat, groupRows int, zero int32) {
	words := panelOf[[4]int8]((*byte)(unsafe.Pointer(w)), dst.Rows/4)
	for i := range dst.Rows {
		scale, offset := scales.Row(i/groupRows), offsets.Row(i/groupRows)
		for col, word := range words.Row(i / 4) {
			*dst.at(i, col) = scale[col]*float32(int32(word[i%4])-zero) + offset[col]
		}
	}
}

func scaleFactorsGo(dst Mat, factors *int8, scales halves, nestRows int) {
	bytes := panelOf[int8]((*byte)(unsafe.Pointer(factors)), dst.Rows)
	for i := range dst.Rows {
		for col, scale := range scales.Row(i / nestRows) {
			*dst.at(i, col) = Float16.Widen(scale) * float32(*bytes.at(i, col))
		}
	}
}
