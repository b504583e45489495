package nn

import (
	"cmp"

	"github.com/linattn/linattn/gla"
	"github.com/linattn/linattn/internal/neural"
	"github.com/linattn/linattn/internal/operand"
	"github.com/linattn/linattn/internal/simd"
	"github.com/linattn/linattn/tensor"
)

// A Linear computes x·Wᵀ + bias. It keeps W in the type that it came in, packed for
// the kernels, and sums in float32.
type Linear struct{ piece *neural.Linear }

// NewLinear packs a weight of shape [out,in]. The bias is [out], or nil.
func NewLinear[E gla.Element](weight *tensor.Tensor[E], bias *tensor.Tensor[float32]) (*Linear, error) {
	var w operand.Operand
	operand.Bind(&w, "weight", weight)
	out, in := w.Dim(0), w.Dim(1)
	err := cmp.Or(w.Require("[out in], each at least 1", max(out, 1), max(in, 1)), checkBias(bias, out))
	if err != nil {
		return nil, operand.InPackage("nn", err)
	}
	rows := w.Last(0)
	piece := neural.NewLinear(simd.Fastest(), rows.Format(), out, in)
	piece.SetRows(0, rows)
	piece.SetBias(elements(bias))
	return &Linear{piece}, nil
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
