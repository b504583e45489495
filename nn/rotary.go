package nn

import (
	"cmp"
	"fmt"
	"math"

	"github.com/linattn/linattn/internal/neural"
	"github.com/linattn/linattn/internal/operand"
	"github.com/linattn/linattn/internal/simd"
	"github.com/linattn/linattn/tensor"
)

// A Rotary is a rotary position embedding, in the layout of transformers' rotate_half. It turns
// the first R channels of each head, and leaves the rest. Channels i and i + R/2 are a pair,
// which turns by the angle position·base^(-2i/R).
//
// Angles are found in float64, so the result is as accurate at position 1,000,000 as at 1. Code
// that finds them in float32 drifts from it by up to about 1e-7 radians for each position.
type Rotary struct{ piece *neural.Rotary }

// NewRotary returns the embedding for heads of some width, of which so many channels are rotated.
// That number must be even. The base is what configs call rope_theta.
func NewRotary(width, rotated int, base float64) (*Rotary, error) {
	if fits := 2 <= rotated && rotated <= width && rotated%2 == 0; !fits {
		return nil, fmt.Errorf("nn: %w: %d channels are rotated, want an even number from 2 to the head's %d",
			operand.ErrShape, rotated, width)
	}
	if legal := 1 <= base && base <= math.MaxFloat64; !legal {
		return nil, fmt.Errorf("nn: %w: base is %v, want a finite number from 1 up", operand.ErrOption, base)
	}
	return &Rotary{neural.NewRotary(simd.Fastest(), width, neural.PlainRotary(rotated, base))}, nil
}

// Forward sets dst from x. Both are [T,H·width], for any number of heads, and dst may be x.
// There is a position for each token, so packed sequences and single steps need nothing more.
func (r *Rotary) Forward(dst, x *tensor.Tensor[float32], positions []int, workers int) error {
	var args operand.List
	out, in := args.InPlace("dst", dst), args.Input("x", x)
	if err := cmp.Or(r.check(out, in, positions), operand.CheckWorkers(workers), args.Apart()); err != nil {
		return operand.InPackage("nn", err)
	}
	r.piece.Forward(out.Last(0), in.Last(0), positions, workers)
	return nil
}

// Backward sets dx, the gradient of Forward's input, from dy, that of its result. dx may be dy.
func (r *Rotary) Backward(dx, dy *tensor.Tensor[float32], positions []int, workers int) error {
	var args operand.List
	out, in := args.InPlace("dx", dx), args.Input("dy", dy)
	if err := cmp.Or(r.check(out, in, positions), operand.CheckWorkers(workers), args.Apart()); err != nil {
		return operand.InPackage("nn", err)
	}
	r.piece.Backward(out.Last(0), in.Last(0), positions, workers)
	return nil
}

func (r *Rotary) check(out, in *operand.Operand, positions []int) error {
	switch {
	case r == nil || r.piece == nil:
		return operand.NotMade("Rotary")
	case in.Rank() != 2 || in.Dim(1)%r.piece.Width() != 0:
		return in.Mismatch(fmt.Sprintf("[T H·%d]", r.piece.Width()))
	case len(positions) != in.Dim(0):
		return fmt.Errorf("%w: there are %d positions, want one for each of the %d tokens",
			operand.ErrShape, len(positions), in.Dim(0))
	}
	return out.Require("[T H·width]", in.Dim(0), in.Dim(1))
}
