package suite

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

// Each test here is a kind of fault that has shipped in another kernel, with
// results that can be worked out by hand.

// A variant is one way to present the same scalar recurrence: every element of Q,
// K and V is 1 and the scale is 1/K, so every column of O is the scalar one.
type variant struct {
	*testing.T
	gate         synth.Gate
	width, chunk int
}

var (
	everyGate     = synth.Gates(rules.GLA)
	constantGates = everyGate[1:]
	varyingGates  = everyGate[2:]
)

func eachVariant(t *testing.T, gates []synth.Gate, test func(variant)) {
	testkit.EachSet(t, func(t *testing.T, set simd.Set) {
		for _, gate := range gates {
			for _, size := range [][2]int{{1, 64}, {16, 0}, {19, 64}} {
				t.Run(fmt.Sprintf("%s,K=%d", gate, size[0]), func(t *testing.T) { test(variant{t, gate, size[0], size[1]}) })
			}
		}
	})
}

// ones returns inputs whose gates add up to g, apart from the exceptions.
func (v variant) ones(length int, g float32, exceptions map[int]float32) inputs {
	x := filled(1, 1, length, 1, v.width)
	in := inputs{Rule: rules.GLA, Q: x, K: x, V: x, Scale: 1 / float64(v.width)}
	var gamma float32
	switch v.gate {
	case synth.None:
		return in
	case synth.Gamma:
		in.Gamma = filled(g, 1)
		return in
	case synth.GammaToken, synth.GammaKey:
		gamma, in.Gamma = g/2, filled(g/2, 1)
	}
	if in.G = filled(g-gamma, 1, length, 1); v.gate == synth.Key || v.gate == synth.GammaKey {
		in.G = filled(g-gamma, 1, length, 1, v.width)
	}
	for t, g := range exceptions {
		copy(in.G.Slice(1, t, t+1).Data(), filled(g-gamma, v.width).Data())
	}
	return in
}

// states returns one constant state for each value.
func (v variant) states(values ...float32) *floats {
	states := tensor.New[float32](len(values), 1, v.width, v.width)
	for n, value := range values {
		copy(states.Slice(0, n, n+1).Data(), filled(value, v.width*v.width).Data())
	}
	return states
}

// run also holds every result to the oracle's.
func (v variant) run(in inputs, grad outputs) verify.Results {
	got := run(v, in, grad, rule.Options{ChunkSize: v.chunk})
	requireAgrees(v, expect(v, in, grad), got)
	return got
}

// along requires each index of an axis to hold one value throughout.
func (v variant) along(got *floats, axis int, want ...float64) {
	v.Helper()
	for i, w := range want {
		for _, x := range got.Slice(axis, i, i+1).Contiguous().Data() {
			require.InDelta(v, w, x, 5e-6*w, "index %d", i)
		}
	}
}

func TestSteepKeyBesideShallowOne(t *testing.T) {
	eachVariant(t, []synth.Gate{synth.Key}, func(v variant) {
		v.width, v.chunk = v.width+1, 128
		in := v.ones(128, -0.001, nil)
		for token := range 128 {
			in.G.Set(-10, 0, token, 0, 0)
		}
		v.along(v.run(in, outputs{O: in.V})[verify.FinalState], 2, 1.0000454, math.Expm1(-0.128)/math.Expm1(-0.001))
	})
}

func TestResetGate(t *testing.T) {
	eachVariant(t, varyingGates, func(v variant) {
		for _, reset := range []float32{-inf, -3e37, -1e4} {
			in := v.ones(8, -0.1, map[int]float32{4: reset})
			got := v.run(in, outputs{O: in.V})
			v.along(got[verify.O], 1, 1, 1.904837, 2.723568, 3.464386, 1, 1.904837, 2.723568, 3.464386)
			v.along(got[verify.DG].Slice(1, 4, 5), 1, 0)
		}
	})
}

func TestResetInGamma(t *testing.T) {
	eachVariant(t, []synth.Gate{synth.Gamma}, func(v variant) {
		in := v.ones(70, -inf, nil)
		in.State = v.states(1e30)
		got := v.run(in, outputs{O: in.V, State: v.states(1)})
		v.along(got[verify.O], 0, 1)
		v.along(got[verify.DGamma], 0, 0)
		v.along(got[verify.DState], 0, 0)
	})
}

func TestLargeGateDoesNotSwallowLaterOnes(t *testing.T) {
	eachVariant(t, varyingGates, func(v variant) {
		in := v.ones(70, -0.1, map[int]float32{0: -1e8})
		v.along(v.run(in, outputs{O: in.V})[verify.O], 1, 1, 1.904837, 2.723568)
	})
}

func TestStrongGatesAtTileEdges(t *testing.T) {
	eachVariant(t, varyingGates, func(v variant) {
		for _, edges := range []map[int]float32{{15: -200, 16: -200, 63: -200, 64: -200}, {15: -200, 64: -200}, {16: -200, 63: -200}} {
			in := v.ones(130, -0.01, edges)
			got := v.run(in, outputs{O: in.V})
			for token := range edges {
				v.along(got[verify.O].Slice(1, token, token+1), 1, 1)
			}
		}
	})
}

func TestPaddedTail(t *testing.T) {
	eachVariant(t, constantGates, func(v variant) {
		in := v.ones(65, -2, nil)
		v.along(v.run(in, outputs{O: in.V, State: v.states(1)})[verify.FinalState], 0, 1.156518)
	})
}

