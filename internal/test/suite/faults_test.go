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

// Each test here is a kind of fault that has shipped in another kernel, shown on gla with
// results that can be worked out by hand.

// A scalarCase is one way to present the recurrence s = exp(g)·s + 1 to gla. Every element of Q,
// K and V is 1 and the scale is 1/K, so every element of the state and of O is that s.
type scalarCase struct {
	t     *testing.T
	gate  synth.Gate
	width int
	opt   rule.Options
}

var (
	varyingGates  = []synth.Gate{synth.Token, synth.Key, synth.GammaToken, synth.GammaKey}
	decayingGates = append([]synth.Gate{synth.Gamma}, varyingGates...)
	everyGate     = append([]synth.Gate{synth.None}, decayingGates...)
)

// eachScalarCase covers every instruction set, with widths below, at and past a vector's.
func eachScalarCase(t *testing.T, gates []synth.Gate, test func(scalarCase)) {
	testkit.EachSet(t, func(t *testing.T, set simd.Set) {
		for _, gate := range gates {
			for width, chunk := range map[int]int{1: 64, 16: 0, 19: 64} {
				t.Run(fmt.Sprintf("%s,K=%d", gate, width), func(t *testing.T) {
					opt := rule.Options{ChunkSize: chunk, Kernels: set}
					test(scalarCase{t: t, gate: gate, width: width, opt: opt})
				})
			}
		}
	})
}

// ones returns a call whose gates add up to g at every token. The gradient at O is ones too.
func (s scalarCase) ones(length int, g float32) call {
	x := filled(1, 1, length, 1, s.width)
	in := inputs{Rule: rules.GLA, Q: x, K: x, V: x, Scale: 1 / float64(s.width)}
	switch s.gate {
	case synth.Gamma:
		in.Gamma = filled(g, 1)
	case synth.Token:
		in.G = filled(g, 1, length, 1)
	case synth.Key:
		in.G = filled(g, x.Shape()...)
	case synth.GammaToken:
		in.Gamma = filled(g/2, 1)
		in.G = filled(g/2, 1, length, 1)
	case synth.GammaKey:
		in.Gamma = filled(g/2, 1)
		in.G = filled(g/2, x.Shape()...)
	}
	return call{t: s.t, in: in, grad: outputs{O: x}, opt: s.opt}
}

// onesWithNoWrites has keys of zeros, so that the state only decays.
func (s scalarCase) onesWithNoWrites(length int, g float32) call {
	c := s.ones(length, g)
	c.in.K = zeros(c.in.K.Shape()...)
	return c
}

// setGate sets all of G at one token.
func setGate(c call, token int, g float32) { fill(at(c.in.G, tokenAxis, token), g) }

// states returns one constant state for each value.
func (s scalarCase) states(values ...float32) *floats {
	states := zeros(len(values), 1, s.width, s.width)
	for n, value := range values {
		fill(at(states, sequenceAxis, n), value)
	}
	return states
}

// run also holds every result to the oracle's.
func (s scalarCase) run(c call) verify.Results {
	got := c.run()
	c.requireAgrees(c.expect(), got)
	return got
}

// requireAlong requires the first indices of an axis to hold one value each, throughout.
func (s scalarCase) requireAlong(got *floats, axis int, want ...float64) {
	s.t.Helper()
	for i, value := range want {
		elements := at(got, axis, i).Contiguous().Data()
		require.InDelta(s.t, value, slices.Min(elements), 5e-6*value, "index %d", i)
		require.InDelta(s.t, value, slices.Max(elements), 5e-6*value, "index %d", i)
	}
}

// requireAll requires every element to hold one value.
func (s scalarCase) requireAll(got *floats, want float64) {
	s.t.Helper()
	s.requireAlong(got, 0, slices.Repeat([]float64{want}, got.Dim(0))...)
}

