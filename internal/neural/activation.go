package neural

import (
	"github.com/linattn/linattn/internal/simd"
	"github.com/linattn/linattn/internal/work/rowwise"
)

// An Activation is a function of each element alone.
type Activation int

// The activations.
const (
	Identity    Activation = iota
	Sigmoid                // 1/(1 + exp(-x))
	SiLU                   // x·sigmoid(x)
	Softplus               // log(1 + exp(x))
	ReLUSquared            // max(x, 0)²
	ReLU                   // max(x, 0)
	LogSigmoid             // log(sigmoid(x))
	ELUPlusOne             // exp(x) up to 0, and x + 1 from there on
	GELU                   // x·Φ(x), where Φ is the normal distribution
	GELUByTanh             // the same, with Φ approximated through tanh
	PowLU                  // SiLU up to 0, and x^(3/(√x + 1))·sigmoid(x) from there on
	Tanh                   // 2·sigmoid(2x) - 1

	activationCount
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
	case ReLUSquared:
		set.Rectify(dst, x)
		set.Product(dst, dst, dst)
	case ReLU:
		set.Rectify(dst, x)
	case LogSigmoid:
		set.Scale(dst, x, -1)
		set.Softplus(dst, dst)
		set.Scale(dst, dst, -1)
	default:
		a.applyFormula(dst, x)
	}
}

// slope sets dst to the activation's derivative at x. dst may be x.
func (a Activation) slope(set simd.Set, dst, x simd.Mat) {
	switch a {
	case Identity:
		set.Fill(dst, 1)
	case Sigmoid:
		set.SigmoidSlope(dst, x)
	case SiLU:
		set.SiLUSlope(dst, x)
	case Softplus:
		set.Sigmoid(dst, x)
	case ReLUSquared:
		set.Rectify(dst, x)
		set.Add(dst, dst, dst)
	case LogSigmoid:
		set.Scale(dst, x, -1)
		set.Sigmoid(dst, dst)
	default:
		a.slopeByFormula(dst, x)
	}
}

// A Function is a kernel for package rowwise that has no weights, with its backward pass.
type Function interface {
	rowwise.Kernel
	rowwise.Differentiable
}

// On returns the function activation(x) on an instruction set.
func (a Activation) On(set simd.Set) Function { return (*activationKernel)(&onSets[set][a]) }

// GateOn returns the function x·activation(z) on an instruction set. With SiLU it is SwiGLU, and
// with Identity it is the product of its inputs.
func (a Activation) GateOn(set simd.Set) Function { return (*gateKernel)(&onSets[set][a]) }

type activationOnSet struct {
	set        simd.Set
	activation Activation
}

// onSets has every pair ready, since making one for a call would allocate.
var onSets = func() map[simd.Set][]activationOnSet {
	pairs := make(map[simd.Set][]activationOnSet)
	for _, set := range simd.Available() {
		for a := range activationCount {
			pairs[set] = append(pairs[set], activationOnSet{set: set, activation: a})
		}
	}
	return pairs
}()

type activationKernel activationOnSet

func (k *activationKernel) Rows(dst, x, _ simd.Mat, _ *simd.Buffer) {
	// Assembly cannot be preempted, so a very long row takes several calls.
	const longest = 1 << 16
	for col := 0; col < x.Cols; col += longest {
		cols := min(longest, x.Cols-col)
		k.activation.apply(k.set, dst.Columns(col, cols), x.Columns(col, cols))
	}
}

func (k *activationKernel) BackwardRows(g rowwise.Gradient[simd.Mat], _ simd.Mat, scratch *simd.Buffer) {
	slopes := scratch.Mat(g.X.Rows, g.X.Cols)
	k.activation.slope(k.set, slopes, g.X)
	k.set.Product(g.DX, g.DY, slopes)
}

type gateKernel activationOnSet

func (k *gateKernel) Rows(dst, x, z simd.Mat, scratch *simd.Buffer) {
	gates := scratch.Mat(x.Rows, x.Cols)
	k.activation.apply(k.set, gates, z)
	k.set.Product(dst, x, gates)
}

func (k *gateKernel) BackwardRows(g rowwise.Gradient[simd.Mat], _ simd.Mat, scratch *simd.Buffer) {
	spare := spareLike(g.X, 3, scratch)
	gates, slopes, dGates := spare.next(), spare.next(), spare.next()
	k.activation.apply(k.set, gates, g.Z)
	k.activation.slope(k.set, slopes, g.Z)
	k.set.Product(dGates, g.DY, g.X)

	k.set.Product(g.DX, g.DY, gates)
	k.set.Product(g.DZ, dGates, slopes)
}
