// Package ref computes gated linear attention in float64, one token at a time,
// as an oracle for faster kernels.
//
// It takes the same arguments as package gla, which defines the operator, and
// checks them the same way, but shares no arithmetic with it. It runs on all
// cores, and its results do not depend on how many there are.
//
// [Widen] converts the inputs, and [Compare] measures a result against the
// oracle's, head by head.
package ref

import (
	"fmt"

	"github.com/linattn/linattn/decay"
	"github.com/linattn/linattn/gla"
	"github.com/linattn/linattn/internal/call"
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
		tensor.Convert[float64](in.Q), tensor.Convert[float64](in.K), tensor.Convert[float64](in.V),
		tensor.Convert[float64](in.Gamma), tensor.Convert[float64](in.G), tensor.Convert[float64](in.State),
		in.Offsets, in.Scale,
	}
}

// Forward returns the output and the final state.
func Forward(in Inputs) (Outputs, error) { return new(Meter).Forward(in) }

// Backward returns the gradient of a loss at each input that is not nil. grad
// holds the loss's gradients at the outputs, where nil means zeros. Each core
// keeps about 2√T states.
func Backward(in Inputs, grad Outputs) (Gradients, error) { return new(Meter).Backward(in, grad) }

// A problem is a checked call.
type problem struct {
	call.Problem
	in    Inputs
	meter *Meter
}

func check(in Inputs, grad Outputs, meter *Meter) (*problem, error) {
	p := &problem{call.Problem{Offsets: in.Offsets, Scale: in.Scale}, in, meter}
	var results call.Results
	call.Bind(&p.In.Q, "Q", in.Q)
	call.Bind(&p.In.K, "K", in.K)
	call.Bind(&p.In.V, "V", in.V)
	call.Bind(&p.In.Gamma, "Gamma", in.Gamma)
	call.Bind(&p.In.G, "G", in.G)
	call.Bind(&p.In.State, "State", in.State)
	call.Bind(&results.O, "grad.O", grad.O)
	call.Bind(&results.State, "grad.State", grad.State)
	if err := p.Check(); err != nil {
		return nil, fmt.Errorf("ref: %w", err)
	}
	if err := p.CheckResults(&results); err != nil {
		return nil, fmt.Errorf("ref: %w", err)
	}
	if err := decay.Validate(in.Gamma); err != nil {
		return nil, fmt.Errorf("ref: Gamma: %w", err)
	}
	if err := decay.Validate(in.G); err != nil {
		return nil, fmt.Errorf("ref: G: %w", err)
	}
	return p, nil
}
