package attention_test

import (
	"fmt"
	"math"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/linattn/linattn/internal/check/rules"
	"github.com/linattn/linattn/internal/check/synth"
	"github.com/linattn/linattn/internal/check/verify"
	"github.com/linattn/linattn/internal/rule"
	"github.com/linattn/linattn/internal/simd"
	"github.com/linattn/linattn/internal/test/testkit"
	"github.com/linattn/linattn/tensor"
)

type (
	inputs  = rule.Args[float32, float32]
	outputs = rule.Results[float32, float32]
)

func bothRules(t *testing.T, test func(*testing.T, *rule.Rule)) {
	for _, op := range []*rule.Rule{rules.Softmax, rules.DeltaFormer} {
		t.Run(op.Name, func(t *testing.T) { test(t, op) })
	}
}

// run returns the output and the gradients.
func run(t *testing.T, in inputs, grad outputs, opt rule.Options) verify.Results {
	out, err := rule.Forward(in, opt)
	require.NoError(t, err)
	d, err := rule.Backward(in, grad, opt)
	require.NoError(t, err)
	return verify.Collect(out, d)
}

// sets returns the instruction sets to test, which under -short is only the fastest.
func sets() []simd.Set {
	if testing.Short() {
		return []simd.Set{simd.Fastest()}
	}
	return testkit.Sets()
}

// requireParity holds every result to the promised tolerance, on each instruction set.
func requireParity(t *testing.T, in inputs, grad outputs) {
	want, err := verify.Expect(in, grad)
	require.NoError(t, err)
	for _, set := range sets() {
		got := run(t, in, grad, rule.Options{Kernels: set})
		require.Len(t, got, len(want))
		for name, result := range got {
			diff, err := verify.Compare(want, name, result)
			require.NoError(t, err)
			t.Logf("%v: %s is off by %.1e", set, name, diff.Max())
			require.LessOrEqual(t, diff.Max(), verify.Tolerance(name), "%v: %s, worst at %v", set, name, diff.Worst)
		}
	}
}

// change replaces each element of x by a function of it.
func change(x *tensor.Tensor[float32], f func(float32) float32) {
	for i, element := range x.Data() {
		x.Data()[i] = f(element)
	}
}

func multiply(x *tensor.Tensor[float32], factor float32) {
	change(x, func(element float32) float32 { return element * factor })
}

// lastQueries turns all but the last n tokens of a call into a cache.
func lastQueries(in inputs, grad outputs, n int) (inputs, outputs) {
	tokens := in.Q.Dim(1)
	in.Q = in.Q.Slice(1, tokens-n, tokens)
	grad.O = grad.O.Slice(1, tokens-n, tokens)
	return in, grad
}

// Another implementation of DeltaFormer counted its backward tiles from the end of the sequence,
// and so gave wrong gradients whenever T was no multiple of the tile.
func TestLengthsAroundEveryBoundary(t *testing.T) {
	bothRules(t, func(t *testing.T, op *rule.Rule) {
		for _, tokens := range []int{1, 2, 63, 64, 65, 66, 129, 256, 257, 300, 513, 600} {
			t.Run(fmt.Sprint(tokens), func(t *testing.T) {
				in, grad := synth.Spec{Rule: op, T: tokens, H: 1, K: 9, V: 17}.Make()
				requireParity(t, in, grad)
			})
		}
	})
}

func TestPeakedSoftmaxes(t *testing.T) {
	bothRules(t, func(t *testing.T, op *rule.Rule) {
		for _, spread := range []float32{3, 6, 10, 30, 300} { // the scores' standard deviation
			t.Run(fmt.Sprint(spread), func(t *testing.T) {
				in, grad := synth.Spec{Rule: op, T: 200, H: 1, K: 128, V: 32}.Make()
				multiply(in.Q, spread)
				requireParity(t, in, grad)
			})
		}
	})
}

// When every query has one key with all but a trace of its weight, the gradients at the scores
// are nothing but that trace.
func TestEveryQueryFindsOneKey(t *testing.T) {
	bothRules(t, func(t *testing.T, op *rule.Rule) {
		const tokens, width = 150, 128
		for _, lead := range []float32{1.5, 2, 3, 6} {
			t.Run(fmt.Sprint(lead), func(t *testing.T) {
				in, grad := synth.Spec{Rule: op, T: tokens, H: 1, K: width, V: 32}.Make()
				for token := range tokens {
					copy(in.Q.Data()[token*width:][:width], in.K.Data()[token/2*width:])
				}
				multiply(in.Q, lead)
				requireParity(t, in, grad)
			})
		}
	})
}

func TestScoresOfAnySize(t *testing.T) {
	cases := []struct {
		name          string
		queries, keys float32 // factors
		scale         float64
	}{
		{name: "large", queries: 1e4, keys: 1e4},
		{name: "products overflow", queries: 1e30, keys: 1e30},
		{name: "the scaled queries overflow", queries: 1e30, keys: 1e-3, scale: 1e30},
		{name: "the largest of everything", queries: 5e37, keys: 5e37, scale: -math.MaxFloat32},
		{name: "huge queries and tiny keys", queries: 1e25, keys: 1e-25},
		{name: "tiny queries and huge keys", queries: 1e-25, keys: 1e25},
		{name: "a tiny scale", queries: 1e15, keys: 1e15, scale: 1e-30},
	}
	bothRules(t, func(t *testing.T, op *rule.Rule) {
		for _, c := range cases {
			t.Run(c.name, func(t *testing.T) {
				in, grad := synth.Spec{Rule: op, T: 140, H: 1, K: 10, V: 8}.Make()
				multiply(in.Q, c.queries)
				multiply(in.K, c.keys)
				in.Scale = c.scale
				requireParity(t, in, grad)
			})
		}
	})
}

// A part that all keys share moves a query's scores alike, and one that all values share moves
// every dw alike. Both cancel.
func TestLargeCommonParts(t *testing.T) {
	bothRules(t, func(t *testing.T, op *rule.Rule) {
		for _, offset := range []float32{5, 1000} {
			t.Run(fmt.Sprint(offset), func(t *testing.T) {
				in, grad := synth.Spec{Rule: op, T: 140, H: 1, K: 64, V: 64}.Make()
				change(in.K, func(k float32) float32 { return k + offset })
				change(in.V, func(v float32) float32 { return v + offset })
				requireParity(t, in, grad)
			})
		}
	})
}

func TestLongCache(t *testing.T) {
	in, grad := synth.Spec{Rule: rules.Softmax, T: 1 << 15, H: 1, K: 4, V: 4}.Make()
	in, grad = lastQueries(in, grad, 3)
	requireParity(t, in, grad)
}

// With equal weights and equal values, every addition rounds the same way.
func TestAMillionEqualValues(t *testing.T) {
	const tokens, value = 1 << 20, 1.3
	in := inputs{
		Rule: rules.Softmax,
		Q:    tensor.New[float32](1, 1, 1, 1),
		K:    tensor.New[float32](1, tokens, 1, 1),
		V:    tensor.New[float32](1, tokens, 1, 1),
	}
	change(in.V, func(float32) float32 { return value })
	for _, set := range sets() {
		out, err := rule.Forward(in, rule.Options{Kernels: set})
		require.NoError(t, err)
		require.InEpsilon(t, value, out.O.Data()[0], verify.Tolerance(verify.O), set)
	}
}
