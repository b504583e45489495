package ref_test

import (
	"math"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/linattn/linattn/gla"
	"github.com/linattn/linattn/ref"
	"github.com/linattn/linattn/tensor"
)

func tensorOf(t *testing.T, shape []int, values ...float64) *wide {
	x, err := tensor.FromSlice(values, shape...)
	require.NoError(t, err)
	return x
}

// twoHeads is the shape [B,T,H,V] of two tokens, so its elements alternate between the heads.
var twoHeads = []int{1, 2, 2, 1}

func TestCompareKeepsHeadsApart(t *testing.T) {
	want := tensorOf(t, twoHeads, 3000, 3, 4000, 4)
	got := tensor.Convert[float32](tensorOf(t, twoHeads, 3005, 3, 4000, 5))
	diff, err := ref.Compare(got, want, 2)
	require.NoError(t, err)
	require.Equal(t, ref.Diff{Heads: []float64{5.0 / 5000, 1.0 / 5}, Worst: []int{0, 1, 1, 0}}, diff)
	require.Equal(t, 1.0/5, diff.Max())
}

func TestCompareFailsOnNonFinite(t *testing.T) {
	good := tensorOf(t, twoHeads, 1, 2, 3, 4)
	for _, value := range []float64{math.NaN(), math.Inf(1)} {
		bad := tensorOf(t, twoHeads, 1, 2, value, 4)
		for _, c := range []struct {
			got, want           *wide
			badInGot, badInWant int
		}{
			{got: bad, want: good, badInGot: 1},
			{got: good, want: bad, badInWant: 1},
			{got: bad, want: bad, badInGot: 1, badInWant: 1},
		} {
			diff, err := ref.Compare(c.got, c.want, 2)
			require.NoError(t, err)
			require.Equal(t, ref.Diff{
				Heads:         []float64{math.Inf(1), 0},
				Worst:         []int{0, 1, 0, 0},
				GotNonFinite:  c.badInGot,
				WantNonFinite: c.badInWant,
			}, diff)
		}
	}
}

func TestCompareFailsOnNothing(t *testing.T) {
	x := tensor.New[float64](twoHeads...)
	empty := tensor.New[float64](1, 0, 2, 1)
	for name, c := range map[string]struct {
		got, want *wide
		headAxis  int
	}{
		"no got":           {nil, x, 2},
		"no want":          {x, nil, 2},
		"neither":          {nil, nil, 2},
		"no elements":      {empty, empty, 2},
		"different shapes": {x, empty, 2},
		"no such axis":     {x, x, 4},
		"zero values":      {new(wide), new(wide), 0},
	} {
		diff, err := ref.Compare(c.got, c.want, c.headAxis)
		require.ErrorIs(t, err, gla.ErrShape, name)
		require.Equal(t, math.Inf(1), diff.Max(), name)
	}
}

func TestCompareWithZero(t *testing.T) {
	want := tensorOf(t, twoHeads, 1e-50, 0, 0, 0)
	got := tensor.Convert[float32](tensorOf(t, twoHeads, 0, 1e-20, 0, 0))
	diff, err := ref.Compare(got, want, 2)
	require.NoError(t, err)
	require.Less(t, diff.Heads[0], 1e-10, "float32 cannot hold 1e-50")
	require.Greater(t, diff.Heads[1], 1.0, "it can tell 1e-20 from 0")
}

// The terms of both heads have a norm of 5. The first head's sum is smaller than that, and the second's larger.
func TestCompareGammaAllowsForCancellation(t *testing.T) {
	terms := tensorOf(t, []int{1, 2, 2}, 3, 3, -4, 4)
	diff, err := ref.CompareGamma(tensorOf(t, []int{2}, 0, 14), tensorOf(t, []int{2}, -1, 7), terms)
	require.NoError(t, err)
	require.Equal(t, []float64{0.2, 1}, diff.Heads)
	_, err = ref.CompareGamma(terms, terms, nil)
	require.ErrorIs(t, err, gla.ErrShape)
}

func TestCompareRowsFindsOneToken(t *testing.T) {
	const tokens, heads, width = 8192, 2, 3
	want := tensor.New[float64](1, tokens, heads, width)
	for i := range want.Data() {
		token := i / (heads * width)
		want.Data()[i] = math.Sqrt(float64(token + 1)) // as a state grows with no decay
	}
	// One token of the second head is lost. The first token is smaller than its neighbours, so it shows less.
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
	want := tensorOf(t, state, 100, 100, 0, math.Sqrt(8))
	largest, worst, err := ref.CompareRows(tensorOf(t, state, 110, 100, 1, math.Sqrt(8)), want, 1)
	require.NoError(t, err)
	require.InDelta(t, 0.5, largest, 1e-12, "a row of zeros is measured against the typical one")
	require.Equal(t, []int{0, 1, 0, 0}, worst)

	largest, worst, err = ref.CompareRows(tensorOf(t, state, 100, math.NaN(), 0, 0), want, 1)
	require.NoError(t, err)
	require.Equal(t, math.Inf(1), largest)
	require.Equal(t, []int{0, 0, 1, 0}, worst)

	largest, _, err = ref.CompareRows[float32](nil, want, 1)
	require.ErrorIs(t, err, gla.ErrShape)
	require.Equal(t, math.Inf(1), largest)
}
