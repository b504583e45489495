package suite

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/linattn/linattn/gla"
	"github.com/linattn/linattn/internal/check/synth"
	"github.com/linattn/linattn/internal/check/verify"
	"github.com/linattn/linattn/internal/rule"
	"github.com/linattn/linattn/tensor"
)

// headCounts are the numbers of heads in Q, K and V.
type headCounts struct{ q, k, v int }

// of returns a spec with these heads.
func (h headCounts) of(spec synth.Spec) synth.Spec {
	spec.Hq, spec.Hk, spec.H = h.q, h.k, h.v
	return spec
}

// An arrangement is a way to batch, pack and group.
type arrangement struct {
	name string
	spec synth.Spec
}

// arrangements returns each of them for a rule, with an initial state.
func arrangements(op *rule.Rule) []arrangement {
	// The usual length takes one packed sequence past a checkpoint of the gates' gradient.
	end := size{short: 75, usual: 340}.chosen()
	packed := []int{0, 0, 1, 18, 18, 20, end - 17, end, end}
	shared := []int{0, 3, 3, 70, 90}

	all := []arrangement{
		{"batch", synth.Spec{B: 2, T: 37, H: 3, K: 9, V: 70}},
		{"one token", synth.Spec{B: 3, T: 1, Hq: 4, H: 2, K: 17, V: 35}},
		{"packed", synth.Spec{T: end, H: 2, K: 16, V: 11, Offsets: packed, Norm: true}},
		{"more queries", synth.Spec{T: 50, Hq: 6, Hk: 1, H: 2, K: 7, V: 16, Norm: true}},
		{"more values", synth.Spec{B: 2, T: 45, Hq: 2, Hk: 3, H: 6, K: 20, V: 8, M: 13}},
		{"packed, shared", synth.Spec{T: 90, Hq: 1, Hk: 1, H: 4, K: 8, V: 9, Offsets: shared, Norm: true}},
		{"no tokens", synth.Spec{B: 2, Hq: 1, H: 2, K: 3, V: 4}},
		{"no sequences", synth.Spec{H: 2, K: 3, V: 4, Offsets: []int{0}, Norm: true}},
	}
	for i := range all {
		all[i].spec.Rule = op
		all[i].spec.State = true
	}
	return all
}

// run runs a subtest for each of some kinds of gate.
func (a arrangement) run(t *testing.T, gates []synth.Gate, test func(call)) {
	for _, gate := range gates {
		a.spec.Gate = gate
		t.Run(fmt.Sprint(a.name, ",", gate), func(t *testing.T) { test(draw(t, a.spec)) })
	}
}

// eachArrangement runs a test for every rule and arrangement, with both widths of gate.
// Under -short the widths take turns.
func eachArrangement(t *testing.T, test func(call)) {
	eachRule(t, func(t *testing.T, op *rule.Rule) {
		for i, a := range arrangements(op) {
			gates := gateWidths(op)
			if testing.Short() {
				gates = []synth.Gate{inTurn(i, gates...)}
			}
			a.run(t, gates, test)
		}
	})
}

// eachArrangementAndSet covers the instruction sets too.
func eachArrangementAndSet(t *testing.T, test func(call)) {
	eachArrangement(t, func(c call) {
		for _, c := range onAffordableSets(c) {
			test(c)
		}
	})
}

// onAffordableSets is onEachSet, except that -short gives the slower sets only calls with few tokens.
func onAffordableSets(c call) []call {
	const fewTokens = 50
	if testing.Short() && c.in.V.Dim(batchAxis)*c.length() > fewTokens {
		return []call{c}
	}
	return c.onEachSet()
}

