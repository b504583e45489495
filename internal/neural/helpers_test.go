package neural_test

import (
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/linattn/linattn/internal/check/random"
	"github.com/linattn/linattn/internal/operand"
	"github.com/linattn/linattn/internal/simd"
	"github.com/linattn/linattn/internal/test/testkit"
	"github.com/linattn/linattn/ref"
	"github.com/linattn/linattn/tensor"
)

type floats = tensor.Tensor[float32]

var nan = float32(math.NaN())

func filled(value float32, shape ...int) *floats {
	return random.Fill(nil, random.Constant(float64(value)), shape...)
}

func normal(seed uint64, shape ...int) *floats {
	return random.Fill(rand.New(rand.NewPCG(seed, 0)), (*rand.Rand).NormFloat64, shape...)
}

func from(t *testing.T, data []float32, shape ...int) *floats {
	x, err := tensor.FromSlice(data, shape...)
	require.NoError(t, err)
	return x
}

// view returns the view of a matrix, which is absent for nil.
func view[E tensor.Float](m *tensor.Tensor[E]) simd.View {
	var o operand.Operand
	operand.Bind(&o, "matrix", m)
	return o.Last(0)
}

// at returns an element of a contiguous matrix.
func at(m *floats, row, col int) float64 { return float64(m.Data()[row*m.Dim(1)+col]) }

// A layout makes a matrix of some shape.
type layout func(t *testing.T, rows, cols int) *floats

// layouts lie against a guard page, inside a wider matrix, and transposed.
var layouts = []layout{
	func(t *testing.T, rows, cols int) *floats {
		return from(t, testkit.Guarded[float32](t, rows*cols, true), rows, cols)
	},
	func(_ *testing.T, rows, cols int) *floats { return filled(nan, rows, cols+3).Slice(1, 1, cols+1) },
	func(_ *testing.T, rows, cols int) *floats { return filled(nan, cols, rows).Permute(1, 0) },
}

// A trial is one of the runs of [onAnyLayout].
type trial struct {
	t       *testing.T
	layout  layout
	workers int
	results []*floats
}

func (r *trial) place(m *floats) *floats {
	placed := r.layout(r.t, m.Dim(0), m.Dim(1))
	source, destination := view(m), view(placed)
	rows, _ := source.Mat()
	destination.Store(simd.Go, 0, rows)
	return placed
}

// input returns a copy of a contiguous matrix in the trial's layout, or an absent view for nil.
func (r *trial) input(m *floats) simd.View {
	if m == nil {
		return simd.View{}
	}
	return view(r.place(m))
}

// update is like input, and makes the copy one of the trial's results.
func (r *trial) update(m *floats) simd.View {
	placed := r.place(m)
	r.results = append(r.results, placed)
	return view(placed)
}

// output returns a result that is full of NaN.
func (r *trial) output(rows, cols int) simd.View { return r.update(filled(nan, rows, cols)) }

// onAnyLayout makes a call on each layout, with more workers each time. It returns the call's
// results, which must have the same bits each time. A short test tries only the first layout.
func onAnyLayout(t *testing.T, call func(*trial)) []*floats {
	t.Helper()
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(5))
	var want []*floats
	for i, layout := range layouts {
		if testing.Short() && i > 0 {
			break
		}
		r := trial{t: t, layout: layout, workers: 2*i + 1}
		call(&r)
		if want == nil {
			want = r.results
		}
		for n, got := range r.results {
			require.True(t, slices.Equal(want[n].Data(), got.Contiguous().Data()), "result %d in layout %d", n, i)
		}
	}
	return want
}

// exact returns the matrix that a formula gives in float64.
func exact(rows, cols int, element func(row, col int) float64) *tensor.Tensor[float64] {
	m := tensor.New[float64](rows, cols)
	for i := range m.Data() {
		m.Data()[i] = element(i/cols, i%cols)
	}
	return m
}

// requireClose holds each row of got to float64.
func requireClose(t *testing.T, got *floats, want *tensor.Tensor[float64]) {
	t.Helper()
	diff, err := ref.Compare(got, want, 0)
	require.NoError(t, err)
	require.Less(t, diff.Max(), 2e-6, "worst at %v", diff.Worst)
}

// requireRows holds each row of got to a formula in float64.
func requireRows(t *testing.T, got *floats, element func(row, col int) float64) {
	t.Helper()
	requireClose(t, got, exact(got.Dim(0), got.Dim(1), element))
}

// sum returns the sum of so many terms.
func sum(terms int, term func(i int) float64) (total float64) {
	for i := range terms {
		total += term(i)
	}
	return total
}

// derivative returns the slope of f at x by a central difference, so that no test repeats the
// algebra that it checks. On the smooth functions here, it is right to about 1e-10.
func derivative(f func(float64) float64, x float64) float64 {
	const step = 1e-5
	return (f(x+step) - f(x-step)) / (2 * step)
}

func identity(x float64) float64    { return x }
func sigmoid(x float64) float64     { return 1 / (1 + math.Exp(-x)) }
func silu(x float64) float64        { return max(x, -1e4) * sigmoid(x) }
func reluSquared(x float64) float64 { return max(x, 0) * max(x, 0) }

func softplus(x float64) float64 {
	if x > 40 {
		return x
	}
	return math.Log1p(math.Exp(x))
}

// everyMagnitude returns a row that runs evenly in the exponent on both sides of 0, and closely
// where exp underflows.
func everyMagnitude(t *testing.T) *floats {
	x := []float32{0, float32(math.Inf(1)), float32(math.Inf(-1)), nan}
	for size := 1e-37; size < 3e38; size *= 1.03 {
		x = append(x, float32(size), float32(-size))
	}
	for value := float32(-110); value < 0; value += 0.01 {
		x = append(x, value)
	}
	return from(t, x, 1, len(x))
}

// requireElements holds each element of got to f of that of x, to a few units in its last place.
func requireElements(t *testing.T, x, got *floats, f func(float64) float64) {
	t.Helper()
	requireWithin(t, x, got, f, func(x float64) float64 { return 5e-7 * math.Abs(f(x)) })
}

// requireWithin is like requireElements, with the error that is allowed for each element of x.
func requireWithin(t *testing.T, x, got *floats, f, tolerance func(float64) float64) {
	t.Helper()
	for i, value := range x.Data() {
		want, got := f(float64(value)), float64(got.Data()[i])
		near := !math.IsInf(want, 0) && math.Abs(got-want) <= tolerance(float64(value))+0x1p-126
		same := got == float64(float32(want)) || math.IsNaN(got) && math.IsNaN(want)
		if !near && !same {
			t.Fatalf("got %v for %v, want %v", got, value, want)
		}
	}
}