func TestSteepKeyBesideShallowOne(t *testing.T) {
	const length, steep, shallow = 128, -10, -0.001
	geometricSum := func(g float64) float64 { return math.Expm1(length*g) / math.Expm1(g) }
	eachScalarCase(t, []synth.Gate{synth.Key}, func(s scalarCase) {
		s.width++ // so that there are at least two keys
		c := s.ones(length, shallow).withChunk(length)
		for token := range length {
			c.in.G.Set(steep, 0, token, 0, 0)
		}
		const keyAxis = 2
		s.requireAlong(s.run(c)[verify.FinalState], keyAxis, geometricSum(steep), geometricSum(shallow))
	})
}

// firstOutputs are those of the first four tokens when g is -0.1.
var firstOutputs = []float64{1, 1.904837, 2.723568, 3.464386}

func TestResetGate(t *testing.T) {
	eachScalarCase(t, varyingGates, func(s scalarCase) {
		for _, reset := range []float32{-inf, -3e37, -1e4} {
			c := s.ones(8, -0.1)
			setGate(c, 4, reset)
			got := s.run(c)
			s.requireAlong(got[verify.O], tokenAxis, slices.Repeat(firstOutputs, 2)...)
			s.requireAll(at(got[verify.DG], tokenAxis, 4), 0)
		}
	})
}

func TestResetInGamma(t *testing.T) {
	eachScalarCase(t, []synth.Gate{synth.Gamma}, func(s scalarCase) {
		c := s.ones(70, -inf)
		c.in.State = s.states(1e30)
		c.grad.State = s.states(1)
		got := s.run(c)
		s.requireAll(got[verify.O], 1)
		s.requireAll(got[verify.DGamma], 0)
		s.requireAll(got[verify.DState], 0)
	})
}

func TestLargeGateDoesNotSwallowLaterOnes(t *testing.T) {
	eachScalarCase(t, varyingGates, func(s scalarCase) {
		c := s.ones(70, -0.1)
		setGate(c, 0, -1e8)
		s.requireAlong(s.run(c)[verify.O], tokenAxis, firstOutputs...)
	})
}

func TestStrongGatesAtTileEdges(t *testing.T) {
	eachScalarCase(t, varyingGates, func(s scalarCase) {
		for _, edges := range [][]int{{15, 16, 63, 64}, {15, 64}, {16, 63}} {
			c := s.ones(82, -0.01)
			for _, token := range edges {
				setGate(c, token, -200)
			}
			o := s.run(c)[verify.O]
			for _, token := range edges {
				s.requireAll(at(o, tokenAxis, token), 1)
			}
		}
	})
}

// The last chunk has one token. Padding it must not decay the state, which tends to 1/(1 - e⁻²).
func TestPaddedTail(t *testing.T) {
	eachScalarCase(t, decayingGates, func(s scalarCase) {
		c := s.ones(65, -2)
		c.grad.State = s.states(1)
		s.requireAll(s.run(c)[verify.FinalState], 1.156518)
	})
}

func TestPartialLastChunk(t *testing.T) {
	eachScalarCase(t, decayingGates, func(s scalarCase) {
		for _, length := range []int{1, 63, 64, 65, 70, 128} {
			c := s.onesWithNoWrites(length, -0.1)
			c.in.State = s.states(1)
			s.requireAll(s.run(c)[verify.FinalState], math.Exp(-0.1*float64(length)))
		}
	})
}

func TestStateIsCarriedBetweenChunks(t *testing.T) {
	want := make([]float64, 200)
	for token := range want {
		want[token] = math.Exp(-0.01 * float64(token))
	}
	eachScalarCase(t, decayingGates, func(s scalarCase) {
		// Only the first token writes.
		c := s.ones(len(want), -0.01)
		c.in.V = zeros(c.in.V.Shape()...)
		fill(at(c.in.V, tokenAxis, 0), 1)
		s.requireAlong(s.run(c)[verify.O], tokenAxis, want...)
	})
}

func TestInitialStateCounts(t *testing.T) {
	eachScalarCase(t, everyGate, func(s scalarCase) {
		c := s.ones(3, 0)
		c.in.State = s.states(5)
		s.requireAlong(s.run(c)[verify.O], tokenAxis, 6, 7, 8)
	})
}

