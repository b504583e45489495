package neural_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/linattn/linattn/internal/neural"
	"github.com/linattn/linattn/internal/simd"
	"github.com/linattn/linattn/internal/test/testkit"
	"github.com/linattn/linattn/tensor"
)

func mat(x *tensor.Tensor[float32]) simd.Mat {
	return simd.MatOf(x.Data(), x.Shape()[0], x.Shape()[1], x.Shape()[1])
}

// These leave a part of a task in each direction.
const thinTokens, thinIn, thinOut, thinRank = 53, 300, 270, 17

func TestThinProduct(t *testing.T) {
	x, down, up := normal(1, thinTokens, thinIn), normal(2, thinIn, thinRank), normal(3, thinRank, thinOut)
	wantNarrow := exact(thinTokens, thinRank, func(i, j int) float64 {
		return 3 * sum(thinIn, func(k int) float64 { return at(x, i, k) * at(down, k, j) })
	})
	want := exact(thinTokens, thinOut, func(i, j int) float64 {
		return 1 + sum(thinRank, func(k int) float64 { return wantNarrow.At(i, k) * at(up, k, j) })
	})
	testkit.EachSet(t, func(t *testing.T, set simd.Set) {
		dst, narrow := filled(1, thinTokens, thinOut), filled(nan, thinTokens, thinRank)
		p := neural.ThinProduct{Set: set, Dst: mat(dst), Narrow: mat(narrow), X: mat(x), Down: mat(down), Up: mat(up), Scale: 3}
		p.Run(3)
		requireClose(t, narrow, wantNarrow)
		requireClose(t, dst, want)

		alone := filled(1, 1, thinOut)
		p.Dst, p.X = mat(alone), p.X.RowRange(30, 1)
		p.Run(1)
		require.Equal(t, mat(dst).Row(30), alone.Data())
	})
}

func TestAddOuterProducts(t *testing.T) {
	thin, wide := normal(1, thinTokens, thinRank), normal(2, thinTokens, thinIn)
	testkit.EachSet(t, func(t *testing.T, set simd.Set) {
		for a, b := range map[*tensor.Tensor[float32]]*tensor.Tensor[float32]{thin: wide, wide: thin} {
			rows, cols := a.Shape()[1], b.Shape()[1]
			dst := filled(1, rows, cols)
			neural.AddOuterProducts(set, mat(dst), mat(a), mat(b), 3)
			requireClose(t, dst, exact(rows, cols, func(i, j int) float64 {
				return 1 + sum(thinTokens, func(k int) float64 { return at(a, k, i) * at(b, k, j) })
			}))
		}
	})
}
