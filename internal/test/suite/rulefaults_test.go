package suite

import (
	"fmt"
	"math"
	"slices"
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

// More kinds of fault that have shipped in other kernels, here in the delta rule and DPLR.

// A small is a call that can be worked out by hand. Its vectors are padded with
// zeros to a width, and its gates, if it has any, are of one kind.
type small struct {
	*testing.T
	width, chunk int
	gate         synth.Gate
}

func eachSmall(t *testing.T, test func(small)) {
	testkit.EachSet(t, func(t *testing.T, set simd.Set) {
		for _, gate := range tokenAndKey {
			for _, size := range [][2]int{{2, 64}, {16, 0}, {35, 64}} {
				t.Run(fmt.Sprintf("%s,K=%d", gate, size[0]), func(t *testing.T) { test(small{t, size[0], size[1], gate}) })
			}
		}
	})
}

// each returns one vector for each of so many tokens.
func (s small) each(length int, vector ...float32) *floats {
	x := zeros(1, length, 1, s.width)
	for row := range slices.Chunk(x.Data(), s.width) {
		copy(row, vector)
	}
	return x
}

// state returns a state with these rows in its corner.
func (s small) state(rows ...[]float32) *floats {
	x := zeros(1, 1, s.width, s.width)
	for i, row := range rows {
		copy(x.Data()[i*s.width:], row)
	}
	return x
}

func (s small) gates(length int, g float32) *floats {
	if s.gate == synth.Key {
		return filled(g, 1, length, 1, s.width)
	}
	return filled(g, 1, length, 1)
}

// delta returns the delta rule with q = k = v = 1, a scale of 1 and no decay.
func (s small) delta(length int, beta float32) inputs {
	one := s.each(length, 1)
	return inputs{Rule: rules.Delta, Q: one, K: one, V: one, Beta: filled(beta, 1, length, 1), G: s.gates(length, 0), Scale: 1}
}

// outputs requires the first column of O at the last tokens, and returns all results.
func (s small) outputs(in inputs, want ...float64) verify.Results {
	s.Helper()
	grad := outputs{O: filled(1, in.V.Shape()...)}
	got := run(s, in, grad, rule.Options{ChunkSize: s.chunk})
	s.near(got[verify.O].Slice(1, in.V.Dim(1)-len(want), in.V.Dim(1)).Slice(2, 0, 1).Slice(3, 0, 1), want...)

	// Constant inputs make some gradients cancel, so these are held to an absolute error.
	expected := expect(s, in, grad)
	for name := range got {
		exact := expected[name]
		require.InDeltaSlice(s, exact.Data(), got[name].Data(), 1e-5*max(slices.Max(exact.Data()), -slices.Min(exact.Data()), 1), name)
	}
	return got
}

func (s small) near(got *floats, want ...float64) {
	s.Helper()
	require.InDeltaSlice(s, want, got.Contiguous().Data()[:len(want)], 1e-6)
}

func TestRepeatedKeysDoNotBlowUp(t *testing.T) {
	eachSmall(t, func(s small) { s.outputs(s.delta(64, 0.9), 1) })
}

func TestBetaAboveOneIsNotClamped(t *testing.T) {
	eachSmall(t, func(s small) { s.outputs(s.delta(3, 1.5), 1.5, 0.75, 1.125) })
}

func TestBetaIsNotRoundedToStorage(t *testing.T) {
	eachSmall(t, func(s small) {
		for _, length := range []int{1, 2} {
			in := s.delta(length, 0)
			in.Beta.Set(0.7310586, 0, 0, 0)
			brain, _ := synth.As[tensor.BFloat16](in, outputs{})
			s.near(forward(s, brain, rule.Options{}).State, 0.7310586)
		}
	})
}

// The tests below also run with a second token that changes nothing, since a single
// one takes the decoding kernel.
func (s small) alsoInATile(test func(length int, in inputs)) {
	for _, length := range []int{1, 2} {
		in := s.delta(length, 0)
		in.Beta.Set(0.5, 0, 0, 0)
		test(length, in)
	}
}

func TestDecayComesBeforeTheCorrection(t *testing.T) {
	eachSmall(t, func(s small) {
		s.alsoInATile(func(length int, in inputs) {
			in.State, in.V = s.state([]float32{2}), s.each(length, 3)
			copy(in.G.Data(), s.gates(1, -math.Ln2).Data())
			s.outputs(in, 2)
		})
	})
}

func TestEpsilonIsInsideTheRoot(t *testing.T) {
	eachSmall(t, func(s small) {
		for width, key := range map[int]float64{1: 0.7071068, 128: 0.0880451} {
			s := s
			s.width = max(s.width, width)
			s.alsoInATile(func(length int, in inputs) {
				in.K, in.NormEpsilon = s.each(length, filled(0.001, width).Data()...), 1e-6
				s.near(forward(s, in, rule.Options{}).State, key/2)
			})
		}
	})
}

func TestZeroKey(t *testing.T) {
	eachSmall(t, func(s small) {
		s.alsoInATile(func(length int, in inputs) {
			in.K, in.NormEpsilon, in.State = s.each(length), 1e-6, s.state([]float32{2})
			s.near(s.outputs(in, 2/math.Sqrt(1+1e-6))[verify.FinalState], 2)
		})
	})
}

func TestKeyGroupsAreNotTiled(t *testing.T) {
	eachSmall(t, func(s small) {
		for _, length := range []int{1, 2} {
			in := inputs{Rule: rules.Delta, Q: filled(1, 1, length, 2, 1), K: filled(1, 1, length, 2, 1), V: filled(1, 1, length, 4, 1)}
			in.K.Set(0.5, 0, 0, 1, 0)
			s.near(s.outputs(in)[verify.O], 1, 1, 0.5, 0.5)
		}
	})
}

func TestStateIsNotTransposed(t *testing.T) {
	eachSmall(t, func(s small) {
		s.alsoInATile(func(length int, in inputs) {
			in.State, in.V = s.state([]float32{1, 2}, []float32{3, 4}), s.each(length)
			s.near(s.outputs(in)[verify.O], 0.5, 1)
		})
	})
}

func TestSteepKeyGateDoesNotOverflow(t *testing.T) {
	eachSmall(t, func(s small) {
		in := s.delta(64, 0.5)
		in.Q, in.K, in.G = s.each(64, 1, 1), s.each(64, 0.6, 0.8), s.each(64, -27.6)
		s.outputs(in, 1.25)
	})
}

func TestRWKV7RemovesBeforeTheDecay(t *testing.T) {
	eachSmall(t, func(s small) {
		for _, length := range []int{1, 2} {
			in := inputs{
				Rule: rules.DPLR, Q: s.each(length, 1, 1), K: s.each(length, 1), V: s.each(length, 1), Scale: 1,
				Own:   [rule.Owned]*floats{s.each(length, -0.6, -0.8), s.each(length, 0.3, 0.8)},
				State: s.state([]float32{1}, []float32{2}),
				G:     s.each(length, float32(math.Log(0.9)), float32(math.Log(0.6))),
			}
			s.near(s.outputs(in)[verify.O], 0.68)
		}
	})
}

// The squares of these keys overflow a float32, or vanish in it.
func TestNormAtAnyMagnitude(t *testing.T) {
	for _, width := range []int{1, 20} {
		for size, epsilon := range map[float32]float64{1e25: 1e50, 1e-25: 1e-50, 1: 1e-6} {
			in, grad := synth.Spec{Rule: rules.Delta, T: 40, H: 1, K: width, V: 20, Gate: synth.Token, Norm: true}.Make()
			for i := range in.K.Data() {
				in.K.Data()[i] *= size
				in.Q.Data()[i] *= size
			}
			in.NormEpsilon = epsilon
			requireParity(t, in, grad, rule.Options{})
		}
	}
}
