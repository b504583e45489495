package gguf

import (
	"fmt"
	"strings"

	"github.com/linattn/linattn/internal/simd"
)

// A Type is a way to store a tensor's weights. They come in packets of a fixed size, which llama.cpp calls blocks.
type Type struct {
	Name   string
	Coding simd.Coding // zero unless it is quantised

	weights, bytes int // of a packet, or 0 if the type is not supported
	unpack         func(dst *packet, src []byte)

	// substitute is what to download in place of a type that is not supported.
	substitute string
}

var f32 = &Type{Name: "F32", weights: 1, bytes: 4}

// types has each type by its number in a file.
var types = map[uint32]*Type{
	0:  f32,
	1:  {Name: "F16", weights: 1, bytes: 2},
	30: {Name: "BF16", weights: 1, bytes: 2},

	2:  {Name: "Q4_0", weights: 32, bytes: 18, unpack: unpackQ40, Coding: flat(fourBitsSigned)},
	3:  {Name: "Q4_1", weights: 32, bytes: 20, unpack: unpackQ41, Coding: withOffsets(flat(fourBits))},
	6:  {Name: "Q5_0", weights: 32, bytes: 22, unpack: unpackQ50, Coding: flat(fiveBitsSigned)},
	7:  {Name: "Q5_1", weights: 32, bytes: 24, unpack: unpackQ51, Coding: withOffsets(flat(fiveBits))},
	8:  {Name: "Q8_0", weights: 32, bytes: 34, unpack: unpackQ80, Coding: flat(simd.Coding{Bits: 8})},
	20: {Name: "IQ4_NL", weights: 32, bytes: 18, unpack: unpackQ40, Coding: flat(nonlinearLevels)},
	39: {Name: "MXFP4", weights: 32, bytes: 17, unpack: unpackMXFP4, Coding: fourBitFloats},

	10: {Name: "Q2_K", weights: 256, bytes: 84, unpack: unpackQ2K, Coding: withOffsets(nested(twoBits, 16))},
	11: {Name: "Q3_K", weights: 256, bytes: 110, unpack: unpackQ3K, Coding: nested(threeBitsSigned, 16)},
	12: {Name: "Q4_K", weights: 256, bytes: 144, unpack: unpackQ4K, Coding: withOffsets(nested(fourBits, 32))},
	13: {Name: "Q5_K", weights: 256, bytes: 176, unpack: unpackQ5K, Coding: withOffsets(nested(fiveBits, 32))},
	14: {Name: "Q6_K", weights: 256, bytes: 210, unpack: unpackQ6K, Coding: nested(sixBitsSigned, 16)},
	23: {Name: "IQ4_XS", weights: 256, bytes: 136, unpack: unpackIQ4XS, Coding: nested(nonlinearLevels, 32)},

	9:  {Name: "Q8_1", substitute: "Q8_0"},
	15: {Name: "Q8_K", substitute: "Q8_0"},
	16: {Name: "IQ2_XXS", substitute: "Q2_K"},
	17: {Name: "IQ2_XS", substitute: "Q2_K"},
	18: {Name: "IQ3_XXS", substitute: "Q3_K_M"},
	19: {Name: "IQ1_S", substitute: "Q2_K"},
	21: {Name: "IQ3_S", substitute: "Q3_K_M"},
	22: {Name: "IQ2_S", substitute: "Q2_K"},
	24: {Name: "I8", substitute: "Q8_0"},
	25: {Name: "I16", substitute: "Q8_0"},
	26: {Name: "I32", substitute: "Q8_0"},
	27: {Name: "I64", substitute: "Q8_0"},
	28: {Name: "F64", substitute: "Q8_0"},
	29: {Name: "IQ1_M", substitute: "Q2_K"},
	34: {Name: "TQ1_0", substitute: "Q2_K"},
	35: {Name: "TQ2_0", substitute: "Q2_K"},
	40: {Name: "NVFP4", substitute: "Q4_K_M"},
	41: {Name: "Q1_0", substitute: "Q2_K"},
	42: {Name: "Q2_0", substitute: "Q2_K"},
	43: {Name: "F8_E4M3", substitute: "Q8_0"},
}

