// Package rules calls the public package of whichever rule a set of arguments names,
// so that the command, the benchmarks and the tests are written once for all.
package rules

import (
	"github.com/linattn/linattn/delta"
	"github.com/linattn/linattn/dplr"
	"github.com/linattn/linattn/gla"
	"github.com/linattn/linattn/internal/call"
	"github.com/linattn/linattn/pool"
	"github.com/linattn/linattn/tensor"
)

type (
	// Args has the inputs of any rule, or the gradients at them.
	Args[E gla.Element] = call.Args[E, float32]
	// Outputs is the same for every rule.
	Outputs[E gla.Element] = gla.Outputs[E]
)

// GLA returns the inputs for package gla.
func GLA[E gla.Element](in Args[E]) gla.Inputs[E] {
	return gla.Inputs[E]{Q: in.Q, K: in.K, V: in.V, Gamma: in.Gamma, G: in.G, State: in.State, Offsets: in.Offsets, Scale: in.Scale}
}

// Delta returns the inputs for package delta.
func Delta[E gla.Element](in Args[E]) delta.Inputs[E] {
	return delta.Inputs[E]{
		Q: in.Q, K: in.K, V: in.V, Beta: in.Beta, G: in.G, State: in.State, Offsets: in.Offsets, Scale: in.Scale, NormEpsilon: in.NormEpsilon,
	}
}

// DPLR returns the inputs for package dplr.
func DPLR[E gla.Element](in Args[E]) dplr.Inputs[E] {
	return dplr.Inputs[E]{Q: in.Q, K: in.K, V: in.V, A: in.A, B: in.B, G: in.G, State: in.State, Offsets: in.Offsets, Scale: in.Scale}
}

// Forward calls the rule's function of that name, as do the others below.
func Forward[E gla.Element](in Args[E], opt gla.Options) (Outputs[E], error) {
	switch in.Rule {
	case call.Delta:
		return delta.Forward(Delta(in), opt)
	case call.DPLR:
		return dplr.Forward(DPLR(in), opt)
	}
	return gla.Forward(GLA(in), opt)
}

// ForwardInto overwrites the outputs that are not nil.
func ForwardInto[E gla.Element](dst Outputs[E], in Args[E], opt gla.Options) error {
	switch in.Rule {
	case call.Delta:
		return delta.ForwardInto(dst, Delta(in), opt)
	case call.DPLR:
		return dplr.ForwardInto(dst, DPLR(in), opt)
	}
	return gla.ForwardInto(dst, GLA(in), opt)
}

// Serve runs the forward pass on the pool in.State.
func Serve[E gla.Element](o *tensor.Tensor[E], in Args[E], route pool.Route, opt gla.Options) error {
	switch in.Rule {
	case call.Delta:
		return delta.Serve(o, Delta(in), route, opt)
	case call.DPLR:
		return dplr.Serve(o, DPLR(in), route, opt)
	}
	return gla.Serve(o, GLA(in), route, opt)
}

// Backward returns the gradient at each input that is not nil.
func Backward[E gla.Element](in Args[E], grad Outputs[E], opt gla.Options) (Args[E], error) {
	switch in.Rule {
	case call.Delta:
		d, err := delta.Backward(Delta(in), grad, opt)
		return Args[E]{Q: d.Q, K: d.K, V: d.V, Beta: d.Beta, G: d.G, State: d.State}, err
	case call.DPLR:
		d, err := dplr.Backward(DPLR(in), grad, opt)
		return Args[E]{Q: d.Q, K: d.K, V: d.V, A: d.A, B: d.B, G: d.G, State: d.State}, err
	}
	d, err := gla.Backward(GLA(in), grad, opt)
	return Args[E]{Q: d.Q, K: d.K, V: d.V, Gamma: d.Gamma, G: d.G, State: d.State}, err
}

// BackwardInto overwrites the gradients that are not nil.
func BackwardInto[E gla.Element](d, in Args[E], grad Outputs[E], opt gla.Options) error {
	switch in.Rule {
	case call.Delta:
		return delta.BackwardInto(delta.Gradients[E]{Q: d.Q, K: d.K, V: d.V, Beta: d.Beta, G: d.G, State: d.State}, Delta(in), grad, opt)
	case call.DPLR:
		return dplr.BackwardInto(dplr.Gradients[E]{Q: d.Q, K: d.K, V: d.V, A: d.A, B: d.B, G: d.G, State: d.State}, DPLR(in), grad, opt)
	}
	return gla.BackwardInto(gla.Gradients[E]{Q: d.Q, K: d.K, V: d.V, Gamma: d.Gamma, G: d.G, State: d.State}, GLA(in), grad, opt)
}
