package nn_test

import (
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/linattn/linattn/internal/check/random"
	"github.com/linattn/linattn/internal/test/testkit"
	"github.com/linattn/linattn/ref"
	"github.com/linattn/linattn/tensor"
)

type floats = tensor.Tensor[float32]

var nan = float32(math.NaN())

func filled(value float32, shape ...int) *floats {
	return random.Fill(nil, random.Constant(float64(value)), shape...)
}

func from(t testing.TB, data []float32, shape ...int) *floats {
	x, err := tensor.FromSlice(data, shape...)
	require.NoError(t, err)
	return x
}

func normal(seed uint64, shape ...int) *floats {
	return random.Fill(rand.New(rand.NewPCG(seed, 0)), (*rand.Rand).NormFloat64, shape...)
}

// layouts returns copies of a matrix: against a guard page, inside a wider one, and transposed.
func layouts(t testing.TB, x *floats) []*floats {
	rows, cols := x.Dim(0), x.Dim(1)
	views := []*floats{
		from(t, testkit.Guarded[float32](t, rows*cols, true), rows, cols),
		filled(nan, rows, cols+3).Slice(1, 1, cols+1),
		filled(nan, cols, rows).Permute(1, 0),
	}
	for _, view := range views {
		for i, value := range x.Data() {
			view.Set(value, i/cols, i%cols)
		}
	}
	return views
}

// requireRows holds each row of got to a formula in float64.
func requireRows(t *testing.T, got *floats, element func(row, col int) float64) {
	t.Helper()
	want := tensor.New[float64](got.Shape()...)
	for i := range want.Data() {
		want.Data()[i] = element(i/got.Dim(1), i%got.Dim(1))
	}
	diff, err := ref.Compare(got, want, 0)
	require.NoError(t, err)
	require.Less(t, diff.Max(), 2e-6, "worst at %v", diff.Worst)
}

// requireAnyLayout runs forward on every layout and on more workers, and returns its
// result, which must have the same bits each time.
func requireAnyLayout(t *testing.T, x *floats, cols int, forward func(dst, x *floats, workers int) error) *floats {
	t.Helper()
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(5))
	want := filled(nan, x.Dim(0), cols)
	require.NoError(t, forward(want, x, 1))
	for i, dst := range layouts(t, filled(nan, x.Dim(0), cols)) {
		require.NoError(t, forward(dst, layouts(t, x)[i], 2*i+1))
		require.True(t, slices.Equal(want.Data(), dst.Contiguous().Data()), "layout %d", i)
	}
	return want
}

func sigmoid(x float64) float64 { return 1 / (1 + math.Exp(-x)) }
func silu(x float64) float64    { return max(x, -1e4) * sigmoid(x) }
