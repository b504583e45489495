package ref_test

import (
	"math"
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/floats"

	"github.com/linattn/linattn/gla"
	"github.com/linattn/linattn/internal/check/random"
	"github.com/linattn/linattn/internal/check/rules"
	"github.com/linattn/linattn/internal/check/synth"
	"github.com/linattn/linattn/internal/rule"
	"github.com/linattn/linattn/ref"
	"github.com/linattn/linattn/tensor"
)

// eachProblem covers every gate with plain, grouped and packed inputs.
func eachProblem(t *testing.T, test func(*testing.T, ref.Inputs, ref.Outputs)) {
	eachProblemOf(t, rules.GLA, func(t *testing.T, in rule.Args[float32, float32], grad ref.Outputs) {
		test(t, ref.Widen(gla.Inputs[float32]{Q: in.Q, K: in.K, V: in.V, Gamma: in.Gamma, G: in.G, State: in.State, Offsets: in.Offsets, Scale: in.Scale}), grad)
	})
}

func eachProblemOf(t *testing.T, op *rule.Rule, test func(*testing.T, rule.Args[float32, float32], ref.Outputs)) {
	for _, gate := range synth.Gates(op) {
		for name, s := range map[string]synth.Spec{
			"batch":        {B: 2, T: 7, H: 2, K: 3, V: 2},
			"more queries": {T: 5, Hq: 4, Hk: 1, H: 2, K: 2, V: 3, State: true},
			"more values":  {T: 10, Hq: 2, Hk: 2, H: 4, K: 2, V: 1, State: true},
			"packed":       {T: 9, H: 1, K: 2, V: 2, Offsets: []int{0, 0, 4, 4, 9}, State: true},
		} {
			t.Run(string(gate)+"/"+name, func(t *testing.T) {
				s.Rule, s.Norm, s.Gate, s.Regime = op, gate != synth.Token, gate, random.Uniform(-1, -0.01)
				in, grad := s.Make()
				in.Scale = 0.7
				test(t, in, ref.Outputs{O: tensor.Convert[float64](grad.O), State: tensor.Convert[float64](grad.State)})
			})
		}
	}
}

// The quadratic form relates every pair of tokens directly, with no recurrence.
func TestForwardMatchesQuadraticForm(t *testing.T) {
	eachProblem(t, func(t *testing.T, in ref.Inputs, _ ref.Outputs) {
		out, err := ref.Forward(in)
		require.NoError(t, err)
		heads, outputs, keys := in.V.Dim(2), out.O.Dim(2), in.K.Dim(3)
		for n := range out.State.Dim(0) {
			b, lo, hi := n, 0, in.Q.Dim(1)
			if in.Offsets != nil {
				b, lo, hi = 0, in.Offsets[n], in.Offsets[n+1]
			}
			decay := func(j, i, h, c int) float64 {
				var sum float64
				for token := j + 1; token <= i; token++ {
					if in.Gamma != nil {
						sum += in.Gamma.At(h)
					}
					if in.G != nil {
						sum += in.G.At([]int{b, token, h, c}[:in.G.Rank()]...)
					}
				}
				return math.Exp(sum)
			}
			state := func(i, h, c, v int) (s float64) {
				if in.State != nil {
					s = decay(lo-1, i, h, c) * in.State.At(n, h, c, v)
				}
				for j := lo; j <= i; j++ {
					s += decay(j, i, h, c) * in.K.At(b, j, h*in.K.Dim(2)/heads, c) * in.V.At(b, j, h, v)
				}
				return s
			}
			for o := range outputs {
				for v := range in.V.Dim(3) {
					h := o * heads / outputs
					for i := lo; i < hi; i++ {
						var want float64
						for c := range keys {
							want += in.Scale * in.Q.At(b, i, o*in.Q.Dim(2)/outputs, c) * state(i, h, c, v)
						}
						require.InDelta(t, want, out.O.At(b, i, o, v), 1e-13)
					}
					for c := range keys {
						require.InDelta(t, state(hi-1, h, c, v), out.State.At(n, h, c, v), 1e-13)
					}
				}
			}
		}
	})
}

