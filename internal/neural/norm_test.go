package neural_test

import (
	"fmt"
	"math"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/linattn/linattn/internal/neural"
	"github.com/linattn/linattn/internal/simd"
	"github.com/linattn/linattn/internal/test/testkit"
	"github.com/linattn/linattn/internal/work/rowwise"
	"github.com/linattn/linattn/tensor"
)

func one(float64) float64 { return 1 }

// A normFormula is a gated norm in float64, with the functions of z that multiply before and after.
type normFormula struct{ before, after func(float64) float64 }

var normFormulas = map[neural.Gate]normFormula{
	neural.NoGate:        {before: one, after: one},
	neural.SiLUBefore:    {before: silu, after: one},
	neural.SiLUAfter:     {before: one, after: silu},
	neural.SigmoidBefore: {before: sigmoid, after: one},
	neural.SigmoidAfter:  {before: one, after: sigmoid},
}

const normEpsilon = 0.01

// of returns the norm of one group, without its weight.
func (f normFormula) of(x, z []float64) []float64 {
	y := make([]float64, len(x))
	for i := range y {
		y[i] = x[i] * f.before(z[i])
	}
	meanSquare := sum(len(y), func(i int) float64 { return y[i] * y[i] }) / float64(len(y))
	for i := range y {
		y[i] *= f.after(z[i]) / math.Sqrt(meanSquare+normEpsilon)
	}
	return y
}

// normResults are what a norm and its backward pass should give.
type normResults struct{ y, dx, dz, dWeight *tensor.Tensor[float64] }

func (f normFormula) results(x, z, dy, weight *floats, group int) normResults {
	want := normResults{
		y:       tensor.New[float64](x.Shape()...),
		dx:      tensor.New[float64](x.Shape()...),
		dz:      tensor.New[float64](x.Shape()...),
		dWeight: tensor.New[float64](weight.Shape()...),
	}
	wideX, wideZ := tensor.Convert[float64](x).Data(), tensor.Convert[float64](z).Data()
	weightAt := func(i int) float64 { return at(weight, 0, i%weight.Dim(1)) }
	for first := 0; first < len(wideX); first += group {
		x, z := wideX[first:][:group], wideZ[first:][:group]

		// lossSlope differentiates the group's share of Σ dy⊙y by one of its inputs.
		lossSlope := func(input *float64) float64 {
			original := *input
			defer func() { *input = original }()
			return derivative(func(value float64) float64 {
				*input = value
				y := f.of(x, z)
				return sum(group, func(i int) float64 {
					return float64(dy.Data()[first+i]) * weightAt(first+i) * y[i]
				})
			}, original)
		}
		for i, unweighted := range f.of(x, z) {
			want.y.Data()[first+i] = weightAt(first+i) * unweighted
			want.dx.Data()[first+i] = lossSlope(&x[i])
			want.dz.Data()[first+i] = lossSlope(&z[i])
			want.dWeight.Data()[(first+i)%weight.Dim(1)] += float64(dy.Data()[first+i]) * unweighted
		}
	}
	return want
}

func TestRMSNorm(t *testing.T) {
	const rows, groups, group = 70, 3, 21
	const cols = groups * group
	x, z, dy := normal(1, rows, cols), normal(2, rows, cols), normal(3, rows, cols)
	for gate, formula := range normFormulas {
		weight, z := normal(4, 1, cols), z
		if gate == neural.SiLUAfter || gate == neural.NoGate {
			weight = normal(4, 1, group) // the groups share it
		}
		want := formula.results(x, z, dy, weight, group)
		if gate == neural.NoGate {
			z = nil
		}
		settings := neural.NormSettings{Channels: cols, Groups: groups, Epsilon: normEpsilon, Gate: gate}

		t.Run(fmt.Sprint("gate=", gate), func(t *testing.T) {
			testkit.EachSet(t, func(t *testing.T, set simd.Set) {
				norm := neural.NewRMSNorm(set, weight.Data(), settings)
				got := onAnyLayout(t, func(r *trial) {
					rowwise.Run(set, norm, r.output(rows, cols), r.input(x), r.input(z), r.workers)
					dx, dWeight := r.update(x), r.update(filled(0, weight.Shape()...))
					g := gradient{DX: dx, DY: r.input(dy), X: dx, Z: r.input(z)}
					if z != nil {
						g.DZ = r.update(dy)
						g.DY = g.DZ
					}
					norm.Backward(g, dWeight, r.workers)
				})
				requireClose(t, got[0], want.y)
				requireClose(t, got[1], want.dx)
				requireClose(t, got[2], want.dWeight)
				if z == nil {
					return
				}
				requireClose(t, got[3], want.dz)

				inPlace := tensor.Convert[float32](z)
				rowwise.Run(set, norm, view(inPlace), view(x), view(inPlace), 1)
				require.Equal(t, got[0].Data(), inPlace.Data())
			})
		})
	}
}
