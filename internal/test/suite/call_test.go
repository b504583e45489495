package suite

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/linattn/linattn/gla"
	"github.com/linattn/linattn/internal/check/oracle"
	"github.com/linattn/linattn/internal/check/synth"
	"github.com/linattn/linattn/internal/check/verify"
	"github.com/linattn/linattn/internal/rule"
	"github.com/linattn/linattn/internal/test/testkit"
	"github.com/linattn/linattn/pool"
	"github.com/linattn/linattn/tensor"
)

// A callOf has the arguments of a forward and a backward pass, with the tokens' vectors stored
// as E. Its methods fail the test if they meet an error.
type callOf[E gla.Element] struct {
	t    *testing.T
	in   rule.Args[E, float32]
	grad rule.Results[E, float32] // the gradients at the outputs
	opt  rule.Options
}

type call = callOf[float32]

// draw returns a call with seeded random arguments.
func draw(t *testing.T, spec synth.Spec) call {
	in, grad := spec.Make()
	return call{t: t, in: in, grad: grad}
}

// storedAs returns a call with the tokens' vectors converted to another type.
func storedAs[To, From gla.Element](c callOf[From]) callOf[To] {
	in, grad := synth.As[To](c.in, c.grad)
	return callOf[To]{t: c.t, in: in, grad: grad, opt: c.opt}
}

// String describes the call in a failure's message.
func (c callOf[E]) String() string {
	var text strings.Builder
	wide := oracle.Widen(c.in)
	for id, input := range rule.Each(&wide) {
		if *input != nil {
			fmt.Fprintf(&text, "%s %v, ", c.in.Rule.DumpName(id), (*input).Shape())
		}
	}
	fmt.Fprintf(&text, "options %+v", c.opt)
	return text.String()
}

func (c callOf[E]) length() int { return c.in.V.Dim(tokenAxis) }

func (c callOf[E]) withChunk(tokens int) callOf[E] {
	c.opt.ChunkSize = tokens
	return c
}

func (c callOf[E]) withWorkers(workers int) callOf[E] {
	c.opt.Workers = workers
	return c
}

// onEachSet returns the call once for each instruction set under test, with the fastest first.
func (c callOf[E]) onEachSet() []callOf[E] {
	var calls []callOf[E]
	for _, set := range testkit.Sets() {
		c.opt.Kernels = set
		calls = append(calls, c)
	}
	return calls
}

// onSlowerSets leaves out the fastest set, which a call runs on by default.
func (c callOf[E]) onSlowerSets() []callOf[E] { return c.onEachSet()[1:] }

// tokens returns the call for the tokens from start up to end, as one sequence. It keeps the states.
func (c callOf[E]) tokens(start, end int) callOf[E] { return c.slice(tokenAxis, start, end) }

// slice cuts every argument that has a row for each token, and drops the offsets.
func (c callOf[E]) slice(axis, start, end int) callOf[E] {
	for id := range rule.Vectors {
		*c.in.Vector(id) = cut(*c.in.Vector(id), axis, start, end)
	}
	c.in.Beta = cut(c.in.Beta, axis, start, end)
	c.in.G = cut(c.in.G, axis, start, end)
	c.grad.O = cut(c.grad.O, axis, start, end)
	c.in.Offsets = nil
	return c
}

// destinationsOf has room for the results of a forward and a backward pass.
type destinationsOf[E gla.Element] struct {
	out rule.Results[E, float32]
	d   rule.Args[E, float32]
}

type destinations = destinationsOf[float32]

// destinationFields returns the fields of dst that hold a tensor.
func destinationFields(dst *destinations) []**floats {
	return append(inputFields(&dst.d), outputFields(&dst.out)...)
}

// poisonedOutputs returns NaNs in the shape of each output.
func (c callOf[E]) poisonedOutputs() rule.Results[E, float32] {
	var p rule.Problem
	rule.BindInputs(&p, &c.in)
	require.NoError(c.t, p.Check())
	out := rule.NewResults[E, float32](&p)
	fill(out.O, nan)
	fill(out.State, nan)
	return out
}

// destinations returns NaNs in the shape of every result.
func (c callOf[E]) destinations() destinationsOf[E] {
	return destinationsOf[E]{out: c.poisonedOutputs(), d: rule.Map(c.in, poisonedLike, poisonedLike)}
}

func (c callOf[E]) forward() rule.Results[E, float32] {
	out, err := rule.Forward(c.in, c.opt)
	require.NoError(c.t, err)
	return out
}

// run returns the results of the forward and the backward pass.
func (c callOf[E]) run() verify.Results { return c.runInto(c.destinations()) }

func (c callOf[E]) runInto(dst destinationsOf[E]) verify.Results {
	require.NoError(c.t, rule.ForwardInto(dst.out, c.in, c.opt))
	require.NoError(c.t, rule.BackwardInto(dst.d, c.in, c.grad, c.opt))
	dst.d.Rule = c.in.Rule
	return verify.Collect(dst.out, dst.d)
}

// decode runs the first tokens in one call and then the others one at a time, with the state
// updated in place.
func (c callOf[E]) decode(prefill int) rule.Results[E, float32] {
	out := c.poisonedOutputs()
	advance := func(start, end int) {
		dst := rule.Results[E, float32]{O: out.O.Slice(tokenAxis, start, end), State: out.State}
		require.NoError(c.t, rule.ForwardInto(dst, c.tokens(start, end).in, c.opt))
	}
	advance(0, prefill)
	c.in.State = out.State
	for token := prefill; token < c.length(); token++ {
		advance(token, token+1)
	}
	return out
}

// serve runs the forward pass on the pool c.in.State.
func (c callOf[E]) serve(o *tensor.Tensor[E], route pool.Route) {
	require.NoError(c.t, rule.Serve(o, c.in, route, c.opt))
}

// named returns the outputs by name.
func (c callOf[E]) named(out rule.Results[E, float32]) verify.Results {
	return verify.Collect(out, rule.Args[E, float32]{Rule: c.in.Rule})
}

// nameOf returns the name of an output, or of the gradient at an input.
func (c callOf[E]) nameOf(id rule.ID) string { return verify.Name(c.in.Rule, id) }

// expect returns the oracle's results for both passes.
func (c callOf[E]) expect() verify.Expected {
	want, err := verify.Expect(c.in, c.grad)
	require.NoError(c.t, err)
	return want
}

// expectOutputs returns the oracle's results for the forward pass.
func (c callOf[E]) expectOutputs() verify.Expected {
	want := verify.Expected{}
	require.NoError(c.t, want.AddForward(new(oracle.Meter), oracle.Widen(c.in)))
	return want
}