func TestBackwardMatchesFiniteDifferences(t *testing.T) {
	eachProblem(t, func(t *testing.T, in ref.Inputs, grad ref.Outputs) {
		d, err := ref.Backward(in, grad)
		require.NoError(t, err)
		requireDerivatives(t, grad, func() (ref.Outputs, error) { return ref.Forward(in) },
			[]*wide{in.Q, in.K, in.V, in.Gamma, in.G, in.State}, []*wide{d.Q, d.K, d.V, d.Gamma, d.G, d.State})
	})
}

type wide = tensor.Tensor[float64]

// requireDerivatives holds each gradient to finite differences in its input.
func requireDerivatives(t *testing.T, grad ref.Outputs, forward func() (ref.Outputs, error), inputs, gradients []*wide) {
	loss := func() float64 {
		out, err := forward()
		require.NoError(t, err)
		sum := floats.Dot(out.O.Data(), grad.O.Data())
		if grad.State != nil {
			sum += floats.Dot(out.State.Data(), grad.State.Data())
		}
		return sum
	}
	for n, input := range inputs {
		if input == nil {
			require.Nil(t, gradients[n], n)
			continue
		}
		const step = 1e-6
		values := input.Data()
		for i, x := range values {
			values[i] = x + step
			above := loss()
			values[i] = x - step
			below := loss()
			values[i] = x
			require.InDelta(t, (above-below)/(2*step), gradients[n].Data()[i], 1e-6, "input %d at %d", n, i)
		}
	}
}

func TestViewsAndCoresChangeNothing(t *testing.T) {
	reversed := func(x *tensor.Tensor[float64]) *tensor.Tensor[float64] {
		if x == nil || x.Rank() != 4 {
			return x
		}
		return x.Permute(3, 2, 1, 0).Contiguous().Permute(3, 2, 1, 0)
	}
	eachProblem(t, func(t *testing.T, in ref.Inputs, grad ref.Outputs) {
		defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
		want, err := ref.Backward(in, grad)
		require.NoError(t, err)
		runtime.GOMAXPROCS(5)
		got, err := ref.Backward(in, grad)
		require.NoError(t, err)
		require.Equal(t, want, got)

		in.Q, in.K, in.V, in.G, in.State = reversed(in.Q), reversed(in.K), reversed(in.V), reversed(in.G), reversed(in.State)
		got, err = ref.Backward(in, ref.Outputs{O: reversed(grad.O), State: reversed(grad.State)})
		require.NoError(t, err)
		for _, pair := range [][2]*tensor.Tensor[float64]{{want.Q, got.Q}, {want.K, got.K}, {want.V, got.V}} {
			require.InDeltaSlice(t, pair[0].Data(), pair[1].Data(), 1e-13)
		}
	})
}

func TestBackwardKeepsFewStates(t *testing.T) {
	const tokens, width = 2500, 64
	narrow, grad := synth.Spec{Rule: rules.GLA, T: tokens, H: 1, K: width, V: width}.Make()
	in, do := ref.Widen(gla.Inputs[float32]{Q: narrow.Q, K: narrow.K, V: narrow.V, Gamma: narrow.Gamma, G: narrow.G, State: narrow.State, Offsets: narrow.Offsets, Scale: narrow.Scale}), tensor.Convert[float64](grad.O)
	var (
		meter         ref.Meter
		before, after runtime.MemStats
	)
	require.Zero(t, meter.Fraction())
	runtime.ReadMemStats(&before)
	_, err := meter.Backward(in, ref.Outputs{O: do})
	runtime.ReadMemStats(&after)
	require.NoError(t, err)
	require.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(8*tokens*width*width/5))
	require.Equal(t, 1.0, meter.Fraction())
}
