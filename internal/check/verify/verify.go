// Package verify holds a whole call's results against the oracle's, by name.
package verify

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/linattn/linattn/gla"
	"github.com/linattn/linattn/internal/check/oracle"
	"github.com/linattn/linattn/internal/check/rules"
	"github.com/linattn/linattn/internal/rule"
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
	DA         = "da"
	DB         = "db"
	DBeta      = "dbeta"
	DG         = "dg"
	DGamma     = "dg_gamma"
	DState     = "dinitial_state"
)

// Names lists the results of every rule: the two outputs, then the gradient at each input.
var Names = func() []string {
	names := []string{O, FinalState}
	for id := range rule.Inputs {
		for _, r := range rules.All {
			name := "d" + r.DumpName(id)
			if r.Has(id) && !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
	}
	return names
}()

// IsGradient reports whether a result comes from the backward pass.
func IsGradient(name string) bool { return name != O && name != FinalState }

// IsState reports whether an argument or a result has the shape [N,H,K,V].
func IsState(name string) bool {
	operand := strings.TrimPrefix(name, "d")
	return operand == rule.InitialStates.DumpName || operand == rule.FinalStates.DumpName
}

// Tolerance returns the error that the operators promise not to pass in a float32 result.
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
func (e Expected) AddForward(m *oracle.Meter, in oracle.Args) error {
	out, err := m.Forward(in)
	e[O], e[FinalState] = out.O, out.State
	return err
}

// AddBackward adds the gradients.
func (e Expected) AddBackward(m *oracle.Meter, in oracle.Args, grad oracle.Results) error {
	if in.G == nil && in.V != nil && in.V.Rank() == 4 && in.V.Dim(3) > 0 {
		in.G = tensor.New[float64](in.V.Shape()[:3]...)
	}
	d, err := m.Backward(in, grad)
	for id, t := range rule.Each(&d) {
		if *t != nil {
			e["d"+in.Rule.DumpName(id)] = *t
		}
	}
	return err
}

// Expect runs the oracle forward and backward on the arguments of a call.
func Expect[E gla.Element](in rule.Args[E, float32], grad rule.Results[E, float32]) (Expected, error) {
	e, wide, meter := Expected{}, oracle.Widen(in), new(oracle.Meter)
	if err := e.AddForward(meter, wide); err != nil {
		return nil, err
	}
	return e, e.AddBackward(meter, wide, oracle.Results{O: tensor.Convert[float64](grad.O), State: tensor.Convert[float64](grad.State)})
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

// Results has the results of an operator by name, exactly, as float32. It has no nil entries.
type Results map[string]*tensor.Tensor[float32]

// Collect names the results of a call.
func Collect[E gla.Element](out rule.Results[E, float32], d rule.Args[E, float32]) Results {
	results := Results{O: tensor.Convert[float32](out.O), FinalState: out.State}
	wide := rule.Map(d, tensor.Convert[float32, E], tensor.Convert[float32, float32])
	for id, t := range rule.Each(&wide) {
		if *t != nil {
			results["d"+d.Rule.DumpName(id)] = *t
		}
	}
	maps.DeleteFunc(results, func(_ string, t *tensor.Tensor[float32]) bool { return t == nil })
	return results
}