// These codings have only their levels. flat or nested adds the groups and the scales.
var (
	twoBits         = consecutiveLevels(0, 4)
	threeBitsSigned = consecutiveLevels(-4, 8)
	fourBits        = consecutiveLevels(0, 16)
	fourBitsSigned  = consecutiveLevels(-8, 16)
	fiveBits        = consecutiveLevels(0, 32)
	fiveBitsSigned  = consecutiveLevels(-16, 32)
	sixBitsSigned   = consecutiveLevels(-32, 64)
	nonlinearLevels = simd.Coding{
		Bits:   4,
		Levels: [16]int8{-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113},
	}
)

// The levels of MXFP4 are twice the values of its floats, so that they are whole.
var fourBitFloats = simd.Coding{
	Bits:        4,
	Levels:      [16]int8{0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12},
	GroupInputs: 32,
	Format:      simd.BFloat16,
}

// consecutiveLevels returns the coding of so many whole numbers in a row.
func consecutiveLevels(lowest, count int) simd.Coding {
	if count > 16 {
		return simd.Coding{Bits: 6, Lowest: lowest, Highest: lowest + count - 1}
	}
	c := simd.Coding{Bits: 4}
	for code := range count {
		c.Levels[code] = int8(lowest + code)
	}
	return c
}

// flat gives each group of 32 weights a scale of its own.
func flat(c simd.Coding) simd.Coding {
	c.GroupInputs = 32
	c.Format = simd.Float16
	return c
}

// nested gives each 256 weights a scale, and each of their groups a whole number that multiplies it.
func nested(c simd.Coding, groupInputs int) simd.Coding {
	c.GroupInputs = groupInputs
	c.Format = simd.Float16
	c.IsNested = true
	return c
}

func withOffsets(c simd.Coding) simd.Coding {
	c.HasOffsets = true
	return c
}

func typeNumbered(number uint32) *Type {
	if t := types[number]; t != nil {
		return t
	}
	return &Type{Name: fmt.Sprint("number ", number), substitute: "Q4_K_M"}
}

// TypeNamed returns the type of some name, or nil if there is none.
func TypeNamed(name string) *Type {
	for _, t := range types {
		if strings.EqualFold(t.Name, name) {
			return t
		}
	}
	return nil
}

func (t *Type) isSupported() bool { return t.weights > 0 }

// Check returns an error, which reads well after a tensor's name, unless the type is supported.
func (t *Type) Check() error {
	if t.isSupported() {
		return nil
	}
	return fmt.Errorf("has the type %s, which is not supported; download the model as %s in its place",
		t.Name, t.substitute)
}

// IsQuantised reports whether the type is supported, and is no kind of float. It is false for nil.
func (t *Type) IsQuantised() bool { return t != nil && t.unpack != nil }

// Bytes returns the size of so many weights, which must fill whole packets.
func (t *Type) Bytes(weights int64) int64 { return weights / int64(max(t.weights, 1)) * int64(t.bytes) }

// Unpack sets dst to the rows in src, which have so many columns. The type must be quantised.
func (t *Type) Unpack(dst *simd.Codes, src []byte, cols int) {
	packets := len(src) / t.bytes
	dst.Resize(t.Coding, packets*t.weights/cols, cols)
	groups := t.weights / t.Coding.GroupInputs
	var p packet
	for i := range packets {
		p.codes = dst.Codes[i*t.weights:][:t.weights]
		p.scaleFactors = dst.ScaleFactors[i*groups:][:groups]
		p.offsetFactors = dst.OffsetFactors[i*groups:][:groups]
		t.unpack(&p, src[i*t.bytes:][:t.bytes])
		dst.Scales[i], dst.Offsets[i] = p.scale, p.offset
	}
}