func TestPartialLastChunk(t *testing.T) {
	eachVariant(t, constantGates, func(v variant) {
		for _, length := range []int{1, 63, 64, 65, 70, 128} {
			in := v.ones(length, -0.1, nil)
			in.K, in.State = filled(0, in.K.Shape()...), v.states(1)
			v.along(v.run(in, outputs{O: in.V})[verify.FinalState], 0, math.Exp(-0.1*float64(length)))
		}
	})
}

func TestStateIsCarriedBetweenChunks(t *testing.T) {
	eachVariant(t, constantGates, func(v variant) {
		in, want := v.ones(200, -0.01, nil), make([]float64, 200)
		in.V = filled(0, in.V.Shape()...)
		copy(in.V.Data(), filled(1, v.width).Data())
		for token := range want {
			want[token] = math.Exp(-0.01 * float64(token))
		}
		v.along(v.run(in, outputs{O: in.Q})[verify.O], 1, want...)
	})
}

func TestInitialStateCounts(t *testing.T) {
	eachVariant(t, everyGate, func(v variant) {
		in := v.ones(3, 0, nil)
		in.State = v.states(5)
		v.along(v.run(in, outputs{O: in.V})[verify.O], 1, 6, 7, 8)
	})
}

func TestFinalStateGradientReachesGates(t *testing.T) {
	eachVariant(t, constantGates, func(v variant) {
		in := v.ones(3, -0.1, nil)
		in.K, in.State = filled(0, in.K.Shape()...), v.states(1)
		got, elements := v.run(in, outputs{State: v.states(1)}), float64(v.width*v.width)
		v.along(got[verify.DState], 0, 0.740818)
		if in.G != nil {
			v.along(got[verify.DG], 0, 0.740818*elements*3/float64(len(in.G.Data())))
		}
		if in.Gamma != nil {
			v.along(got[verify.DGamma], 0, 0.740818*elements*3)
		}
	})
}

func TestSequenceStartsInsideChunk(t *testing.T) {
	eachVariant(t, constantGates, func(v variant) {
		in := v.ones(76, -0.1, nil)
		in.K, in.State, in.Offsets = filled(0, in.K.Shape()...), v.states(1, 2, 3), []int{0, 5, 75, 76}
		v.along(v.run(in, outputs{O: in.V, State: in.State})[verify.FinalState], 0, 0.606531, 0.00182376, 2.714512)
	})
}

func TestEmptySequences(t *testing.T) {
	eachVariant(t, everyGate, func(v variant) {
		for length, offsets := range map[int][]int{7: {0, 0, 3, 3, 7}, 0: {0, 0, 0, 0, 0}} {
			in := v.ones(length, -0.1, nil)
			in.State, in.Offsets = v.states(1, 2, 3, 4), offsets
			got := v.run(in, outputs{O: in.V, State: v.states(5, 6, 7, 8)})
			for _, n := range []int{0, 2} {
				requireSameBits(v, v.states(float32(1+n)), got[verify.FinalState].Slice(0, n, n+1))
				requireSameBits(v, v.states(float32(5+n)), got[verify.DState].Slice(0, n, n+1))
			}
		}
	})
}

func TestGroupsAreContiguous(t *testing.T) {
	eachVariant(t, []synth.Gate{synth.None}, func(v variant) {
		for _, length := range []int{1, 2} {
			pair, six := filled(1, 1, length, 2, v.width), filled(1, 1, length, 6, v.width)
			unequal := tensor.Convert[float32](pair)
			copy(unequal.Data()[v.width:], filled(10, v.width).Data())
			for _, in := range []inputs{{Rule: rules.GLA, Q: pair, K: unequal, V: six}, {Rule: rules.GLA, Q: unequal, K: pair, V: six}, {Rule: rules.GLA, Q: six, K: pair, V: unequal}} {
				in.Scale = 1 / float64(v.width)
				v.along(v.run(in, outputs{O: six})[verify.O].Slice(1, 0, 1), 2, 1, 1, 1, 10, 10, 10)
			}
		}
	})
}

func TestStaleScratch(t *testing.T) {
	withProcs(t, 1) // so that the next call gets the same scratch
	eachVariant(t, everyGate, func(v variant) {
		for _, length := range []int{1, 2, 7, 67} {
			dirty := v.ones(100, -0.1, nil)
			dirty.Q = poisonedLike(dirty.Q)
			dirty.K, dirty.V, dirty.State = dirty.Q, dirty.Q, v.states(nan)
			run(v, dirty, outputs{O: dirty.Q, State: dirty.State}, rule.Options{ChunkSize: v.chunk})
			in := v.ones(length, -0.1, nil)
			v.along(v.run(in, outputs{O: in.V})[verify.O], 1, 1)
		}
	})
}

func TestStateIsNotKeptIn16Bits(t *testing.T) {
	eachVariant(t, []synth.Gate{synth.None, synth.Key}, func(v variant) {
		brain, _ := synth.As[tensor.BFloat16](v.ones(1024, 0, nil), outputs{})
		v.along(decode(v, brain, 0).State, 0, 1024)
		half, _ := synth.As[tensor.Float16](v.ones(2100, 0, nil), outputs{})
		v.along(decode(v, half, 2049).State, 0, 2100)
	})
}
