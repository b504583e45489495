// Package judge decides whether the results in a dump are right, and if not,
// where they are wrong and why.
package judge

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/nlpodyssey/safetensors"

	"github.com/linattn/linattn/internal/dump"
	"github.com/linattn/linattn/internal/oracle"
	"github.com/linattn/linattn/internal/verify"
	"github.com/linattn/linattn/ref"
	"github.com/linattn/linattn/tensor"
)

// tolerances leave a sound kernel several times its usual error.
var tolerances = map[safetensors.DType]float64{
	safetensors.F64: 1e-10, safetensors.F32: 5e-5, safetensors.F16: 4e-3, safetensors.BF16: 2e-2,
}

// A Case is a dump and what its author says about it.
type Case struct {
	File      *dump.File
	Problem   *dump.Problem
	Chunk     int     // of the kernel under test, or 0 if unknown
	Tolerance float64 // 0 to suit the element types
}

// A Verdict is the judgement of one result.
type Verdict struct {
	dump.Tensor
	ref.Diff  // Worst is in the file's order of axes
	Tolerance float64
	Map       *Map   // of a wrong result
	Cause     string // of a wrong result, if the evidence fits one

	name string
	want *tensor.Tensor[float64]
}

// Right reports whether every head is within the tolerance.
func (v *Verdict) Right() bool { return v.Max() <= v.Tolerance }

// Judge recomputes the results that the file has. Before each pass it calls watch,
// and afterwards the function that watch returned.
func (c *Case) Judge(watch func(pass string, m *oracle.Meter) (stop func())) ([]*Verdict, error) {
	names := slices.DeleteFunc(slices.Clone(verify.Names), func(name string) bool { return c.File.Tensors[name].Values == nil })
	if err := c.checkUsable(names); err != nil {
		return nil, err
	}
	want := verify.Expected{}
	run := func(pass string, add func(*oracle.Meter) error) error {
		meter := new(oracle.Meter)
		defer watch(pass, meter)()
		return add(meter)
	}
	if !verify.IsGradient(names[0]) {
		if err := run("forward", func(m *oracle.Meter) error { return want.AddForward(m, c.Problem.Inputs) }); err != nil {
			return nil, err
		}
	}
	if slices.ContainsFunc(names, verify.IsGradient) {
		if err := run("backward", func(m *oracle.Meter) error { return want.AddBackward(m, c.Problem.Inputs, c.Problem.Grad) }); err != nil {
			return nil, err
		}
	}

	var verdicts, wrong []*Verdict
	for _, name := range names {
		v, err := c.measure(want, name)
		if err != nil {
			return nil, err
		}
		if verdicts = append(verdicts, v); !v.Right() {
			wrong = append(wrong, v)
		}
	}
	for _, v := range wrong {
		v.Map = newMap(v)
		v.Cause = (&evidence{c, v, wrong, want}).cause()
	}
	return verdicts, nil
}

func (c *Case) checkUsable(results []string) error {
	if len(results) == 0 {
		return fmt.Errorf("nothing to check: the file has none of %q; the names not used are %q", verify.Names, c.File.Unused)
	}
	if slices.ContainsFunc(results, verify.IsGradient) && !c.Problem.HasGrad() {
		return errors.New("the file has gradients, but neither do nor dfinal_state to compute them from")
	}
	for _, name := range dump.Arguments {
		t, ok := c.File.Tensors[name]
		if ok && name != dump.G && name != dump.Gamma && slices.ContainsFunc(t.Values.Raw(), isNonFinite) {
			return fmt.Errorf("the input %s has a NaN or Inf, so no result can be called right", t.Name)
		}
	}
	return nil
}

func (c *Case) measure(want verify.Expected, name string) (v *Verdict, err error) {
	v = &Verdict{Tensor: c.File.Tensors[name], Tolerance: c.tolerance(name), name: name, want: want[name]}
	// The element type tells Compare how small a head it can hold.
	switch v.Type {
	case safetensors.F64:
		v.Diff, err = verify.Compare(want, name, v.Values)
	case safetensors.F16:
		v.Diff, err = verify.Compare(want, name, tensor.Convert[tensor.Float16](v.Values))
	default:
		v.Diff, err = verify.Compare(want, name, tensor.Convert[float32](v.Values))
	}
	index := slices.Clone(v.Worst)
	for i, axis := range c.File.Axes(name, len(index)) {
		v.Worst[i] = index[axis]
	}
	return v, err
}

// tolerance suits the narrowest type among the inputs and one result.
func (c *Case) tolerance(result string) (tolerance float64) {
	if c.Tolerance > 0 {
		return c.Tolerance
	}
	for _, name := range append([]string{result}, dump.Arguments...) {
		if t, ok := c.File.Tensors[name]; ok {
			tolerance = max(tolerance, tolerances[t.Type])
		}
	}
	if result == verify.DGamma {
		return 4 * tolerance // a long sum that cancels
	}
	return tolerance
}

func isNonFinite(x float64) bool { return math.IsNaN(x) || math.IsInf(x, 0) }