func TestFinalStateGradientReachesGates(t *testing.T) {
	const length = 3
	decayed := math.Exp(-0.1 * length)
	eachScalarCase(t, decayingGates, func(s scalarCase) {
		c := s.onesWithNoWrites(length, -0.1)
		c.in.State = s.states(1)
		c.grad = outputs{State: s.states(1)}
		got := s.run(c)

		s.requireAll(got[verify.DState], decayed)
		total := length * decayed * float64(s.width*s.width) // of all the gates' gradients
		if c.in.G != nil {
			s.requireAll(got[verify.DG], total/float64(len(c.in.G.Data())))
		}
		if c.in.Gamma != nil {
			s.requireAll(got[verify.DGamma], total)
		}
	})
}

func TestSequenceStartsInsideChunk(t *testing.T) {
	eachScalarCase(t, decayingGates, func(s scalarCase) {
		c := s.onesWithNoWrites(76, -0.1)
		c.in.Offsets = []int{0, 5, 75, 76}
		c.in.State = s.states(1, 2, 3)
		c.grad.State = c.in.State
		s.requireAlong(s.run(c)[verify.FinalState], sequenceAxis, math.Exp(-0.5), 2*math.Exp(-7), 3*math.Exp(-0.1))
	})
}

// An empty sequence passes its state forwards, and the gradient at it backwards.
func TestEmptySequences(t *testing.T) {
	eachScalarCase(t, everyGate, func(s scalarCase) {
		for length, offsets := range map[int][]int{7: {0, 0, 3, 3, 7}, 0: {0, 0, 0, 0, 0}} {
			c := s.ones(length, -0.1)
			c.in.Offsets = offsets
			c.in.State = s.states(1, 2, 3, 4)
			c.grad.State = s.states(5, 6, 7, 8)
			got := s.run(c)
			for _, n := range []int{0, 2} {
				empty := span{sequenceAxis, n, n + 1}
				c.requireSameBits(verify.FinalState, empty.of(c.in.State), empty.of(got[verify.FinalState]))
				c.requireSameBits(verify.DState, empty.of(c.grad.State), empty.of(got[verify.DState]))
			}
		}
	})
}

// One of Q, K and V has two heads, which are 1 and 10 at the first token, and each serves three outputs.
func TestGroupsAreContiguous(t *testing.T) {
	eachScalarCase(t, []synth.Gate{synth.None}, func(s scalarCase) {
		for _, length := range stepAndTile {
			two := filled(1, 1, length, 2, s.width)
			six := filled(1, 1, length, 6, s.width)
			unequal := copyOf(two)
			fill(at(at(unequal, tokenAxis, 0), headAxis, 1), 10)

			for _, heads := range []inputs{
				{Q: two, K: unequal, V: six},
				{Q: unequal, K: two, V: six},
				{Q: six, K: two, V: unequal},
			} {
				c := s.ones(length, 0)
				c.in.Q, c.in.K, c.in.V = heads.Q, heads.K, heads.V
				c.grad.O = six
				s.requireAlong(at(s.run(c)[verify.O], tokenAxis, 0), headAxis, 1, 1, 1, 10, 10, 10)
			}
		}
	})
}

func TestStaleScratch(t *testing.T) {
	withProcs(t, 1) // so that the next call gets the same scratch
	eachScalarCase(t, everyGate, func(s scalarCase) {
		dirty := s.ones(80, -0.1)
		fill(dirty.in.Q, nan) // which is K, V and the gradient at O too
		dirty.in.State = s.states(nan)
		dirty.grad.State = dirty.in.State
		for _, length := range []int{1, 2, 7, 67} {
			dirty.run()
			s.requireAlong(s.run(s.ones(length, -0.1))[verify.O], tokenAxis, 1)
		}
	})
}

// A bfloat16 counter would stop at 256, and a float16 one at 2,048.
func TestStateIsNotKeptIn16Bits(t *testing.T) {
	eachScalarCase(t, []synth.Gate{synth.None, synth.Key}, func(s scalarCase) {
		s.requireAll(storedAs[tensor.BFloat16](s.ones(300, 0)).decode(0).State, 300)
		s.requireAll(storedAs[tensor.Float16](s.ones(2100, 0)).decode(2049).State, 2100)
	})
}
