// Package verify holds a whole call's results against the oracle's, by name.
package verify

import (
	"fmt"

	"github.com/linattn/linattn/gla"
	"github.com/linattn/linattn/ref"
	"github.com/linattn/linattn/tensor"
)

// The names of the results, as flash-linear-attention spells them.
const (
	O          = "o"
	FinalState = "final_state"
	DQ         = "dq"
	DK         = "dk"
	DV         = "dv"
	DG         = "dg"
	DGamma     = "dg_gamma"
	DState     = "dinitial_state"
)

// Names lists the results: the two outputs, then the gradients.
var Names = []string{O, FinalState, DQ, DK, DV, DG, DGamma, DState}

// IsGradient reports whether a result comes from the backward pass.
func IsGradient(name string) bool { return name != O && name != FinalState }

// IsState reports whether a result has the shape [N,H,K,V].
func IsState(name string) bool { return name == FinalState || name == DState }

// Tolerance returns the error that package gla promises not to pass in a float32 result.
func Tolerance(name string) float64 {
	if name == DGamma {
		return 1e-4
	}
	return 1e-5
}

// Expected has the oracle's results by name. Once it has gradients it has DG,
// even without a G, since those are the terms of DGamma.
type Expected map[string]*tensor.Tensor[float64]

// AddForward adds the outputs.
func (e Expected) AddForward(m *ref.Meter, in ref.Inputs) error {
	out, err := m.Forward(in)
	e[O], e[FinalState] = out.O, out.State
	return err
}

// AddBackward adds the gradients.
func (e Expected) AddBackward(m *ref.Meter, in ref.Inputs, grad ref.Outputs) error {
	if in.G == nil && in.V != nil && in.V.Rank() == 4 && in.V.Dim(3) > 0 {
		in.G = tensor.New[float64](in.V.Shape()[:3]...)
	}
	d, err := m.Backward(in, grad)
	e[DQ], e[DK], e[DV], e[DG], e[DGamma], e[DState] = d.Q, d.K, d.V, d.G, d.Gamma, d.State
	return err
}

// Expect runs the oracle forward and backward on the arguments of a gla call.
func Expect[E gla.Element](in gla.Inputs[E], grad gla.Outputs[E]) (Expected, error) {
	e, wide, meter := Expected{}, ref.Widen(in), new(ref.Meter)
	if err := e.AddForward(meter, wide); err != nil {
		return nil, err
	}
	return e, e.AddBackward(meter, wide, ref.Outputs{O: tensor.Convert[float64](grad.O), State: tensor.Convert[float64](grad.State)})
}

// Compare measures one result.
func Compare[E tensor.Float](e Expected, name string, got *tensor.Tensor[E]) (d ref.Diff, err error) {
	switch {
	case name == DGamma:
		d, err = ref.CompareGamma(got, e[name], e[DG])
	case IsState(name):
		d, err = ref.Compare(got, e[name], 1)
	default:
		d, err = ref.Compare(got, e[name], 2)
	}
	if err != nil {
		return d, fmt.Errorf("%s: %w", name, err)
	}
	return d, nil
}

// Results has the results of package gla by name, exactly, as float32. It has no nil entries.
type Results map[string]*tensor.Tensor[float32]

// Collect names the results of a call.
func Collect[E gla.Element](out gla.Outputs[E], d gla.Gradients[E]) Results {
	wide, results := tensor.Convert[float32, E], Results{}
	for i, t := range []*tensor.Tensor[float32]{wide(out.O), out.State, wide(d.Q), wide(d.K), wide(d.V), d.G, d.Gamma, d.State} {
		if t != nil {
			results[Names[i]] = t
		}
	}
	return results
}
