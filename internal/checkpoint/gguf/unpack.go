package gguf

import (
	"encoding/binary"
	"math"

	"github.com/linattn/linattn/tensor"
)

// A packet is the part of some [simd.Codes] that has one stored scale. Each function below fills one from the
// bytes of a type, whose layout is that of its struct in ggml-common.h.
type packet struct {
	codes                       []byte
	scale, offset               float32
	scaleFactors, offsetFactors []int8
}

var little = binary.LittleEndian

func half(src []byte) float32 { return tensor.Float16(little.Uint16(src)).Float32() }

// eachByte spreads a byte that it multiplies over a word, so that eight codes are made at once.
const eachByte = 0x0101010101010101

// setLowBits sets the codes to fields of some width. The first run of codes has the lowest field of each
// byte of src, the second run has the next field, and so on.
func setLowBits(codes, src []byte, width int) {
	mask := uint64(1<<width-1) * eachByte
	for i := 0; i < len(src); i += 8 {
		word := little.Uint64(src[i:])
		for at := i; at < len(codes); at += len(src) {
			little.PutUint64(codes[at:], word&mask)
			word >>= uint(width) & 63
		}
	}
}

// addHighBits adds such fields to the codes, each multiplied by a factor.
func addHighBits(codes, src []byte, width int, factor uint64) {
	mask := uint64(1<<width-1) * eachByte
	for i := 0; i < len(src); i += 8 {
		word := little.Uint64(src[i:])
		for at := i; at < len(codes); at += len(src) {
			little.PutUint64(codes[at:], little.Uint64(codes[at:])+word&mask*factor)
			word >>= uint(width) & 63
		}
	}
}

// addFifthBits adds 16 to each code whose bit is set in src.
func addFifthBits(codes, src []byte) {
	for i, flags := range src {
		isolated := uint64(flags) * eachByte & 0x8040201008040201 // Byte n keeps bit n.
		sixteens := (isolated + 0x7f*eachByte) >> 3 & (16 * eachByte)
		little.PutUint64(codes[8*i:], little.Uint64(codes[8*i:])+sixteens)
	}
}

func unpackQ40(p *packet, src []byte) {
	p.scale = half(src)
	setLowBits(p.codes, src[2:], 4)
}

func unpackQ41(p *packet, src []byte) {
	p.scale, p.offset = half(src), half(src[2:])
	setLowBits(p.codes, src[4:], 4)
}

func unpackQ50(p *packet, src []byte) {
	p.scale = half(src)
	setLowBits(p.codes, src[6:], 4)
	addFifthBits(p.codes, src[2:6])
}

func unpackQ51(p *packet, src []byte) {
	p.scale, p.offset = half(src), half(src[2:])
	setLowBits(p.codes, src[8:], 4)
	addFifthBits(p.codes, src[4:8])
}

func unpackQ80(p *packet, src []byte) {
	p.scale = half(src)
	for i := 0; i < len(p.codes); i += 8 {
		little.PutUint64(p.codes[i:], little.Uint64(src[2+i:])^(128*eachByte))
	}
}

func unpackMXFP4(p *packet, src []byte) {
	p.scale = float32(math.Ldexp(1, int(src[0])-128)) // This is half the stored scale, as the levels are doubled.
	setLowBits(p.codes, src[1:], 4)
}

// setLowBitsByRuns is setLowBits for each run of so many bytes of src in turn.
func setLowBitsByRuns(codes, src []byte, width, runBytes int) {
	runCodes := runBytes * 8 / width
	for run := range len(src) / runBytes {
		setLowBits(codes[run*runCodes:][:runCodes], src[run*runBytes:][:runBytes], width)
	}
}

func unpackQ2K(p *packet, src []byte) {
	p.scale, p.offset = half(src[80:]), -half(src[82:])
	for group, both := range src[:16] {
		p.scaleFactors[group], p.offsetFactors[group] = int8(both&15), int8(both>>4)
	}
	setLowBitsByRuns(p.codes, src[16:80], 2, 32)
}

func unpackQ3K(p *packet, src []byte) {
	p.scale = half(src[108:])
	lows, highs := src[96:104], src[104:108]
	for group := range p.scaleFactors {
		low := lows[group%8] >> (group / 8 * 4) & 15
		high := highs[group%4] >> (group / 4 * 2) & 3
		p.scaleFactors[group] = int8(low|high<<4) - 32
	}
	setLowBitsByRuns(p.codes, src[32:96], 2, 32)
	addHighBits(p.codes, src[:32], 1, 4)
}

// setSixBitFactors reads the 16 bytes that both Q4_K and Q5_K start with.
func (p *packet) setSixBitFactors(src []byte) {
	p.scale, p.offset = half(src), -half(src[2:])
	for group := range 4 {
		scale, offset, later := src[4+group], src[8+group], src[12+group]
		p.scaleFactors[group] = int8(scale & 63)
		p.offsetFactors[group] = int8(offset & 63)
		p.scaleFactors[4+group] = int8(later&15 | scale>>6<<4)
		p.offsetFactors[4+group] = int8(later>>4 | offset>>6<<4)
	}
}

func unpackQ4K(p *packet, src []byte) {
	p.setSixBitFactors(src)
	setLowBitsByRuns(p.codes, src[16:], 4, 32)
}

func unpackQ5K(p *packet, src []byte) {
	p.setSixBitFactors(src)
	setLowBitsByRuns(p.codes, src[48:], 4, 32)
	addHighBits(p.codes, src[16:48], 1, 16)
}

func unpackQ6K(p *packet, src []byte) {
	p.scale = half(src[208:])
	for group, factor := range src[192:208] {
		p.scaleFactors[group] = int8(factor)
	}
	setLowBitsByRuns(p.codes, src[:128], 4, 64)
	addHighBits(p.codes[:128], src[128:160], 2, 16)
	addHighBits(p.codes[128:], src[160:192], 2, 16)
}

func unpackIQ4XS(p *packet, src []byte) {
	p.scale = half(src)
	highs, lows := little.Uint16(src[2:]), little.Uint32(src[4:])
	for group := range p.scaleFactors {
		low := int8(lows >> (4 * group) & 15)
		high := int8(highs >> (2 * group) & 3)
		p.scaleFactors[group] = (low | high<<4) - 32
	}
	setLowBitsByRuns(p.codes, src[8:], 4, 16)
}
