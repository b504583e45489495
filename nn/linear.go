package nn

import (
	"cmp"

	"github.com/linattn/linattn/gla"
	"github.com/linattn/linattn/internal/neural"
	"github.com/linattn/linattn/internal/operand"
	"github.com/linattn/linattn/internal/simd"
	"github.com/linattn/linattn/tensor"
)

// A Precision says how a [Linear] multiplies. Sums are always float32. The narrower precisions are
// faster, and docs/precision.md has their errors. Its String is the constant's name in lower case.
type Precision = neural.Precision

const (
	// Float32 keeps the weights in the type that they came in, and rounds nothing.
	Float32 = neural.Float32

	// BFloat16 may round weights and inputs to bfloat16. It does so on a CPU with a faster
	// instruction for that, and is Float32 on any other.
	BFloat16 = neural.BFloat16

	// Int8 rotates weights and inputs, and rounds both to 8 bits with a scale for each group of inputs.
	// A weight then takes 8.5 bits.
	Int8 = neural.Int8

	// Int4 is like Int8, but rounds the weights to 4 bits in groups of 32. A weight then takes 4.5 bits.
	Int4 = neural.Int4
)

// A Linear computes x·Wᵀ + bias. It keeps W packed for the kernels, and sums in float32.
//
// At every precision, a row of zeros gives the bias, and a NaN or an infinity in a row of x makes
// all of that row's results non-finite and touches no other row.
type Linear struct {
	piece     *neural.Linear
	precision Precision
}

// NewLinear packs a weight of shape [out,in], at the precision [Float32]. The bias is [out], or nil.
func NewLinear[E gla.Element](weight *tensor.Tensor[E], bias *tensor.Tensor[float32]) (*Linear, error) {
	return NewLinearAs(Float32, weight, bias)
}

// NewLinearAs is [NewLinear] at any precision. The bias stays float32. It returns an error that wraps
// gla.ErrOption for an unknown precision, and for [Int8] or [Int4] with a weight that is not finite.
func NewLinearAs[E gla.Element](
	p Precision, weight *tensor.Tensor[E], bias *tensor.Tensor[float32],
) (*Linear, error) {
	var w operand.Operand
	operand.Bind(&w, "weight", weight)
	out, in := w.Dim(0), w.Dim(1)
	err := cmp.Or(
		neural.CheckPrecision(p),
		w.Require("[out in], each at least 1", max(out, 1), max(in, 1)),
		checkBias(bias, out),
	)
	if err != nil {
		return nil, operand.InPackage("nn", err)
	}
	rows := w.Last(0)
	piece := neural.NewLinear(simd.Fastest(), neural.Packing{Precision: p, Format: rows.Format()}, out, in)
	piece.SetRows(0, rows, 0)
	if err := piece.Err(); err != nil {
		return nil, operand.InPackage("nn", err)
	}
	piece.SetBias(elements(bias))
	return &Linear{piece: piece, precision: p}, nil
}

// checkBias checks a bias, which may be nil.
func checkBias(bias *tensor.Tensor[float32], outputs int) error {
	var b operand.Operand
	operand.Bind(&b, "bias", bias)
	return b.Allow("an element for each output", outputs)
}

// elements returns the elements of a vector, or nil for nil.
func elements(vector *tensor.Tensor[float32]) []float32 {
	if vector == nil {
		return nil
	}
	return vector.Contiguous().Data()
}

func (l *Linear) made() bool { return l != nil && l.piece != nil }

// In returns the width of an input.
func (l *Linear) In() int {
	if !l.made() {
		return 0
	}
	return l.piece.In()
}

// Out returns the width of an output.
func (l *Linear) Out() int {
	if !l.made() {
		return 0
	}
	return l.piece.Out()
}

// Forward sets dst, of shape [T,out], from x, of shape [T,in].
func (l *Linear) Forward(dst, x *tensor.Tensor[float32], workers int) error {
	if !l.made() {
		return operand.InPackage("nn", operand.NotMade("Linear"))
	}
	var out, in operand.Operand
	operand.Bind(&out, "dst", dst)
	operand.Bind(&in, "x", x)
	err := cmp.Or(
		in.Require("[T in]", operand.Any, l.In()),
		out.Require("[T out]", in.Dim(0), l.Out()),
		operand.CheckWorkers(workers),
	)
	if err == nil {
		err = out.Apart(&in)
	}
	if err != nil {
		return operand.InPackage("nn", err)
	}
	l.piece.Forward(out.Last(0), in.Last(0), workers)
	return nil
}
