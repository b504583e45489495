package suite

import (
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/linattn/linattn/internal/check/oracle"
	"github.com/linattn/linattn/internal/check/synth"
	"github.com/linattn/linattn/internal/rule"
	"github.com/linattn/linattn/pool"
	"github.com/linattn/linattn/tensor"
)

// arguments is everything that the functions of a rule take. They write their results to it.
type arguments struct {
	inputs
	destinations
	grad  outputs
	route pool.Route
	opt   rule.Options
}

// goodSpec has the dimensions that the messages in the tests of errors quote.
func goodSpec(op *rule.Rule) synth.Spec {
	return synth.Spec{Rule: op, T: 16, Hq: 2, Hk: 2, H: 4, K: 3, V: 5, M: 7, Gate: synth.GammaKey, State: true}
}

// goodArguments has every input of the rule, and updates the state in place.
func goodArguments(t *testing.T, op *rule.Rule) *arguments {
	c := draw(t, goodSpec(op))
	a := &arguments{inputs: c.in, destinations: c.destinations(), grad: c.grad}
	a.out.State = a.State
	return a
}

// An attempt passes the arguments to one function.
type attempt func(*arguments) error

func forwardInto(a *arguments) error  { return rule.ForwardInto(a.out, a.inputs, a.opt) }
func backwardInto(a *arguments) error { return rule.BackwardInto(a.d, a.inputs, a.grad, a.opt) }
func serve(a *arguments) error        { return rule.Serve(a.out.O, a.inputs, a.route, a.opt) }

func forward(a *arguments) error {
	out, err := rule.Forward(a.inputs, a.opt)
	if err == nil {
		a.out = out
	}
	return err
}

func backward(a *arguments) error {
	d, err := rule.Backward(a.inputs, a.grad, a.opt)
	if err == nil {
		a.d = d
	}
	return err
}

func oracleForward(a *arguments) error {
	_, err := new(oracle.Meter).Forward(oracle.Widen(a.inputs))
	return err
}

func oracleBackward(a *arguments) error {
	_, err := new(oracle.Meter).Backward(oracle.Widen(a.inputs), oracle.Results{})
	return err
}

var (
	operatorCalls = []attempt{forward, forwardInto, backward, backwardInto}
	everyCall     = slices.Concat(operatorCalls, []attempt{oracleForward, oracleBackward})
)

// writtenBits returns the bits of every destination, so that NaNs can be compared too.
func (a *arguments) writtenBits() []uint32 {
	var bits []uint32
	for _, destination := range destinationFields(&a.destinations) {
		for _, value := range (*destination).Raw() {
			bits = append(bits, math.Float32bits(value))
		}
	}
	return bits
}

// A refusal is a way to spoil good arguments, and the error that it must cause.
type refusal struct {
	sentinel error
	message  string // a part of the error's text
	spoil    func(*arguments)
}

// require spoils the arguments, and requires each attempt to fail with nothing written.
func (r refusal) require(t *testing.T, a *arguments, attempts ...attempt) {
	t.Helper()
	r.spoil(a)
	before := a.writtenBits()
	for _, try := range attempts {
		err := try(a)
		require.ErrorIs(t, err, r.sentinel, r.message)
		require.ErrorContains(t, err, r.message)
		require.Equal(t, before, a.writtenBits(), "%s: something was written", r.message)
	}
}

// requireRefused tries each refusal on fresh arguments.
func requireRefused(t *testing.T, op *rule.Rule, refusals []refusal, attempts ...attempt) {
	t.Helper()
	for _, r := range refusals {
		r.require(t, goodArguments(t, op), attempts...)
	}
}

// within returns a tensor over the last elements of x.
func within(x *floats, shape ...int) *floats {
	elements := len(zeros(shape...).Data())
	part, err := tensor.FromSlice(x.Data()[len(x.Data())-elements:], shape...)
	if err != nil {
		panic(err)
	}
	return part
}
