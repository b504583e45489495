package neural

import (
	"github.com/linattn/linattn/internal/simd"
	"github.com/linattn/linattn/internal/work/rowwise"
)

// An Activation is a function of each element alone.
type Activation int

// The activations.
const (
	Identity Activation = iota
	Sigmoid             // 1/(1 + exp(-x))
	SiLU                // x·sigmoid(x)
	Softplus            // log(1 + exp(x))
)

// apply sets dst to the activation of x. dst may be x.
func (a Activation) apply(set simd.Set, dst, x simd.Mat) {
	switch a {
	case Identity:
		if dst != x {
			set.Copy(dst, x)
		}
	case Sigmoid:
		set.Sigmoid(dst, x)
	case SiLU:
		set.SiLU(dst, x)
	case Softplus:
		set.Softplus(dst, x)
	}
}

// On returns the kernel that computes the activation of x on an instruction set.
func (a Activation) On(set simd.Set) rowwise.Kernel { return &activationKernels[set][a] }

type activationKernel struct {
	set        simd.Set
	activation Activation
}

// activationKernels has every kernel ready, since making one for a call would allocate.
var activationKernels = func() map[simd.Set][]activationKernel {
	kernels := make(map[simd.Set][]activationKernel)
	for _, set := range simd.Available() {
		for _, a := range []Activation{Identity, Sigmoid, SiLU, Softplus} {
			kernels[set] = append(kernels[set], activationKernel{set: set, activation: a})
		}
	}
	return kernels
}()

// longestRow is the most columns for one call of assembly, which cannot be preempted.
const longestRow = 1 << 16

func (k *activationKernel) Rows(dst, x, _ simd.Mat, _ *simd.Buffer) {
	for col := 0; col < x.Cols; col += longestRow {
		cols := min(longestRow, x.Cols-col)
		k.activation.apply(k.set, dst.Columns(col, cols), x.Columns(col, cols))
	}
}
