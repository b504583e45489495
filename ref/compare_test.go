package ref_test

import (
	"math"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/linattn/linattn/gla"
	"github.com/linattn/linattn/ref"
	"github.com/linattn/linattn/tensor"
)

func of(t *testing.T, shape []int, values ...float64) *tensor.Tensor[float64] {
	x, err := tensor.FromSlice(values, shape...)
	require.NoError(t, err)
	return x
}

var twoHeads = []int{1, 2, 2, 1}

func TestCompareKeepsHeadsApart(t *testing.T) {
	want := of(t, twoHeads, 3000, 3, 4000, 4)
	diff, err := ref.Compare(tensor.Convert[float32](of(t, twoHeads, 3005, 3, 4000, 5)), want, 2)
	require.NoError(t, err)
	require.Equal(t, ref.Diff{Heads: []float64{0.001, 0.2}, Worst: []int{0, 1, 1, 0}}, diff)
	require.Equal(t, 0.2, diff.Max())
}

func TestCompareFailsOnNonFinite(t *testing.T) {
	good := of(t, twoHeads, 1, 2, 3, 4)
	for _, value := range []float64{math.NaN(), math.Inf(1)} {
		bad := of(t, twoHeads, 1, 2, value, 4)
		for _, c := range []struct {
			got, want         *tensor.Tensor[float64]
			gotBad, wantedBad int
		}{{bad, good, 1, 0}, {good, bad, 0, 1}, {bad, bad, 1, 1}} {
			diff, err := ref.Compare(c.got, c.want, 2)
			require.NoError(t, err)
			require.Equal(t, ref.Diff{Heads: []float64{math.Inf(1), 0}, Worst: []int{0, 1, 0, 0}, GotNonFinite: c.gotBad, WantNonFinite: c.wantedBad}, diff)
		}
	}
}

func TestCompareFailsOnNothing(t *testing.T) {
	x, empty := tensor.New[float64](twoHeads...), tensor.New[float64](1, 0, 2, 1)
	for _, c := range []struct {
		got, want *tensor.Tensor[float64]
		axis      int
	}{{nil, x, 2}, {x, nil, 2}, {nil, nil, 2}, {empty, empty, 2}, {x, empty, 2}, {x, x, 4}, {new(tensor.Tensor[float64]), new(tensor.Tensor[float64]), 0}} {
		diff, err := ref.Compare(c.got, c.want, c.axis)
		require.ErrorIs(t, err, gla.ErrShape)
		require.Equal(t, math.Inf(1), diff.Max())
	}
}

func TestCompareWithZero(t *testing.T) {
	diff, err := ref.Compare(tensor.Convert[float32](of(t, twoHeads, 0, 1e-20, 0, 0)), of(t, twoHeads, 1e-50, 0, 0, 0), 2)
	require.NoError(t, err)
	require.Less(t, diff.Heads[0], 1e-10, "float32 cannot hold 1e-50")
	require.Greater(t, diff.Heads[1], 1.0)
}

func TestCompareGammaAllowsForCancellation(t *testing.T) {
	terms := of(t, []int{1, 2, 2}, 3, 3, -4, 4)
	diff, err := ref.CompareGamma(of(t, []int{2}, 0, 14), of(t, []int{2}, -1, 7), terms)
	require.NoError(t, err)
	require.Equal(t, []float64{0.2, 1}, diff.Heads)
	_, err = ref.CompareGamma(terms, terms, nil)
	require.ErrorIs(t, err, gla.ErrShape)
}

func TestCompareRowsFindsOneToken(t *testing.T) {
	const tokens = 8192
	want := tensor.New[float64](1, tokens, 2, 3)
	for i := range want.Data() {
		want.Data()[i] = math.Sqrt(float64(i/6 + 1)) // as a state grows with no decay
	}
	for token, least := range map[int]float64{0: 0.2, 5000: 1, tokens - 1: 1} {
		got := tensor.Convert[float64](want)
		clear(got.Slice(1, token, token+1).Slice(2, 1, 2).Data())
		diff, err := ref.Compare(got, want, 2)
		require.NoError(t, err)
		require.Less(t, diff.Max(), 2e-2)
		largest, worst, err := ref.CompareRows(got, want, 2)
		require.NoError(t, err)
		require.GreaterOrEqual(t, largest, least)
		require.Equal(t, []int{0, token, 1, 0}, worst)
	}
}

func TestCompareRows(t *testing.T) {
	state := []int{1, 2, 2, 1}
	want := of(t, state, 100, 100, 0, math.Sqrt(8))
	largest, worst, err := ref.CompareRows(of(t, state, 110, 100, 1, math.Sqrt(8)), want, 1)
	require.NoError(t, err)
	require.InDelta(t, 0.5, largest, 1e-12, "a row of zeros is measured against the typical one")
	require.Equal(t, []int{0, 1, 0, 0}, worst)

	largest, worst, err = ref.CompareRows(of(t, state, 100, math.NaN(), 0, 0), want, 1)
	require.NoError(t, err)
	require.Equal(t, math.Inf(1), largest)
	require.Equal(t, []int{0, 0, 1, 0}, worst)

	largest, _, err = ref.CompareRows[float32](nil, want, 1)
	require.ErrorIs(t, err, gla.ErrShape)
	require.Equal(t, math.Inf(1), largest)
}
