package suite

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/linattn/linattn/gla"
	"github.com/linattn/linattn/internal/check/synth"
	"github.com/linattn/linattn/internal/check/verify"
	"github.com/linattn/linattn/internal/rule"
	"github.com/linattn/linattn/internal/simd"
	"github.com/linattn/linattn/tensor"
)

// A trial is one seeded case of the sweep.
type trial struct {
	in   inputs
	grad outputs
	opt  rule.Options
	cut  int // a token inside the sequence
}

// sweep tries every chunk size from 64 to 256 and a few others, each with T
// below, at and past a boundary, and with the kinds of gate in turn.
func sweep(t *testing.T, property func(*testing.T, trial)) {
	eachRuleAndSet(t, func(t *testing.T, op *rule.Rule, set simd.Set) {
		// The sets share the code that cuts chunks, so the slower ones need only a sample.
		chunks, stride := []int{1, 16, 17, 1024}, 1
		if testing.Short() {
			chunks, stride = chunks[:3], 47
		} else if set != simd.Available()[0] {
			stride = 7
		}
		for chunk := 64; chunk <= 256; chunk += stride {
			chunks = append(chunks, chunk)
		}
		for _, c := range trials(op, chunks) {
			c.opt.Kernels = set
			if !t.Run(fmt.Sprintf("chunk=%d,T=%d", c.opt.ChunkSize, c.in.Q.Dim(1)), func(t *testing.T) { property(t, c) }) {
				return
			}
		}
	})
}

func trials(op *rule.Rule, chunks []int) (trials []trial) {
	gates := synth.Gates(op)
	for _, chunk := range chunks {
		r := rand.New(rand.NewPCG(uint64(chunk), 0))
		boundary := chunk * (1 + 40/chunk + r.IntN(2)*min(256/chunk, 1))
		for i, length := range []int{boundary - 1 - r.IntN(3), boundary, boundary + 1 + r.IntN(2)*r.IntN(20)} {
			in, grad := synth.Spec{
				Rule: op, Norm: chunk%2 == 0, T: length, H: 1, K: 5 + 2*r.IntN(8), V: 5 + 2*r.IntN(8),
				Gate: gates[(chunk+2*i)%len(gates)], State: r.IntN(3) > 0, Seed: r.Uint64(),
			}.Make()
			trials = append(trials, trial{in, grad, rule.Options{ChunkSize: chunk}, 1 + r.IntN(length-1)})
		}
	}
	return trials
}

func forward[E gla.Element](t require.TestingT, in rule.Args[E, float32], opt rule.Options) rule.Results[E, float32] {
	out, err := rule.Forward(in, opt)
	require.NoError(t, err)
	return out
}

func TestParityAtEveryChunkSize(t *testing.T) {
	sweep(t, func(t *testing.T, c trial) {
		got := run(t, c.in, c.grad, c.opt)
		requireAgrees(t, expect(t, c.in, c.grad), got)
		for name, want := range run(t, c.in, c.grad, rule.Options{}) {
			if name != verify.DGamma {
				requireClose(t, name, want, got[name])
			}
		}
	})
}

func TestCausality(t *testing.T) {
	sweep(t, func(t *testing.T, c trial) {
		changed := clone(c.in)
		future := tokens(changed, c.cut, c.in.Q.Dim(1))
		future.Gamma, future.State = nil, nil
		for _, x := range inputFields(&future) {
			for i := range (*x).Data() {
				(*x).Data()[i] /= 2
			}
		}
		want, got := forward(t, c.in, c.opt).O, forward(t, changed, c.opt).O
		requireSameBits(t, want.Slice(1, 0, c.cut), got.Slice(1, 0, c.cut))
		require.NotEqual(t, want.At(0, c.cut, 0, 0), got.At(0, c.cut, 0, 0))
	})
}

func TestLinearityInV(t *testing.T) {
	sweep(t, func(t *testing.T, c trial) {
		combine := func(a, b *floats) *floats {
			sum, err := tensor.AddScaled(a, -2, b)
			require.NoError(t, err)
			return sum
		}
		other, both := c.in, c.in
		other.V, other.State, both.V = c.grad.O, nil, combine(c.in.V, c.grad.O)
		a, b, got := forward(t, c.in, c.opt), forward(t, other, c.opt), forward(t, both, c.opt)
		requireClose(t, verify.O, combine(a.O, b.O), got.O)
		requireClose(t, verify.FinalState, combine(a.State, b.State), got.State)
	})
}

func TestSplitEqualsWhole(t *testing.T) {
	sweep(t, func(t *testing.T, c trial) {
		end := c.in.Q.Dim(1)
		first, second := tokens(c.in, 0, c.cut), tokens(c.in, c.cut, end)
		second.State = forward(t, first, c.opt).State
		late := run(t, second, outputs{O: c.grad.O.Slice(1, c.cut, end), State: c.grad.State}, c.opt)
		early := run(t, first, outputs{O: c.grad.O.Slice(1, 0, c.cut), State: late[verify.DState]}, c.opt)
		for name, whole := range run(t, c.in, c.grad, c.opt) {
			switch name {
			case verify.FinalState:
				requireClose(t, name, whole, late[name])
			case verify.DState:
				requireClose(t, name, whole, early[name])
			case verify.DGamma:
			default:
				joined, err := tensor.FromSlice(slices.Concat(early[name].Data(), late[name].Data()), whole.Shape()...)
				require.NoError(t, err)
				requireClose(t, name, whole, joined)
			}
		}
	})
}

// The chunk size shows in the rounding, so an option that was ignored would not.
func TestChunkSizeIsHonoured(t *testing.T) {
	eachRule(t, func(t *testing.T, op *rule.Rule) {
		in, grad := synth.Spec{Rule: op, T: 200, H: 1, K: 16, V: 16, Gate: synth.Token}.Make()
		short, long := run(t, in, grad, rule.Options{ChunkSize: 64}), run(t, in, grad, rule.Options{ChunkSize: 128})
		for _, name := range []string{verify.O, verify.DQ} {
			requireSameBits(t, short[name].Slice(1, 0, 64), long[name].Slice(1, 0, 64))
			require.NotEqual(t, short[name].Slice(1, 64, 65), long[name].Slice(1, 64, 65))
		}
		require.NotEqual(t, short[verify.DV], long[verify.DV])
	})
}
