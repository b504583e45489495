package tensor

import (
	"fmt"

	"github.com/linattn/linattn/internal/simd"
)

// Float is the set of element types.
type Float interface {
	Float16 | BFloat16 | float32 | float64
}

// BFloat16 holds the bits of a bfloat16: float32's range, with 8 bits of precision.
// The Go conversion BFloat16(x) takes bits; [NewBFloat16] takes a value.
type BFloat16 uint16

// Float16 holds the bits of an IEEE 754 half: up to 65504, with 11 bits of precision.
// The Go conversion Float16(x) takes bits; [NewFloat16] takes a value.
type Float16 uint16

// NewBFloat16 rounds x to nearest even. NaN stays NaN.
func NewBFloat16(x float32) BFloat16 { return BFloat16(simd.BFloat16.Narrow(x)) }

// NewFloat16 rounds x to nearest even. NaN stays NaN.
func NewFloat16(x float32) Float16 { return Float16(simd.Float16.Narrow(x)) }

// Float32 returns the value of x, exactly.
func (x BFloat16) Float32() float32 { return simd.BFloat16.Widen(uint16(x)) }

// Float32 returns the value of x, exactly.
func (x Float16) Float32() float32 { return simd.Float16.Widen(uint16(x)) }

// String formats the value of x.
func (x BFloat16) String() string { return fmt.Sprint(x.Float32()) }

// String formats the value of x.
func (x Float16) String() string { return fmt.Sprint(x.Float32()) }
