package nn

import (
	"cmp"
	"fmt"
	"math"

	"github.com/linattn/linattn/internal/neural"
	"github.com/linattn/linattn/internal/operand"
	"github.com/linattn/linattn/internal/simd"
	"github.com/linattn/linattn/internal/work/rowwise"
	"github.com/linattn/linattn/tensor"
)

// A Gate says how an [RMSNorm] multiplies by an activation of a second input, z.
type Gate = neural.Gate

// The gates.
const (
	NoGate        = neural.NoGate
	SiLUBefore    = neural.SiLUBefore    // norm(x·SiLU(z)), as in Mamba-2
	SiLUAfter     = neural.SiLUAfter     // norm(x)·SiLU(z), as in Gated DeltaNet
	SigmoidBefore = neural.SigmoidBefore // norm(x·sigmoid(z))
	SigmoidAfter  = neural.SigmoidAfter  // norm(x)·sigmoid(z), as in KDA and MiniMax
)

// An RMSNorm computes weight·x/√(mean(x²) + ε), with a mean for each group of channels.
type RMSNorm struct{ piece *neural.RMSNorm }

// NewRMSNorm returns a norm of so many channels in equal groups. The weight has an
// element for each channel, or for each channel of one group if all share it.
func NewRMSNorm(
	weight *tensor.Tensor[float32], channels, groups int, epsilon float64, gate Gate,
) (*RMSNorm, error) {
	settings := neural.NormSettings{Channels: channels, Groups: groups, Epsilon: epsilon, Gate: gate}
	if err := checkNorm(settings, weight); err != nil {
		return nil, operand.InPackage("nn", err)
	}
	return &RMSNorm{neural.NewRMSNorm(simd.Fastest(), elements(weight), settings)}, nil
}

func checkNorm(s neural.NormSettings, weight *tensor.Tensor[float32]) error {
	switch {
	case s.Channels < 1 || s.Groups < 1 || s.Channels%s.Groups != 0:
		return fmt.Errorf("%w: %d channels do not make %d equal groups", operand.ErrShape, s.Channels, s.Groups)
	case !(0 <= s.Epsilon && s.Epsilon <= math.MaxFloat64):
		return fmt.Errorf("%w: epsilon is %v, want a finite number from 0 up", operand.ErrOption, s.Epsilon)
	case s.Gate < NoGate || s.Gate > SigmoidAfter:
		return fmt.Errorf("%w: gate is %d, want one of the constants", operand.ErrOption, s.Gate)
	}
	var w operand.Operand
	operand.Bind(&w, "weight", weight)
	return checkNormWeight(s, &w)
}

// checkNormWeight checks the shape of a weight, or of its gradient.
func checkNormWeight(s neural.NormSettings, w *operand.Operand) error {
	if w.HasShape(s.Channels / s.Groups) {
		return nil
	}
	return w.Require("[C], or one group of that", s.Channels)
}

func (n *RMSNorm) made() bool { return n != nil && n.piece != nil }

// Forward sets dst to the norm of x, gated by z. All are [T,C], and dst may be either
// input. z must be nil if there is no gate.
func (n *RMSNorm) Forward(dst, x, z *tensor.Tensor[float32], workers int) error {
	if err := n.checkGate(z); err != nil {
		return operand.InPackage("nn", err)
	}
	if n.piece.Gate == NoGate {
		return operand.InPackage("nn", rowwise.Apply(n.piece, dst, x, n.piece.Channels, workers))
	}
	return operand.InPackage("nn", rowwise.ApplyGated(n.piece, dst, x, z, n.piece.Channels, workers))
}

// Backward takes dy, the gradient of Forward's result, and that call's x and z. It sets dx and dz,
// which may each be one of those three, and adds to dWeight, which has the weight's shape. Any of
// the results may be nil.
func (n *RMSNorm) Backward(dx, dz, dWeight, dy, x, z *tensor.Tensor[float32], workers int) error {
	if err := n.checkGate(z); err != nil {
		return operand.InPackage("nn", err)
	}
	if n.piece.Gate != NoGate && z == nil {
		return operand.InPackage("nn", errNoZ)
	}
	var args operand.List
	views, err := rowwise.BindGradient(&args, gradient{DX: dx, DZ: dz, DY: dy, X: x, Z: z}, n.piece.Channels)
	dW := args.Output("dWeight", dWeight)
	if dW.Present() {
		err = cmp.Or(err, checkNormWeight(n.piece.NormSettings, dW))
	}
	if err := cmp.Or(err, operand.CheckWorkers(workers), args.Apart()); err != nil {
		return operand.InPackage("nn", err)
	}
	n.piece.Backward(views, dW.Row(), workers)
	return nil
}

// SetWeight replaces the weight with another, as [NewRMSNorm] takes it.
func (n *RMSNorm) SetWeight(weight *tensor.Tensor[float32]) error {
	if !n.made() {
		return operand.InPackage("nn", operand.NotMade("RMSNorm"))
	}
	if err := checkNorm(n.piece.NormSettings, weight); err != nil {
		return operand.InPackage("nn", err)
	}
	n.piece.SetWeight(elements(weight))
	return nil
}

// checkGate checks that there is a norm, and that it has a gate if it is given a z.
func (n *RMSNorm) checkGate(z *tensor.Tensor[float32]) error {
	switch {
	case !n.made():
		return operand.NotMade("RMSNorm")
	case n.piece.Gate == NoGate && z != nil:
		return fmt.Errorf("%w: z is not nil, and the norm has no gate", operand.ErrShape)
	}
	return nil
}
