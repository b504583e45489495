package suite

import (
	"reflect"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/linattn/linattn/delta"
	"github.com/linattn/linattn/deltaformer"
	"github.com/linattn/linattn/dplr"
	"github.com/linattn/linattn/gla"
	"github.com/linattn/linattn/gsa"
	"github.com/linattn/linattn/internal/check/rules"
	"github.com/linattn/linattn/internal/rule"
	"github.com/linattn/linattn/oja"
	"github.com/linattn/linattn/pool"
	"github.com/linattn/linattn/softmax"
)

// The other tests call rule.Forward and its relatives. Those here show that each public function
// does just that, with every one of its fields.

// An api is the public functions of one rule, for float32.
type api struct {
	dir                                                 string
	forward, forwardInto, backward, backwardInto, serve any
}

// publicFunctions has an api for each rule, by the rule's name.
var publicFunctions = map[string]api{
	"gla": {
		dir:          "gla",
		forward:      gla.Forward[float32],
		forwardInto:  gla.ForwardInto[float32],
		backward:     gla.Backward[float32],
		backwardInto: gla.BackwardInto[float32],
		serve:        gla.Serve[float32],
	},
	"delta": {
		dir:          "delta",
		forward:      delta.Forward[float32],
		forwardInto:  delta.ForwardInto[float32],
		backward:     delta.Backward[float32],
		backwardInto: delta.BackwardInto[float32],
		serve:        delta.Serve[float32],
	},
	"dplr": {
		dir:          "dplr",
		forward:      dplr.Forward[float32],
		forwardInto:  dplr.ForwardInto[float32],
		backward:     dplr.Backward[float32],
		backwardInto: dplr.BackwardInto[float32],
		serve:        dplr.Serve[float32],
	},
	"oja": {
		dir:          "oja",
		forward:      oja.Forward[float32],
		forwardInto:  oja.ForwardInto[float32],
		backward:     oja.Backward[float32],
		backwardInto: oja.BackwardInto[float32],
		serve:        oja.Serve[float32],
	},
	"gsa": {
		dir:          "gsa",
		forward:      gsa.Forward[float32],
		forwardInto:  gsa.ForwardInto[float32],
		backward:     gsa.Backward[float32],
		backwardInto: gsa.BackwardInto[float32],
		serve:        gsa.Serve[float32],
	},
	"abc": {
		dir:          "gsa",
		forward:      gsa.ABCForward[float32],
		forwardInto:  gsa.ABCForwardInto[float32],
		backward:     gsa.ABCBackward[float32],
		backwardInto: gsa.ABCBackwardInto[float32],
		serve:        gsa.ABCServe[float32],
	},
	"softmax": {
		dir:          "softmax",
		forward:      softmax.Forward[float32],
		forwardInto:  softmax.ForwardInto[float32],
		backward:     softmax.Backward[float32],
		backwardInto: softmax.BackwardInto[float32],
	},
	"deltaformer": {
		dir:          "deltaformer",
		forward:      deltaformer.Forward[float32],
		forwardInto:  deltaformer.ForwardInto[float32],
		backward:     deltaformer.Backward[float32],
		backwardInto: deltaformer.BackwardInto[float32],
	},
}

func TestEveryRegisteredRuleIsTested(t *testing.T) {
	require.ElementsMatch(t, rule.Registered(), rules.All)
	for _, op := range rules.All {
		require.Contains(t, publicFunctions, op.Name, "list the rule's public functions in this file")
	}
}

func TestPublicFunctionsAreTheRules(t *testing.T) {
	for name, functions := range publicFunctions {
		t.Run(name, func(t *testing.T) {
			op := rule.Named(name)
			public := publicCaller{api: functions, t: t}
			requireSameCalls(t, op, forward, public.callForward)
			requireSameCalls(t, op, forwardInto, public.callForwardInto)
			requireSameCalls(t, op, backward, public.callBackward)
			requireSameCalls(t, op, backwardInto, public.callBackwardInto)
			if op.Has(rule.State) {
				requireSameCalls(t, op, serve, public.callServe)
			}
		})
	}
}

// requireSameCalls requires the same bits from good arguments, and the same error from bad ones.
func requireSameCalls(t *testing.T, op *rule.Rule, internal, public attempt) {
	want, got := unusualArguments(t, op), unusualArguments(t, op)
	require.NoError(t, internal(want))
	require.NoError(t, public(got))
	require.Equal(t, want.writtenBits(), got.writtenBits())

	for _, r := range slices.Concat(badInputs, badOperands(t, op), badOptions) {
		a := unusualArguments(t, op)
		r.spoil(a)
		require.Equal(t, internal(a), public(a), r.message)
	}
}

