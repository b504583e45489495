package gla_test

import (
	"math"
	"math/rand/v2"
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/linattn/linattn/gla"
	"github.com/linattn/linattn/internal/synth"
	"github.com/linattn/linattn/internal/verify"
	"github.com/linattn/linattn/tensor"
)

type (
	inputs    = gla.Inputs[float32]
	outputs   = gla.Outputs[float32]
	gradients = gla.Gradients[float32]
	floats    = tensor.Tensor[float32]
)

var (
	nan = float32(math.NaN())
	inf = float32(math.Inf(1))
)

func zeros(shape ...int) *floats { return tensor.New[float32](shape...) }

func inputFields(in *inputs) []**floats {
	return []**floats{&in.Q, &in.K, &in.V, &in.Gamma, &in.G, &in.State}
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
	return synth.Fill(nil, synth.Constant(float64(value)), shape...)
}

// destinations returns poisoned tensors for every result.
func destinations[E gla.Element](in gla.Inputs[E]) (gla.Outputs[E], gla.Gradients[E]) {
	b, tokens, h, v := in.V.Dim(0), in.V.Dim(1), in.V.Dim(2), in.V.Dim(3)
	n := b
	if in.Offsets != nil {
		n = len(in.Offsets) - 1
	}
	return gla.Outputs[E]{O: poisoned[E](b, tokens, max(h, in.Q.Dim(2)), v), State: poisoned[float32](n, h, in.K.Dim(3), v)},
		gla.Gradients[E]{
			Q: poisonedLike(in.Q), K: poisonedLike(in.K), V: poisonedLike(in.V),
			Gamma: poisonedLike(in.Gamma), G: poisonedLike(in.G), State: poisonedLike(in.State),
		}
}

// run returns the results of forward and backward.
func run[E gla.Element](t require.TestingT, in gla.Inputs[E], grad gla.Outputs[E], opt gla.Options) verify.Results {
	out, d := destinations(in)
	return runInto(t, out, d, in, grad, opt)
}

func runInto[E gla.Element](t require.TestingT, out gla.Outputs[E], d gla.Gradients[E], in gla.Inputs[E], grad gla.Outputs[E], opt gla.Options) verify.Results {
	require.NoError(t, gla.ForwardInto(out, in, opt))
	require.NoError(t, gla.BackwardInto(d, in, grad, opt))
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

func requireParity(t require.TestingT, in inputs, grad outputs, opt gla.Options) {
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
func tokens[E gla.Element](in gla.Inputs[E], lo, hi int) gla.Inputs[E] {
	in.Q, in.K, in.V, in.Offsets = in.Q.Slice(1, lo, hi), in.K.Slice(1, lo, hi), in.V.Slice(1, lo, hi), nil
	if in.G != nil {
		in.G = in.G.Slice(1, lo, hi)
	}
	return in
}

// withProcs lets Workers exceed this machine's cores for one test.
func withProcs(t *testing.T, n int) {
	previous := runtime.GOMAXPROCS(n)
	t.Cleanup(func() { runtime.GOMAXPROCS(previous) })
}

// sometimes draws from rare with probability p, and from usual otherwise.
func sometimes(p float64, rare, usual synth.Regime) synth.Regime {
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
