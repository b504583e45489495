package neural_test

import (
	"math"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/linattn/linattn/internal/neural"
	"github.com/linattn/linattn/internal/simd"
	"github.com/linattn/linattn/internal/test/testkit"
	"github.com/linattn/linattn/internal/work/rowwise"
)

// A weightedDecay is a decay that has an A and a bias.
type weightedDecay interface {
	rowwise.Kernel
	Backward(g gradient, dA, dBias simd.View, workers int)
}

// testDecay holds a decay and its gradients to a formula for the gate of a biased input.
func testDecay(
	t *testing.T, a *floats, gate func(a, biased float64) float64,
	build func(set simd.Set, a, bias []float32) weightedDecay,
) {
	const gatesPerHead = 7
	rows := 3300 // enough for two tasks
	if testing.Short() {
		rows = 50
	}
	heads := a.Dim(1)
	cols := heads * gatesPerHead
	bias, x, dy := normal(2, 1, cols), normal(3, rows, cols), normal(4, rows, cols)
	logRate := func(col int) float64 { return at(a, 0, col/gatesPerHead) }
	biased := func(row, col int) float64 { return at(x, row, col) + at(bias, 0, col) }

	gates := exact(rows, cols, func(i, j int) float64 { return gate(logRate(j), biased(i, j)) })
	dx := exact(rows, cols, func(i, j int) float64 {
		return at(dy, i, j) * derivative(func(x float64) float64 { return gate(logRate(j), x) }, biased(i, j))
	})
	dA := exact(1, heads, func(_, h int) float64 {
		return 1 + sum(rows*gatesPerHead, func(n int) float64 {
			i, j := n/gatesPerHead, h*gatesPerHead+n%gatesPerHead
			return at(dy, i, j) * derivative(func(a float64) float64 { return gate(a, biased(i, j)) }, logRate(j))
		})
	})
	dBias := exact(1, cols, func(_, j int) float64 {
		return 1 + sum(rows, func(i int) float64 { return dx.At(i, j) })
	})

	testkit.EachSet(t, func(t *testing.T, set simd.Set) {
		decay := build(set, a.Data(), bias.Data())
		got := onAnyLayout(t, func(r *trial) {
			rowwise.Run(set, decay, r.output(rows, cols), r.input(x), simd.View{}, r.workers)
			d := r.update(dy)
			g := gradient{DX: d, DY: d, X: r.input(x)}
			decay.Backward(g, r.update(filled(1, 1, heads)), r.update(filled(1, 1, cols)), r.workers)
		})
		requireClose(t, got[0], gates)
		requireClose(t, got[1], dx)
		requireClose(t, got[2], dA)
		requireClose(t, got[3], dBias)

		alone := filled(1, 1, cols)
		decay.Backward(gradient{DY: view(dy), X: view(x)}, simd.View{}, view(alone), 0)
		require.Equal(t, got[3].Data(), alone.Data())
	})
}

func softplusGate(a, biased float64) float64 { return -math.Exp(a) * softplus(biased) }

func TestSoftplusDecay(t *testing.T) {
	build := func(set simd.Set, a, bias []float32) weightedDecay { return neural.NewSoftplusDecay(set, a, bias) }
	t.Run("moderate", func(t *testing.T) { testDecay(t, normal(1, 1, 3), softplusGate, build) })
	t.Run("extreme", func(t *testing.T) { testDecay(t, filled(17, 1, 1), softplusGate, build) })
}

func TestSoftplusDecayAtAnyMagnitude(t *testing.T) {
	x := everyMagnitude(t)
	testkit.EachSet(t, func(t *testing.T, set simd.Set) {
		for _, logRate := range []float32{-120, -3, 0, 100} {
			decay := neural.NewSoftplusDecay(set, []float32{logRate}, make([]float32, x.Dim(1)))
			got := filled(nan, x.Shape()...)
			rowwise.Run(set, decay, view(got), view(x), simd.View{}, 0)
			requireElements(t, x, got, func(x float64) float64 { return softplusGate(float64(logRate), x) })
		}
	})
}

func TestBoundedDecay(t *testing.T) {
	const bound = -5
	gate := func(a, biased float64) float64 { return bound * sigmoid(math.Exp(a)*biased) }
	testDecay(t, normal(1, 1, 3), gate, func(set simd.Set, a, bias []float32) weightedDecay {
		return neural.NewBoundedDecay(set, a, bias, bound)
	})
}

func TestLogSigmoidBackward(t *testing.T) {
	const tau = 16
	x := everyMagnitude(t)
	testkit.EachSet(t, func(t *testing.T, set simd.Set) {
		d := filled(2, x.Shape()...)
		g := gradient{DX: view(d), DY: view(d), X: view(x)}
		rowwise.Backward(set, neural.LogSigmoidBackward(set, tau), g, 0)
		requireElements(t, x, d, func(x float64) float64 { return 2 * sigmoid(-x) / tau })
	})
}
