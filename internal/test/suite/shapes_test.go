package suite

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/linattn/linattn/gla"
	"github.com/linattn/linattn/internal/check/rules"
	"github.com/linattn/linattn/internal/check/synth"
	"github.com/linattn/linattn/internal/check/verify"
	"github.com/linattn/linattn/internal/rule"
	"github.com/linattn/linattn/internal/simd"
	"github.com/linattn/linattn/tensor"
)

// arrangements has every way to batch, pack and group.
var arrangements = map[string]synth.Spec{
	"batch":          {B: 2, T: 37, H: 3, K: 9, V: 70},
	"one token":      {B: 3, T: 1, Hq: 4, H: 2, K: 17, V: 35},
	"packed":         {T: 340, H: 2, K: 16, V: 11, Offsets: []int{0, 0, 1, 18, 18, 20, 323, 340, 340}},
	"more queries":   {T: 50, Hq: 6, Hk: 1, H: 2, K: 7, V: 16},
	"more values":    {B: 2, T: 45, Hq: 2, Hk: 3, H: 6, K: 20, V: 8},
	"packed, shared": {T: 90, Hq: 1, Hk: 1, H: 4, K: 8, V: 9, Offsets: []int{0, 3, 3, 70, 90}},
	"no tokens":      {B: 2, Hq: 1, H: 2, K: 3, V: 4},
	"no sequences":   {H: 2, K: 3, V: 4, Offsets: []int{0}},
}

// eachArrangement runs a test with an initial state and each of the gates.
func eachArrangement(t *testing.T, gates []synth.Gate, test func(*testing.T, inputs, outputs)) {
	eachRuleAndSet(t, func(t *testing.T, op *rule.Rule, set simd.Set) {
		for name, s := range arrangements {
			for _, s.Gate = range gates {
				t.Run(fmt.Sprint(name, ",", s.Gate), func(t *testing.T) {
					s.Rule, s.State, s.Norm = op, true, len(name)%2 == 0
					in, grad := s.Make()
					test(t, in, grad)
				})
			}
		}
	})
}

var bothWidths = []synth.Gate{synth.GammaToken, synth.GammaKey}

func TestArrangements(t *testing.T) {
	eachArrangement(t, everyGate, func(t *testing.T, in inputs, grad outputs) {
		in.Scale = -0.3
		want := expect(t, in, grad)
		for _, chunk := range []int{0, 5, 40} {
			requireAgrees(t, want, run(t, in, grad, rule.Options{ChunkSize: chunk}), chunk)
		}
	})
}

func TestEmptyBatch(t *testing.T) {
	x := tensor.New[float32](0, 5, 2, 3)
	requireParity(t, inputs{Rule: rules.GLA, Q: x, K: x, V: x, Gamma: filled(-1, 2)}, outputs{O: x}, rule.Options{})
}

func TestOptionalArguments(t *testing.T) {
	eachRule(t, testOptionalArguments)
}

func testOptionalArguments(t *testing.T, op *rule.Rule) {
	for _, gate := range synth.Gates(op) {
		for absent := range 16 {
			in, grad := synth.Spec{Rule: op, T: 35, H: 2, K: 8, V: 9, Gate: gate, State: true}.Make()
			for i, x := range []**floats{&in.State, &grad.O, &grad.State, &in.Beta} {
				if absent>>i&1 == 1 {
					*x = nil
				}
			}
			d, err := rule.Backward(in, grad, rule.Options{})
			require.NoError(t, err)
			require.Len(t, inputFields(&d), len(inputFields(&in)))
			requireAgrees(t, expect(t, in, grad), verify.Collect(forward(t, in, rule.Options{}), d), gate, absent)
		}
	}
}

func TestEachDestinationAlone(t *testing.T) {
	eachArrangement(t, bothWidths, func(t *testing.T, in inputs, grad outputs) {
		want := run(t, in, grad, rule.Options{})
		for kept := range len(want) {
			out, d := destinations(in)
			for i, x := range append(inputFields(&d), &out.O, &out.State) {
				if i != kept {
					*x = nil
				}
			}
			requireSameResults(t, want, runInto(t, out, d, in, grad, rule.Options{}))
		}
	})
}

func TestStateInPlace(t *testing.T) {
	eachArrangement(t, bothWidths, func(t *testing.T, in inputs, grad outputs) {
		want, initial := run(t, in, grad, rule.Options{}), in.State
		out, d := destinations(in)
		in.State = tensor.Convert[float32](initial)
		out.State = in.State
		require.NoError(t, rule.ForwardInto(out, in, rule.Options{}))
		in.State = tensor.Convert[float32](initial)
		d.State = in.State
		require.NoError(t, rule.BackwardInto(d, in, grad, rule.Options{}))
		requireSameResults(t, want, verify.Collect(out, d))
	})
}

func TestArgumentsAreUnchanged(t *testing.T) {
	eachArrangement(t, bothWidths, func(t *testing.T, in inputs, grad outputs) {
		copied, copiedGrad := in, grad
		for _, x := range append(inputFields(&copied), &copiedGrad.O, &copiedGrad.State) {
			*x = tensor.Convert[float32](*x)
		}
		run(t, copied, copiedGrad, rule.Options{})
		require.Equal(t, in, copied)
		require.Equal(t, grad, copiedGrad)
	})
}

// A 16-bit call is the float32 one, with O and the gradients of Q, K and V rounded once.
func test16Bits[E gla.Element](t *testing.T) {
	eachArrangement(t, bothWidths, func(t *testing.T, in inputs, grad outputs) {
		narrow, narrowGrad := synth.As[E](in, grad)
		in, grad = synth.As[float32](narrow, narrowGrad)
		want := run(t, in, grad, rule.Options{})
		for _, name := range []string{verify.O, verify.DQ, verify.DK, verify.DV, verify.DA, verify.DB} {
			want[name] = tensor.Convert[float32](tensor.Convert[E](want[name]))
		}
		requireSameResults(t, want, run(t, narrow, narrowGrad, rule.Options{}))
	})
}

func TestBFloat16(t *testing.T) { test16Bits[tensor.BFloat16](t) }
func TestFloat16(t *testing.T)  { test16Bits[tensor.Float16](t) }
