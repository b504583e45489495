package ref_test

import (
	"math"
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/linattn/linattn/gla"
	"github.com/linattn/linattn/internal/check/rules"
	"github.com/linattn/linattn/internal/check/synth"
	"github.com/linattn/linattn/ref"
	"github.com/linattn/linattn/tensor"
)

func widenGLA(in rules.Args) ref.Inputs {
	return ref.Widen(gla.Inputs[float32]{
		Q:       in.Q,
		K:       in.K,
		V:       in.V,
		Gamma:   in.Gamma,
		G:       in.G,
		State:   in.State,
		Offsets: in.Offsets,
		Scale:   in.Scale,
	})
}

// eachProblem is eachProblemOf for gla.
func eachProblem(t *testing.T, test func(*testing.T, ref.Inputs, ref.Outputs)) {
	eachProblemOf(t, rules.GLA, func(t *testing.T, in rules.Args, grad ref.Outputs) {
		test(t, widenGLA(in), grad)
	})
}

// A quadraticForm computes one sequence of gla with no recurrence, by relating every pair of tokens.
type quadraticForm struct {
	ref.Inputs
	sequence   int
	batch      int
	start, end int // its tokens
}

func newQuadraticForm(in ref.Inputs, sequence int) quadraticForm {
	if in.Offsets == nil {
		return quadraticForm{Inputs: in, sequence: sequence, batch: sequence, end: in.Q.Dim(1)}
	}
	return quadraticForm{Inputs: in, sequence: sequence, start: in.Offsets[sequence], end: in.Offsets[sequence+1]}
}

// decay returns how much a row of a state decays after token from, up to and including token to.
func (f quadraticForm) decay(from, to, head, row int) float64 {
	var sum float64
	for token := from + 1; token <= to; token++ {
		if f.Gamma != nil {
			sum += f.Gamma.At(head)
		}
		if f.G != nil {
			index := []int{f.batch, token, head, row}
			sum += f.G.At(index[:f.G.Rank()]...)
		}
	}
	return math.Exp(sum)
}

// state returns one element of a state after a token.
func (f quadraticForm) state(token, head, row, col int) float64 {
	var sum float64
	if f.State != nil {
		sum = f.decay(f.start-1, token, head, row) * f.State.At(f.sequence, head, row, col)
	}
	keyHead := head * f.K.Dim(2) / f.V.Dim(2)
	for earlier := f.start; earlier <= token; earlier++ {
		write := f.K.At(f.batch, earlier, keyHead, row) * f.V.At(f.batch, earlier, head, col)
		sum += f.decay(earlier, token, head, row) * write
	}
	return sum
}

// output returns one element of O.
func (f quadraticForm) output(token, outputHead, col int) float64 {
	outputHeads := max(f.Q.Dim(2), f.V.Dim(2))
	queryHead := outputHead * f.Q.Dim(2) / outputHeads
	stateHead := outputHead * f.V.Dim(2) / outputHeads
	var sum float64
	for row := range f.K.Dim(3) {
		sum += f.Q.At(f.batch, token, queryHead, row) * f.state(token, stateHead, row, col)
	}
	return f.Scale * sum
}

func TestForwardMatchesQuadraticForm(t *testing.T) {
	eachProblem(t, func(t *testing.T, in ref.Inputs, _ ref.Outputs) {
		out, err := ref.Forward(in)
		require.NoError(t, err)
		for n := range out.State.Dim(0) {
			f := newQuadraticForm(in, n)
			for col := range in.V.Dim(3) {
				for head := range out.O.Dim(2) {
					for token := f.start; token < f.end; token++ {
						require.InDelta(t, f.output(token, head, col), out.O.At(f.batch, token, head, col), 1e-13)
					}
				}
				for head := range out.State.Dim(1) {
					for row := range out.State.Dim(2) {
						want := f.state(f.end-1, head, row, col)
						require.InDelta(t, want, out.State.At(n, head, row, col), 1e-13)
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
			[]*wide{in.Q, in.K, in.V, in.Gamma, in.G, in.State},
			[]*wide{d.Q, d.K, d.V, d.Gamma, d.G, d.State})
	})
}

func TestCoresChangeNothing(t *testing.T) {
	eachProblem(t, func(t *testing.T, in ref.Inputs, grad ref.Outputs) {
		onCores := func(cores int) ref.Gradients {
			defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(cores))
			d, err := ref.Backward(in, grad)
			require.NoError(t, err)
			return d
		}
		require.Equal(t, onCores(1), onCores(5))
	})
}

func TestViewsChangeNothing(t *testing.T) {
	eachProblem(t, func(t *testing.T, in ref.Inputs, grad ref.Outputs) {
		want, err := ref.Backward(in, grad)
		require.NoError(t, err)

		// Each tensor of four axes is stored with them in reverse order.
		for _, x := range []**wide{&in.Q, &in.K, &in.V, &in.G, &in.State, &grad.O, &grad.State} {
			if *x != nil && (*x).Rank() == 4 {
				*x = (*x).Permute(3, 2, 1, 0).Contiguous().Permute(3, 2, 1, 0)
			}
		}
		got, err := ref.Backward(in, grad)
		require.NoError(t, err)
		require.InDeltaSlice(t, want.Q.Data(), got.Q.Data(), 1e-13)
		require.InDeltaSlice(t, want.K.Data(), got.K.Data(), 1e-13)
		require.InDeltaSlice(t, want.V.Data(), got.V.Data(), 1e-13)
	})
}

func TestBackwardKeepsFewStates(t *testing.T) {
	const tokens, width = 2500, 64
	narrow, narrowGrad := synth.Spec{Rule: rules.GLA, T: tokens, H: 1, K: width, V: width}.Make()
	in := widenGLA(narrow)
	grad := ref.Outputs{O: tensor.Convert[float64](narrowGrad.O)}

	var meter ref.Meter
	require.Zero(t, meter.Fraction())
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	_, err := meter.Backward(in, grad)
	runtime.ReadMemStats(&after)
	require.NoError(t, err)
	require.Equal(t, 1.0, meter.Fraction())

	const bytesOfEveryState = 8 * tokens * width * width
	require.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(bytesOfEveryState/5))
}
