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

// These are more kinds of fault that have shipped in other kernels, here in the delta rule and DPLR.

// A smallCase is a call that can be worked out by hand. Its vectors are padded with zeros to
// a width, and its gates are of one kind.
type smallCase struct {
	t     *testing.T
	gate  synth.Gate
	width int
	opt   rule.Options
}

// eachSmallCase covers every instruction set, with widths below, at and past a vector's.
func eachSmallCase(t *testing.T, test func(smallCase)) {
	testkit.EachSet(t, func(t *testing.T, set simd.Set) {
		for _, gate := range []synth.Gate{synth.Token, synth.Key} {
			for width, chunk := range map[int]int{2: 64, 16: 0, 35: 64} {
				t.Run(fmt.Sprintf("%s,K=%d", gate, width), func(t *testing.T) {
					opt := rule.Options{ChunkSize: chunk, Kernels: set}
					test(smallCase{t: t, gate: gate, width: width, opt: opt})
				})
			}
		}
	})
}

// stepAndTile are the shortest lengths that take the decoding kernel, and the chunked one.
var stepAndTile = []int{1, 2}

// repeat returns the same vector for each of so many tokens.
func (s smallCase) repeat(length int, vector ...float32) *floats {
	x := zeros(1, length, 1, s.width)
	for row := range slices.Chunk(x.Data(), s.width) {
		copy(row, vector)
	}
	return x
}

// state returns a state with these rows in its corner.
func (s smallCase) state(rows ...[]float32) *floats {
	x := zeros(1, 1, s.width, s.width)
	for i, row := range rows {
		copy(x.Data()[i*s.width:], row)
	}
	return x
}

// delta returns the delta rule with q = k = v = 1, a scale of 1 and no decay.
func (s smallCase) delta(length int, beta float32) inputs {
	one := s.repeat(length, 1)
	in := inputs{Rule: rules.Delta, Q: one, K: one, V: one, Beta: filled(beta, 1, length, 1), Scale: 1}
	in.G = zeros(1, length, 1)
	if s.gate == synth.Key {
		in.G = zeros(one.Shape()...)
	}
	return in
}

// eachSingleWrite runs a test of one token with β = 0.5. It runs it again with a second token that
// changes nothing, so that both kernels are covered.
func (s smallCase) eachSingleWrite(test func(length int, in inputs)) {
	for _, length := range stepAndTile {
		in := s.delta(length, 0)
		in.Beta.Set(0.5, 0, 0, 0)
		test(length, in)
	}
}

// call has ones for the gradient at O.
func (s smallCase) call(in inputs) call {
	return call{t: s.t, in: in, grad: outputs{O: filled(1, in.V.Shape()...)}, opt: s.opt}
}

// run also holds every result to the oracle's. Constant inputs make some gradients cancel, so the
// error that it allows is absolute.
func (s smallCase) run(in inputs) verify.Results {
	c := s.call(in)
	want := c.expect()
	got := c.run()
	for name, result := range got {
		exact := want[name].Data()
		allowed := 1e-5 * max(slices.Max(exact), -slices.Min(exact), 1)
		for i, x := range result.Data() {
			isClose := math.Abs(float64(x)-exact[i]) <= allowed
			if !isClose {
				s.t.Fatalf("element %d of %s is %v, want %v", i, name, x, exact[i])
			}
		}
	}
	return got
}

// requireLastOutputs requires the first element of O at each of the last tokens.
func (s smallCase) requireLastOutputs(got verify.Results, want ...float64) {
	s.t.Helper()
	firstElements := at(at(got[verify.O], headAxis, 0), lastAxis, 0)
	length := firstElements.Dim(tokenAxis)
	s.requireStartsWith(firstElements.Slice(tokenAxis, length-len(want), length), want...)
}

// requireStartsWith requires the first elements of a tensor.
func (s smallCase) requireStartsWith(got *floats, want ...float64) {
	s.t.Helper()
	require.InDeltaSlice(s.t, want, got.Contiguous().Data()[:len(want)], 1e-6)
}

func TestRepeatedKeysDoNotBlowUp(t *testing.T) {
	eachSmallCase(t, func(s smallCase) { s.requireLastOutputs(s.run(s.delta(64, 0.9)), 1) })
}

func TestBetaAboveOneIsNotClamped(t *testing.T) {
	eachSmallCase(t, func(s smallCase) { s.requireLastOutputs(s.run(s.delta(3, 1.5)), 1.5, 0.75, 1.125) })
}

