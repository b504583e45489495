package neural_test

import (
	"math"
	"testing"

	"github.com/linattn/linattn/internal/neural"
	"github.com/linattn/linattn/internal/simd"
	"github.com/linattn/linattn/internal/test/testkit"
	"github.com/linattn/linattn/internal/work/rowwise"
)

type gradient = rowwise.Gradient[simd.View]

var activations = map[neural.Activation]func(float64) float64{
	neural.Identity:    identity,
	neural.Sigmoid:     sigmoid,
	neural.SiLU:        silu,
	neural.Softplus:    softplus,
	neural.ReLUSquared: reluSquared,
}

func TestActivations(t *testing.T) {
	inputs := []*floats{normal(1, 3, 1), normal(1, 1900, 37), normal(1, 1, 70000)}
	testkit.EachSet(t, func(t *testing.T, set simd.Set) {
		for activation, f := range activations {
			inPlace := everyMagnitude(t)
			rowwise.Run(set, activation.On(set), view(inPlace), view(inPlace), simd.View{}, 0)
			requireElements(t, everyMagnitude(t), inPlace, f)
		}
		for _, x := range inputs {
			got := onAnyLayout(t, func(r *trial) {
				dst := r.output(x.Dim(0), x.Dim(1))
				rowwise.Run(set, neural.SiLU.On(set), dst, r.input(x), simd.View{}, r.workers)
			})
			requireElements(t, x, got[0], silu)
		}
	})
}

func TestSlopesAtAnyMagnitude(t *testing.T) {
	sigmoidSlope := func(x float64) float64 { return sigmoid(x) * sigmoid(-x) }
	secondTerm := func(x float64) float64 { return min(max(x, -1e4), 1e4) * sigmoidSlope(x) }
	testkit.EachSet(t, func(t *testing.T, set simd.Set) {
		x := everyMagnitude(t)
		slopes := func(a neural.Activation) *floats {
			d := filled(1, x.Shape()...)
			rowwise.Backward(set, a.On(set), gradient{DX: view(d), DY: view(d), X: view(x)}, 0)
			return d
		}
		requireElements(t, x, slopes(neural.Sigmoid), sigmoidSlope)
		requireElements(t, x, slopes(neural.Softplus), sigmoid)
		requireElements(t, x, slopes(neural.ReLUSquared), func(x float64) float64 { return 2 * max(x, 0) })

		// SiLU's slope passes through 0, where only its two terms can have small relative errors.
		requireWithin(t, x, slopes(neural.SiLU),
			func(x float64) float64 { return sigmoid(x) + secondTerm(x) },
			func(x float64) float64 { return 5e-7 * (sigmoid(x) + math.Abs(secondTerm(x))) })
	})
}

func TestGateProducts(t *testing.T) {
	const rows, cols = 120, 37
	x, z, dy := normal(1, rows, cols), normal(2, rows, cols), normal(3, rows, cols)
	testkit.EachSet(t, func(t *testing.T, set simd.Set) {
		for activation, f := range activations {
			gate := activation.GateOn(set)
			got := onAnyLayout(t, func(r *trial) {
				y, dx, dz := r.update(z), r.update(x), r.update(dy) // each replaces an input
				rowwise.Run(set, gate, y, r.input(x), y, r.workers)
				rowwise.Backward(set, gate, gradient{DX: dx, DZ: dz, DY: dz, X: dx, Z: r.input(z)}, r.workers)
			})
			requireRows(t, got[0], func(i, j int) float64 { return at(x, i, j) * f(at(z, i, j)) })
			requireRows(t, got[1], func(i, j int) float64 { return at(dy, i, j) * f(at(z, i, j)) })
			requireRows(t, got[2], func(i, j int) float64 {
				return at(dy, i, j) * at(x, i, j) * derivative(f, at(z, i, j))
			})
		}
	})
}