// unusualArguments leaves nothing at its default, so that a field which was dropped would change
// the result. Workers never does, but a bad number of them is an error.
func unusualArguments(t *testing.T, op *rule.Rule) *arguments {
	spec := goodSpec(op)
	spec.Offsets = []int{0, 5, 16}
	spec.Norm = true
	c := draw(t, spec)
	c.in.Scale = 0.3
	if op.TakesCache() {
		c.in.Q = c.in.Q.Slice(tokenAxis, 0, 9)
		c.grad.O = c.grad.O.Slice(tokenAxis, 0, 9)
		c.in.KeyOffsets = c.in.Offsets
		c.in.Offsets = []int{0, 2, 9}
	}
	a := &arguments{inputs: c.in, destinations: c.destinations(), grad: c.grad}
	a.out.State = a.State
	a.route = pool.Route{From: []int{1, 0}, To: []int{0, 1}}
	a.opt = rule.Options{ChunkSize: 3, Workers: 1}
	return a
}

// fields has the values for a public struct, by the names of its fields.
type fields map[string]any

// tensorFields names each input that the rule has, or the gradient at it.
func tensorFields(op *rule.Rule, tensors inputs) fields {
	named := fields{}
	for id, x := range rule.Each(&tensors) {
		if op.Has(id) {
			named[op.Operands[id].Name] = *x
		}
	}
	return named
}

func (a *arguments) publicInputs() fields {
	named := tensorFields(a.Rule, a.inputs)
	named["Offsets"] = a.Offsets
	named["Scale"] = a.Scale
	if a.Rule.TakesCache() {
		named["KeyOffsets"] = a.KeyOffsets
	}
	if a.Rule.HasNorm {
		named["NormEpsilon"] = a.NormEpsilon
	}
	return named
}

func (a *arguments) publicOutputs(out outputs) fields {
	named := fields{"O": out.O}
	if a.Rule.Has(rule.FinalState) {
		named["State"] = out.State
	}
	return named
}

func (a *arguments) publicOptions() fields {
	return fields{"ChunkSize": a.opt.ChunkSize, "Workers": a.opt.Workers}
}

// A publicCaller passes arguments to an api by reflection, since each rule has its own structs.
type publicCaller struct {
	api
	t *testing.T
}

func (p publicCaller) callForward(a *arguments) error {
	out, err := p.call(p.forward, a.publicInputs(), a.publicOptions())
	if err == nil {
		a.out = outputs{O: tensorIn(out, "O"), State: tensorIn(out, "State")}
	}
	return err
}

func (p publicCaller) callForwardInto(a *arguments) error {
	_, err := p.call(p.forwardInto, a.publicOutputs(a.out), a.publicInputs(), a.publicOptions())
	return err
}

func (p publicCaller) callBackward(a *arguments) error {
	d, err := p.call(p.backward, a.publicInputs(), a.publicOutputs(a.grad), a.publicOptions())
	for id, gradient := range rule.Each(&a.d) {
		if err == nil && a.Rule.Has(id) {
			*gradient = tensorIn(d, a.Rule.Operands[id].Name)
		}
	}
	return err
}

func (p publicCaller) callBackwardInto(a *arguments) error {
	dst := tensorFields(a.Rule, a.d)
	_, err := p.call(p.backwardInto, dst, a.publicInputs(), a.publicOutputs(a.grad), a.publicOptions())
	return err
}

func (p publicCaller) callServe(a *arguments) error {
	_, err := p.call(p.serve, a.out.O, a.publicInputs(), a.route, a.publicOptions())
	return err
}

// call returns a function's first result, and its last, which is an error.
func (p publicCaller) call(function any, args ...any) (reflect.Value, error) {
	f := reflect.ValueOf(function)
	var values []reflect.Value
	for i, arg := range args {
		if named, ok := arg.(fields); ok {
			values = append(values, p.newStruct(f.Type().In(i), named))
		} else {
			values = append(values, reflect.ValueOf(arg))
		}
	}
	results := f.Call(values)
	err, _ := results[len(results)-1].Interface().(error)
	return results[0], err
}

// newStruct requires that the struct's exported fields are exactly those that are named.
func (p publicCaller) newStruct(structType reflect.Type, named fields) reflect.Value {
	value := reflect.New(structType).Elem()
	set := 0
	for field := range structType.Fields() {
		if field.IsExported() {
			require.Contains(p.t, named, field.Name, "%v has a field that its rule does not", structType)
			value.FieldByIndex(field.Index).Set(reflect.ValueOf(named[field.Name]))
			set++
		}
	}
	require.Len(p.t, named, set, "%v lacks a field", structType)
	return value
}

// tensorIn returns a field of a struct, or nil if there is no such field.
func tensorIn(structValue reflect.Value, name string) *floats {
	if field := structValue.FieldByName(name); field.IsValid() {
		return field.Interface().(*floats)
	}
	return nil
}