func TestBetaIsNotRoundedToStorage(t *testing.T) {
	const beta = 0.7310586
	eachSmallCase(t, func(s smallCase) {
		s.eachSingleWrite(func(_ int, in inputs) {
			in.Beta.Set(beta, 0, 0, 0)
			s.requireStartsWith(storedAs[tensor.BFloat16](s.call(in)).forward().State, beta)
		})
	})
}

// The state of 2 is halved, and then moves half of the way to 3.
func TestDecayComesBeforeTheCorrection(t *testing.T) {
	eachSmallCase(t, func(s smallCase) {
		s.eachSingleWrite(func(length int, in inputs) {
			in.State = s.state([]float32{2})
			in.V = s.repeat(length, 3)
			fill(at(in.G, tokenAxis, 0), -math.Ln2)
			s.requireLastOutputs(s.run(in), 2)
		})
	})
}

// With n elements of 0.001 and an ε of 1e-6, each element of the normalised key is 1/√(n + 1).
func TestEpsilonIsInsideTheRoot(t *testing.T) {
	eachSmallCase(t, func(s smallCase) {
		for _, elements := range []int{1, 128} {
			s.width = max(s.width, elements)
			s.eachSingleWrite(func(length int, in inputs) {
				in.K = s.repeat(length, filled(0.001, elements).Data()...)
				in.NormEpsilon = 1e-6
				s.requireStartsWith(s.call(in).forward().State, 0.5/math.Sqrt(float64(elements+1)))
			})
		}
	})
}

func TestZeroKey(t *testing.T) {
	eachSmallCase(t, func(s smallCase) {
		s.eachSingleWrite(func(length int, in inputs) {
			in.K = s.repeat(length)
			in.NormEpsilon = 1e-6
			in.State = s.state([]float32{2})
			got := s.run(in)
			s.requireLastOutputs(got, 2/math.Sqrt(1+1e-6))
			s.requireStartsWith(got[verify.FinalState], 2)
		})
	})
}

func TestKeyGroupsAreNotTiled(t *testing.T) {
	eachSmallCase(t, func(s smallCase) {
		for _, length := range stepAndTile {
			ones := func(heads int) *floats { return filled(1, 1, length, heads, 1) }
			in := inputs{Rule: rules.Delta, Q: ones(2), K: ones(2), V: ones(4)}
			in.K.Set(0.5, 0, 0, 1, 0)
			s.requireStartsWith(s.run(in)[verify.O], 1, 1, 0.5, 0.5)
		}
	})
}

// The token halves the state's first row, and then reads it.
func TestStateIsNotTransposed(t *testing.T) {
	eachSmallCase(t, func(s smallCase) {
		s.eachSingleWrite(func(length int, in inputs) {
			in.State = s.state([]float32{1, 2}, []float32{3, 4})
			in.V = s.repeat(length)
			s.requireStartsWith(s.run(in)[verify.O], 0.5, 1)
		})
	})
}

func TestSteepKeyGateDoesNotOverflow(t *testing.T) {
	const length = 64
	eachSmallCase(t, func(s smallCase) {
		in := s.delta(length, 0.5)
		in.Q = s.repeat(length, 1, 1)
		in.K = s.repeat(length, 0.6, 0.8)
		in.G = s.repeat(length, -27.6) // the second key does not decay
		s.requireLastOutputs(s.run(in), 1.25)
	})
}

func TestRWKV7RemovesBeforeTheDecay(t *testing.T) {
	eachSmallCase(t, func(s smallCase) {
		for _, length := range stepAndTile {
			in := inputs{
				Rule:  rules.DPLR,
				Q:     s.repeat(length, 1, 1),
				K:     s.repeat(length, 1),
				V:     s.repeat(length, 1),
				Own:   [rule.Owned]*floats{s.repeat(length, -0.6, -0.8), s.repeat(length, 0.3, 0.8)},
				G:     s.repeat(length, float32(math.Log(0.9)), float32(math.Log(0.6))),
				State: s.state([]float32{1}, []float32{2}),
				Scale: 1,
			}
			s.requireStartsWith(s.run(in)[verify.O], 0.68)
		}
	})
}

// The squares of these keys overflow a float32, or vanish in it.
func TestNormAtAnyMagnitude(t *testing.T) {
	for _, width := range []int{1, 20} {
		for magnitude, epsilon := range map[float32]float64{1e25: 1e50, 1e-25: 1e-50, 1: 1e-6} {
			spec := synth.Spec{Rule: rules.Delta, T: 40, H: 1, K: width, V: 20, Gate: synth.Token, Norm: true}
			c := draw(t, spec)
			scale(c.in.Q, magnitude)
			scale(c.in.K, magnitude)
			c.in.NormEpsilon = epsilon
			c.requireParity(c.expect())
		}
	}
}
