// Package verify holds a whole call's results against the oracle's, by name.
package verify

import (
	"fmt"

	"github.com/linattn/linattn/gla"
	"github.com/linattn/linattn/internal/check/oracle"
	"github.com/linattn/linattn/internal/rule"
	"github.com/linattn/linattn/ref"
	"github.com/linattn/linattn/tensor"
)

// Tolerance returns the error that the operators promise not to pass in a float32 result.
func Tolerance(name string) float64 {
	if name == DGamma {
		return 1e-4
	}
	return 1e-5
}

// Expected has the oracle's results by name.
type Expected map[string]*tensor.Tensor[float64]

// AddForward adds the outputs.
func (e Expected) AddForward(m *oracle.Meter, in oracle.Args) error {
	out, err := m.Forward(in)
	add(e, Name(in.Rule, rule.O), out.O)
	add(e, Name(in.Rule, rule.FinalState), out.State)
	return err
}

// AddBackward adds the gradients. A call that could have had a gate for each token gets the
// gradient at that gate even so, because its elements are the terms that [DGamma] sums.
func (e Expected) AddBackward(m *oracle.Meter, in oracle.Args, grad oracle.Results) error {
	gates := in.Rule.Operands[rule.G]
	lacksTokenGates := in.G == nil && gates != nil && gates.OptionalLastAxis
	hasSoundValues := in.V != nil && in.V.Rank() == 4 && in.V.Dim(3) > 0 // or else the oracle refuses them
	if lacksTokenGates && hasSoundValues {
		in.G = tensor.New[float64](in.V.Shape()[:3]...)
	}
	d, err := m.Backward(in, grad)
	for id, gradient := range rule.Each(&d) {
		add(e, Name(in.Rule, id), *gradient)
	}
	return err
}

// add adds a result unless it is nil.
func add[E tensor.Float](results map[string]*tensor.Tensor[E], name string, result *tensor.Tensor[E]) {
	if result != nil {
		results[name] = result
	}
}

// Expect runs the oracle forward and backward on the arguments of a call.
func Expect[E gla.Element](in rule.Args[E, float32], grad rule.Results[E, float32]) (Expected, error) {
	wide := oracle.Widen(in)
	wideGrad := oracle.Results{O: tensor.Convert[float64](grad.O), State: tensor.Convert[float64](grad.State)}
	e := Expected{}
	if err := e.AddForward(new(oracle.Meter), wide); err != nil {
		return nil, err
	}
	return e, e.AddBackward(new(oracle.Meter), wide, wideGrad)
}

// Compare measures one result, head by head.
func Compare[E tensor.Float](e Expected, name string, got *tensor.Tensor[E]) (d ref.Diff, err error) {
	const headsOfStates, headsOfTokens = 1, 2 // the axes of the heads
	switch {
	case name == DGamma:
		d, err = ref.CompareGamma(got, e[name], e[DG])
	case IsState(name):
		d, err = ref.Compare(got, e[name], headsOfStates)
	default:
		d, err = ref.Compare(got, e[name], headsOfTokens)
	}
	if err != nil {
		return d, fmt.Errorf("%s: %w", name, err)
	}
	return d, nil
}

// Results has the results of an operator by name, exactly, as float32. It has no nil entries.
type Results map[string]*tensor.Tensor[float32]

// Collect copies the outputs and the gradients of a call, under the names that d.Rule gives them.
func Collect[E gla.Element](out rule.Results[E, float32], d rule.Args[E, float32]) Results {
	results := Results{}
	add(results, Name(d.Rule, rule.O), tensor.Convert[float32](out.O))
	add(results, Name(d.Rule, rule.FinalState), tensor.Convert[float32](out.State))
	wide := rule.Map(d, tensor.Convert[float32, E], tensor.Convert[float32, float32])
	for id, gradient := range rule.Each(&wide) {
		add(results, Name(d.Rule, id), *gradient)
	}
	return results
}
