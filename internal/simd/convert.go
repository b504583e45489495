package simd

import (
	"math"

	"github.com/x448/float16"
)

// A Format is a way to store the elements of a [View].
type Format int

// The storage formats.
const (
	Float32 Format = iota
	BFloat16
	Float16
)

// size returns the bytes that an element takes.
func (f Format) size() int {
	if f == Float32 {
		return 4
	}
	return 2
}

// Widen returns the value of bits in the 16-bit format f.
func (f Format) Widen(bits uint16) float32 {
	if f == Float16 {
		return float16.Frombits(bits).Float32()
	}
	return math.Float32frombits(uint32(bits) << 16)
}

// Narrow rounds x to nearest even in the 16-bit format f. NaN stays NaN.
func (f Format) Narrow(x float32) uint16 {
	if f == Float16 {
		return float16.Fromfloat32(x).Bits()
	}
	bits := math.Float32bits(x)
	if math.IsNaN(float64(x)) {
		// Without this bit, a NaN whose payload is all in the lower half would become an infinity.
		const quiet = 0x40
		return uint16(bits>>16) | quiet
	}
	// The lower half carries into the upper if it is above a half, or is a half and the upper is odd.
	return uint16((bits + 0x7fff + bits>>16&1) >> 16)
}

// NegativeZero is the bias that changes nothing: adding +0 would turn -0 into +0.
var NegativeZero = math.Float32frombits(1 << 31)

// Copy sets dst = src.
func (set Set) Copy(dst, src Mat) { set.copy32(dst, src, 1, NegativeZero) }

// Scale sets dst = scale·src. dst may be src.
func (set Set) Scale(dst, src Mat, scale float32) { set.copyAffine(dst, src, scale, NegativeZero) }

// copyAffine sets dst = src·scale + bias, as do the conversions below. It moves one or two columns
// without vectors, whose masks would cost more than the copy.
func (set Set) copyAffine(dst, src Mat, scale, bias float32) {
	if dst.Cols > 2 {
		set.copy32(dst, src, scale, bias)
		return
	}
	for j := range dst.Cols {
		for i := range dst.Rows {
			*dst.at(i, j) = *src.at(i, j)*scale + bias
		}
	}
}

func copy32Go(dst, src Mat, scale, bias float32) {
	for i := range dst.Rows {
		out := dst.Row(i)
		for j, x := range src.Row(i)[:len(out)] {
			out[j] = x*scale + bias
		}
	}
}

func fromBF16Go(dst Mat, src halves, scale, bias float32) {
	mapGo(dst, src, func(x uint16) float32 { return BFloat16.Widen(x)*scale + bias })
}

func fromF16Go(dst Mat, src halves, scale, bias float32) {
	mapGo(dst, src, func(x uint16) float32 { return Float16.Widen(x)*scale + bias })
}

func toBF16Go(dst halves, src Mat, scale, bias float32) {
	mapGo(dst, src, func(x float32) uint16 { return BFloat16.Narrow(x*scale + bias) })
}

func toF16Go(dst halves, src Mat, scale, bias float32) {
	mapGo(dst, src, func(x float32) uint16 { return Float16.Narrow(x*scale + bias) })
}

// mapGo sets each element of dst to f of the same element of src.
func mapGo[To, From any](dst matrix[To], src matrix[From], f func(From) To) {
	for i := range dst.Rows {
		out, in := dst.Row(i), src.Row(i)
		for j := range out {
			out[j] = f(in[j])
		}
	}
}
