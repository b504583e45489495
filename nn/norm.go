package nn

import (
	"fmt"
	"math"
	"slices"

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
type RMSNorm struct {
	weight  []float32 // for each channel
	group   int       // channels
	epsilon float64
	gate    Gate
}

// NewRMSNorm returns a norm of so many channels in equal groups. The weight has an
// element for each channel, or for each channel of one group if all share it.
func NewRMSNorm(weight *tensor.Tensor[float32], channels, groups int, epsilon float64, gate Gate) (*RMSNorm, error) {
	var w operand.Operand
	operand.Bind(&w, "weight", weight)
	switch {
	case channels < 1 || groups < 1 || channels%groups != 0:
		return nil, named(fmt.Errorf("%w: %d channels do not make %d equal groups", operand.ErrShape, channels, groups))
	case !(0 <= epsilon && epsilon <= math.MaxFloat64):
		return nil, named(fmt.Errorf("%w: epsilon is %v, want a finite number from 0 up", operand.ErrOption, epsilon))
	case gate < NoGate || gate > SigmoidAfter:
		return nil, named(fmt.Errorf("%w: gate is %d, want one of the constants", operand.ErrOption, gate))
	}
	if err := w.Require("[C], or one group of that", channels); err != nil && w.Require("", channels/groups) != nil {
		return nil, named(err)
	}
	return &RMSNorm{slices.Repeat(weight.Contiguous().Data(), channels/w.Dim(0)), channels / groups, epsilon, gate}, nil
}

// Forward sets dst to the norm of x, gated by z. All are [T,C], and dst may be either
// input. z must be nil if there is no gate.
func (n *RMSNorm) Forward(dst, x, z *tensor.Tensor[float32], workers int) error {
	var second rowwise.Second
	if n.gate != NoGate {
		second = rowwise.Second{Name: "z", Tensor: z, Cols: len(n.weight)}
	} else if z != nil {
		return named(fmt.Errorf("%w: z is not nil, and the norm has no gate", operand.ErrShape))
	}
	return named(rowwise.Apply((*normKernel)(n), dst, x, len(n.weight), second, workers))
}

type normKernel RMSNorm

func (n *normKernel) Rows(dst, x, z simd.Mat, scratch *simd.Buffer) {
	spare := scratch.Mat(x.Rows+1, x.Cols)
	gates, inverses := spare.Top(x.Rows), spare.Row(x.Rows)[:x.Cols/n.group]
	switch n.gate {
	case SiLUBefore, SiLUAfter:
		simd.Fastest().SiLU(gates, z)
	case SigmoidBefore, SigmoidAfter:
		simd.Fastest().Sigmoid(gates, z)
	}
	if n.gate == SiLUBefore || n.gate == SigmoidBefore {
		simd.Fastest().Product(dst, x, gates)
		x = dst
	}
	for i := range x.Rows {
		simd.Fastest().InverseNorms(inverses, x.Split(i, n.group), 1/float64(n.group), n.epsilon)
		simd.Fastest().ScaleRows(dst.Split(i, n.group), simd.ColumnOf(inverses), x.Split(i, n.group))
	}
	simd.Fastest().Product(dst, dst, simd.RowOf(n.weight).Repeat(x.Rows))
	if n.gate == SiLUAfter || n.gate == SigmoidAfter {
		simd.Fastest().Product(dst, dst, gates)
	}
}
