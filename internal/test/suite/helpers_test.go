package suite

import (
	"math"
	"math/rand/v2"
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/linattn/linattn/gla"
	"github.com/linattn/linattn/internal/check/random"
	"github.com/linattn/linattn/internal/check/rules"
	"github.com/linattn/linattn/internal/check/verify"
	"github.com/linattn/linattn/internal/rule"
	"github.com/linattn/linattn/internal/simd"
	"github.com/linattn/linattn/internal/test/testkit"
	"github.com/linattn/linattn/tensor"
)

type (
	inputs    = rule.Args[float32, float32]
	outputs   = rule.Results[float32, float32]
	gradients = rule.Args[float32, float32]
	floats    = tensor.Tensor[float32]
)

var (
	nan = float32(math.NaN())
	inf = float32(math.Inf(1))
)

func zeros(shape ...int) *floats { return tensor.New[float32](shape...) }

// inputFields returns the tensors of in that are not nil.
func inputFields(in *inputs) (fields []**floats) {
	for _, field := range rule.Each(in) {
		if *field != nil {
			fields = append(fields, field)
		}
	}
	return fields
}

// eachRule runs a subtest for every rule.
func eachRule(t *testing.T, test func(*testing.T, *rule.Rule)) {
	for _, op := range rules.All {
		t.Run(op.String(), func(t *testing.T) { test(t, op) })
	}
}

// eachRuleAndSet also covers every instruction set, with the rules side by side.
func eachRuleAndSet(t *testing.T, test func(*testing.T, *rule.Rule, simd.Set)) {
	testkit.EachSet(t, func(t *testing.T, set simd.Set) {
		eachRule(t, func(t *testing.T, op *rule.Rule) {
			t.Parallel()
			test(t, op, set)
		})
	})
}

// poisoned returns a tensor of NaNs, so that an element that is not written shows.
func poisoned[E tensor.Float](shape ...int) *tensor.Tensor[E] {
	return tensor.Convert[E](filled(nan, shape...))
}

func poisonedLike[E tensor.Float](t *tensor.Tensor[E]) *tensor.Tensor[E] {
	if t == nil {
		return nil
	}
	return poisoned[E](t.Shape()...)
}

func filled(value float32, shape ...int) *floats {
	return random.Fill(nil, random.Constant(float64(value)), shape...)
}

// destinations returns poisoned tensors for every result.
func destinations[E gla.Element](in rule.Args[E, float32]) (rule.Results[E, float32], rule.Args[E, float32]) {
	b, tokens, h, v := in.V.Dim(0), in.V.Dim(1), in.V.Dim(2), in.V.Dim(3)
	n := b
	if in.Offsets != nil {
		n = len(in.Offsets) - 1
	}
	return rule.Results[E, float32]{O: poisoned[E](b, tokens, max(h, in.Q.Dim(2)), v), State: poisoned[float32](n, h, in.K.Dim(3), v)},
		rule.Map(in, poisonedLike, poisonedLike)
}

// run returns the results of forward and backward.
func run[E gla.Element](t require.TestingT, in rule.Args[E, float32], grad rule.Results[E, float32], opt rule.Options) verify.Results {
	out, d := destinations(in)
	return runInto(t, out, d, in, grad, opt)
}

func runInto[E gla.Element](t require.TestingT, out rule.Results[E, float32], d rule.Args[E, float32], in rule.Args[E, float32], grad rule.Results[E, float32], opt rule.Options) verify.Results {
	require.NoError(t, rule.ForwardInto(out, in, opt))
	require.NoError(t, rule.BackwardInto(d, in, grad, opt))
	d.Rule = in.Rule
	return verify.Collect(out, d)
}

func expect(t require.TestingT, in inputs, grad outputs) verify.Expected {
	want, err := verify.Expect(in, grad)
	require.NoError(t, err)
	return want
}

// requireAgrees holds every result that has elements to the promised tolerance,
// and returns the errors.
func requireAgrees(t require.TestingT, want verify.Expected, got verify.Results, context ...any) map[string]float64 {
	errors := map[string]float64{}
	for name, result := range got {
		if len(result.Raw()) == 0 || name == verify.DGamma && len(want[verify.DG].Raw()) == 0 {
			require.Equal(t, want[name], tensor.Convert[float64](result), name)
			continue
		}
		diff, err := verify.Compare(want, name, result)
		require.NoError(t, err)
		require.LessOrEqual(t, diff.Max(), verify.Tolerance(name), "%s, worst at %v: %v", name, diff.Worst, context)
		errors[name] = diff.Max()
	}
	require.NotEmpty(t, got)
	return errors
}

func requireParity(t require.TestingT, in inputs, grad outputs, opt rule.Options) {
	requireAgrees(t, expect(t, in, grad), run(t, in, grad, opt), opt)
}

// requireClose holds two float32 results to twice the tolerance, since each may be off by it.
func requireClose(t require.TestingT, name string, want, got *floats) {
	diff, err := verify.Compare(verify.Expected{name: tensor.Convert[float64](want)}, name, got)
	require.NoError(t, err)
	require.LessOrEqual(t, diff.Max(), 2*verify.Tolerance(name), "%s, worst at %v", name, diff.Worst)
}

// requireSameBits also fails on NaN.
func requireSameBits(t require.TestingT, want, got *floats, context ...any) {
	require.Equal(t, want.Shape(), got.Shape(), context...)
	values := got.Contiguous().Data()
	for i, w := range want.Contiguous().Data() {
		if g := values[i]; g != w || math.Signbit(float64(g)) != math.Signbit(float64(w)) {
			require.Failf(t, "different bits", "element %d is %v, want %v: %v", i, g, w, context)
		}
	}
}

func requireSameResults(t require.TestingT, want, got verify.Results, context ...any) {
	require.NotEmpty(t, got)
	for name := range got {
		requireSameBits(t, want[name], got[name], name, context)
	}
}

// tokens returns the inputs from lo up to hi in time.
func tokens[E gla.Element](in rule.Args[E, float32], lo, hi int) rule.Args[E, float32] {
	return slice(in, 1, lo, hi)
}

// slice cuts every input that has a row for each token.
func slice[E gla.Element](in rule.Args[E, float32], axis, lo, hi int) rule.Args[E, float32] {
	gamma, state := in.Gamma, in.State
	in.Gamma, in.State, in.Offsets = nil, nil, nil
	in = rule.Map(in, func(x *tensor.Tensor[E]) *tensor.Tensor[E] { return x.Slice(axis, lo, hi) }, func(x *floats) *floats { return x.Slice(axis, lo, hi) })
	in.Gamma, in.State = gamma, state
	return in
}

func clone(in inputs) inputs {
	return rule.Map(in, tensor.Convert[float32, float32], tensor.Convert[float32, float32])
}

// withProcs lets Workers exceed this machine's cores for one test.
func withProcs(t *testing.T, n int) {
	previous := runtime.GOMAXPROCS(n)
	t.Cleanup(func() { runtime.GOMAXPROCS(previous) })
}

// sometimes draws from rare with probability p, and from usual otherwise.
func sometimes(p float64, rare, usual random.Draw) random.Draw {
	return func(r *rand.Rand) float64 {
		if r.Float64() < p {
			return rare(r)
		}
		return usual(r)
	}
}

// anyGate draws from the whole legal range, evenly in the exponent.
func anyGate(r *rand.Rand) float64 {
	return [...]float64{0, math.Inf(-1), -3e38, -math.Pow(10, 12*r.Float64()-9)}[min(r.IntN(40), 3)]
}
