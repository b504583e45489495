package simd_test

import (
	"math"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/linattn/linattn/internal/simd"
	"github.com/linattn/linattn/internal/test/testkit"
)

func TestExpTails(t *testing.T) {
	sweep(t, []int{1}, func(r *rig, _, cols int) {
		x, dst := r.values(1, cols), r.poisoned(1, cols)
		clamped := func(_, j int) float64 { return math.Exp(min(x.was(0, j), 0)) }
		r.set.Exp(dst.Row(0), x.Row(0))
		dst.expect(clamped)

		parts := r.poisoned(3, cols)
		r.set.ExpParts(parts.Mat, x.Row(0))
		parts.expect(func(i, j int) float64 {
			power := math.Exp2(math.Round(math.Log2(clamped(0, j))))
			return []float64{power, clamped(0, j) - power, clamped(0, j)}[i]
		})
	})
}

func TestExpRows(t *testing.T) {
	sweep(t, []int{3}, func(r *rig, rows, cols int) {
		for _, stride := range []int{cols, cols + 3} {
			x := r.strided(rows, cols, stride, func() float32 { return -r.random.Float32() })
			dst := r.strided(rows, cols, cols, func() float32 { return nan })
			r.set.ExpRows(dst.Mat, x.Mat)
			dst.expect(func(i, j int) float64 { return math.Exp(x.was(i, j)) })
		}
	})
}

func TestTakeDecayPutsOffFaintDecays(t *testing.T) {
	sweep(t, []int{1}, func(r *rig, _, cols int) {
		faintOrStrong := []float32{-1e-4, -0.5}
		pending := r.filled(1, cols, func() float32 { return faintOrStrong[r.random.IntN(2)] })
		factors := r.poisoned(2, cols)
		deferred := r.set.TakeDecay(factors.Mat, pending.Row(0))
		kept := func(_, j int) float64 {
			if pending.was(0, j) < -0x1p-12 {
				return 0
			}
			return pending.was(0, j)
		}
		pending.expect(kept)
		factors.expect(func(i, j int) float64 {
			applied := math.Exp(pending.was(0, j) - kept(0, j))
			return []float64{applied, 1 - kept(0, j)}[i]
		})
		require.Equal(r, sum(cols, func(j int) float64 { return kept(0, j) }) != 0, deferred)
	})
}

// gates returns log decays from -1e-12 to -87, each a thousandth larger than the last.
func gates() (x []float32) {
	for g := -1e-12; g > -87; g *= 1.001 {
		x = append(x, float32(g))
	}
	return x
}

func TestExpAccuracy(t *testing.T) {
	testkit.EachSet(t, func(t *testing.T, set simd.Set) {
		x := gates()
		got, parts := make([]float32, len(x)), new(simd.Buffer).Mat(3, len(x))
		set.Exp(got, x)
		set.ExpParts(parts, x)
		for i, g := range x {
			require.InEpsilon(t, math.Exp(float64(g)), got[i], 0x1p-23, g)
			if g > -0.3 {
				require.Equal(t, float32(1), parts.Row(0)[i])
				require.InEpsilon(t, math.Expm1(float64(g)), parts.Row(1)[i], 0x1p-22, g)
			}
		}
	})
}

func TestExpEdges(t *testing.T) {
	testkit.EachSet(t, func(t *testing.T, set simd.Set) {
		inf := float32(math.Inf(1))
		x := []float32{nan, 0, 1, inf, -87.5, -200, -3e38, -inf}
		set.Exp(x, x)
		require.True(t, math.IsNaN(float64(x[0])))
		require.Equal(t, []float32{1, 1, 1, 0, 0, 0, 0}, x[1:])
	})
}

// What is applied and what is still pending must add up to what was pending, to far
// better than a float32 near 1 can say.
func TestTakeDecayLosesNothing(t *testing.T) {
	testkit.EachSet(t, func(t *testing.T, set simd.Set) {
		pending := gates()
		factors := new(simd.Buffer).Mat(2, len(pending))
		set.TakeDecay(factors, pending)
		for i, g := range gates() {
			if g > -0.3 {
				require.InEpsilon(t, g, math.Log(float64(factors.Row(0)[i]))+float64(pending[i]), 1e-6)
			}
		}
	})
}
