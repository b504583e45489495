// Package ref computes each of linattn's operators in float64, one token at a time,
// as an oracle for faster kernels.
//
// It takes the same arguments as the packages that define the operators, such as gla,
// and checks them the same way, but shares no arithmetic with them. It runs on all
// cores, and its results do not depend on how many there are.
//
// [Widen] converts gla's inputs to float64, for [Forward] and [Backward]. Each of the other
// operators has the same three functions with its name in front: [DeltaForward],
// [DPLRForward], [OjaForward], [GSAForward], [ABCForward], [SoftmaxForward] and
// [DeltaFormerForward], for example. [Compare] measures a result against the oracle's,
// head by head.
package ref

import (
	"github.com/linattn/linattn/gla"
	"github.com/linattn/linattn/internal/check/oracle"
	"github.com/linattn/linattn/internal/check/rules"
	"github.com/linattn/linattn/internal/operand"
	"github.com/linattn/linattn/tensor"
)

// Inputs is [gla.Inputs] in float64.
type Inputs struct {
	Q, K, V         *tensor.Tensor[float64]
	Gamma, G, State *tensor.Tensor[float64]
	Offsets         []int
	Scale           float64
}

// Outputs is [gla.Outputs] in float64.
type Outputs struct {
	O, State *tensor.Tensor[float64]
}

// Gradients is [gla.Gradients] in float64.
type Gradients struct {
	Q, K, V         *tensor.Tensor[float64]
	Gamma, G, State *tensor.Tensor[float64]
}

// Widen returns the inputs with each tensor copied to float64, exactly. For the
// gradients at the outputs use [tensor.Convert].
func Widen[E gla.Element](in gla.Inputs[E]) Inputs {
	return Inputs{
		Q:       tensor.Convert[float64](in.Q),
		K:       tensor.Convert[float64](in.K),
		V:       tensor.Convert[float64](in.V),
		Gamma:   tensor.Convert[float64](in.Gamma),
		G:       tensor.Convert[float64](in.G),
		State:   tensor.Convert[float64](in.State),
		Offsets: in.Offsets,
		Scale:   in.Scale,
	}
}

// Forward returns the output and the final state.
func Forward(in Inputs) (Outputs, error) { return new(Meter).Forward(in) }

// Backward returns the gradient of a loss at each input that is not nil. grad
// holds the loss's gradients at the outputs, where nil means zeros. Each core
// keeps about 2√T states.
func Backward(in Inputs, grad Outputs) (Gradients, error) { return new(Meter).Backward(in, grad) }

// A Meter runs the oracle and lets another goroutine watch its progress, one call
// at a time. The zero value is ready.
type Meter struct{ meter oracle.Meter }

// Fraction returns how much of the latest call is done, from 0 to 1.
func (m *Meter) Fraction() float64 { return m.meter.Fraction() }

// Forward is the function [Forward].
func (m *Meter) Forward(in Inputs) (Outputs, error) { return m.forward(in.args()) }

// Backward is the function [Backward].
func (m *Meter) Backward(in Inputs, grad Outputs) (Gradients, error) {
	d, err := m.backward(in.args(), grad)
	return Gradients{Q: d.Q, K: d.K, V: d.V, Gamma: d.Gamma, G: d.G, State: d.State}, err
}

func (in *Inputs) args() oracle.Args {
	return oracle.Args{
		Rule:    rules.GLA,
		Q:       in.Q,
		K:       in.K,
		V:       in.V,
		Gamma:   in.Gamma,
		G:       in.G,
		State:   in.State,
		Offsets: in.Offsets,
		Scale:   in.Scale,
	}
}

func (m *Meter) forward(in oracle.Args) (Outputs, error) {
	out, err := m.meter.Forward(in)
	return Outputs(out), operand.InPackage("ref", err)
}

func (m *Meter) backward(in oracle.Args, grad Outputs) (oracle.Args, error) {
	d, err := m.meter.Backward(in, oracle.Results(grad))
	return d, operand.InPackage("ref", err)
}
