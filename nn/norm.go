package nn

import (
	"fmt"
	"math"

	"github.com/linattn/linattn/internal/neural"
	"github.com/linattn/linattn/internal/operand"
	"github.com/linattn/linattn/internal/simd"
	"github.com/linattn/linattn/internal/work/rowwise"
	"github.com/linattn/linattn/tensor"
)

// A Gate says how an [RMSNorm] multiplies by an activation of a second input, z.
type Gate int

// The gates.
const (
	NoGate        Gate = iota
	SiLUBefore         // norm(x·SiLU(z)), as in Mamba-2
	SiLUAfter          // norm(x)·SiLU(z), as in Gated DeltaNet
	SigmoidBefore      // norm(x·sigmoid(z))
	SigmoidAfter       // norm(x)·sigmoid(z), as in KDA and MiniMax
)

// An RMSNorm computes weight·x/√(mean(x²) + ε), with a mean for each group of channels.
type RMSNorm struct{ piece *neural.RMSNorm }

// NewRMSNorm returns a norm of so many channels in equal groups. The weight has an
// element for each channel, or for each channel of one group if all share it.
func NewRMSNorm(
	weight *tensor.Tensor[float32], channels, groups int, epsilon float64, gate Gate,
) (*RMSNorm, error) {
	settings := neural.NormSettings{Channels: channels, Groups: groups, Epsilon: epsilon, Gate: neural.Gate(gate)}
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
	case s.Gate < neural.NoGate || s.Gate > neural.SigmoidAfter:
		return fmt.Errorf("%w: gate is %d, want one of the constants", operand.ErrOption, s.Gate)
	}
	var w operand.Operand
	operand.Bind(&w, "weight", weight)
	if w.HasShape(s.Channels / s.Groups) {
		return nil
	}
	return w.Require("[C], or one group of that", s.Channels)
}

func (n *RMSNorm) made() bool { return n != nil && n.piece != nil }

// Forward sets dst to the norm of x, gated by z. All are [T,C], and dst may be either
// input. z must be nil if there is no gate.
func (n *RMSNorm) Forward(dst, x, z *tensor.Tensor[float32], workers int) error {
	second, err := n.gateInput(z)
	if err == nil {
		err = rowwise.Apply(n.piece, dst, x, n.piece.Channels, second, workers)
	}
	return operand.InPackage("nn", err)
}

// gateInput returns z as the second input of the norm's kernel.
func (n *RMSNorm) gateInput(z *tensor.Tensor[float32]) (rowwise.Second, error) {
	switch {
	case !n.made():
		return rowwise.Second{}, operand.NotMade("RMSNorm")
	case n.piece.Gate != neural.NoGate:
		return rowwise.Second{Name: "z", Tensor: z, Cols: n.piece.Channels}, nil
	case z != nil:
		return rowwise.Second{}, fmt.Errorf("%w: z is not nil, and the norm has no gate", operand.ErrShape)
	}
	return rowwise.Second{}, nil
}