func TestArrangements(t *testing.T) {
	chunks := []int{0, 5, 40}[:size{short: 2, usual: 3}.chosen()]
	eachRule(t, func(t *testing.T, op *rule.Rule) {
		for _, a := range arrangements(op) {
			a.run(t, synth.Gates(op), func(c call) {
				c.in.Scale = -0.3
				want := c.expect()
				for _, c := range onAffordableSets(c) {
					for _, chunk := range chunks {
						c.withChunk(chunk).requireParity(want)
					}
				}
			})
		}
	})
}

func TestEmptyBatch(t *testing.T) {
	eachRule(t, func(t *testing.T, op *rule.Rule) {
		c := draw(t, synth.Spec{Rule: op, T: 5, H: 2, K: 3, V: 3, Gate: synth.Gamma}).slice(batchAxis, 0, 0)
		c.requireParity(c.expect())
	})
}

// Every subset of the optional arguments is left out in turn.
func TestOptionalArguments(t *testing.T) {
	optional := func(c *call) []**floats { return present(&c.in.State, &c.grad.O, &c.grad.State, &c.in.Beta) }
	eachRule(t, func(t *testing.T, op *rule.Rule) {
		for _, gate := range synth.Gates(op) {
			whole := draw(t, synth.Spec{Rule: op, T: 35, H: 2, K: 8, V: 9, Gate: gate, State: true})
			for subset := range 1 << len(optional(&whole)) {
				c := whole
				for i, argument := range optional(&c) {
					if subset&(1<<i) != 0 {
						*argument = nil
					}
				}
				d, err := rule.Backward(c.in, c.grad, c.opt)
				require.NoError(t, err)
				require.Len(t, inputFields(&d), len(inputFields(&c.in)))
				c.requireAgrees(c.expect(), verify.Collect(c.forward(), d))
			}
		}
	})
}

func TestEachDestinationAlone(t *testing.T) {
	eachArrangementAndSet(t, func(c call) { requireEachDestinationAlone(c, c.run()) })
}

// requireEachDestinationAlone asks for one result at a time.
func requireEachDestinationAlone(c call, want verify.Results) {
	all := c.destinations()
	for kept := range destinationFields(&all) {
		dst := all
		for i, destination := range destinationFields(&dst) {
			if i != kept {
				*destination = nil
			}
		}
		c.requireSameResults(want, c.runInto(dst))
	}
}

func TestStateInPlace(t *testing.T) {
	eachArrangementAndSet(t, func(c call) {
		skipWithout(c.t, c.in.Rule, rule.State)
		want := c.run()
		initial := c.in.State
		dst := c.destinations()

		c.in.State = copyOf(initial)
		dst.out.State = c.in.State
		require.NoError(c.t, rule.ForwardInto(dst.out, c.in, c.opt))

		c.in.State = copyOf(initial)
		dst.d.State = c.in.State
		require.NoError(c.t, rule.BackwardInto(dst.d, c.in, c.grad, c.opt))

		c.requireSameResults(want, verify.Collect(dst.out, dst.d))
	})
}

func TestArgumentsAreUnchanged(t *testing.T) {
	eachArrangementAndSet(t, func(c call) {
		before := verify.Collect(c.grad, c.in) // which copies them
		c.run()
		c.requireSameResults(before, verify.Collect(c.grad, c.in))
	})
}

// A 16-bit call is the float32 one, with O and the gradients of the tokens' vectors rounded once.
func test16Bits[E gla.Element](t *testing.T) {
	round := func(x *floats) *floats { return tensor.Convert[float32](tensor.Convert[E](x)) }
	eachArrangementAndSet(t, func(c call) {
		narrow := storedAs[E](c)
		want := storedAs[float32](narrow).run()
		for id := range c.in.Rule.All() {
			if id < rule.Vectors || id == rule.O {
				want[c.nameOf(id)] = round(want[c.nameOf(id)])
			}
		}
		narrow.requireSameResults(want, narrow.run())
	})
}

func TestBFloat16(t *testing.T) { test16Bits[tensor.BFloat16](t) }
func TestFloat16(t *testing.T)  { test16Bits[tensor.Float16](t) }
