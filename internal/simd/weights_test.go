package simd_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/linattn/linattn/internal/simd"
	"github.com/linattn/linattn/internal/test/testkit"
)

// A weightKind is one way to store weights, and so one kernel of a set.
type weightKind struct {
	name string
	make func(rows, cols int) *simd.Weights
}

// weightKinds returns a kind for each of the set's kernels that this machine can run.
func weightKinds(set simd.Set) []weightKind {
	stored := func(format simd.Format) func(rows, cols int) *simd.Weights {
		return func(rows, cols int) *simd.Weights { return simd.NewWeights(format, rows, cols) }
	}
	return append(int8Kinds(set),
		weightKind{"float32", stored(simd.Float32)},
		weightKind{"bfloat16", stored(simd.BFloat16)},
		weightKind{"float16", stored(simd.Float16)},
		pairKind(set),
	)
}

func pairKind(set simd.Set) weightKind {
	return weightKind{
		name: "pairs",
		make: func(rows, cols int) *simd.Weights { return simd.NewBFloat16Weights(set.Features(), rows, cols) },
	}
}

// int8Kinds returns int8 weights without the set's features, and with them if it has any.
func int8Kinds(set simd.Set) []weightKind {
	var kinds []weightKind
	for _, features := range slices.Compact([]simd.Features{0, set.Features()}) {
		kinds = append(kinds, weightKind{
			name: fmt.Sprintf("int8 with features %03b", features),
			make: func(rows, cols int) *simd.Weights { return simd.NewInt8Weights(features, rows, cols) },
		})
	}
	return kinds
}

// eachKind runs a subtest for each of some kinds of weights, on each instruction set.
func eachKind(t *testing.T, kinds func(simd.Set) []weightKind, test func(*testing.T, simd.Set, weightKind)) {
	testkit.EachSet(t, func(t *testing.T, set simd.Set) {
		for _, kind := range kinds(set) {
			t.Run(kind.name, func(t *testing.T) { test(t, set, kind) })
		}
	})
}

// multiply sets dst = addend + x·wᵀ. The packed forms of both factors lie against guard pages.
func (r *rig) multiply(kind weightKind, dst, addend simd.View, x, w simd.Mat) {
	guarded := func(floats int) []float32 { return testkit.Guarded[float32](r, floats, r.atEnd) }
	weights := kind.make(w.Cols, w.Rows)
	weights.MoveTo(guarded)
	require.True(r, weights.SetColumns(r.set, 0, simd.AsView(w).Transposed()))

	var inputs simd.Inputs
	var scratch simd.Scratch
	inputs.Resize(weights, x.Rows)
	inputs.MoveTo(guarded)
	inputs.SetRows(r.set, weights, 0, simd.AsView(x), &scratch)

	product := simd.WeightProduct{Dst: dst, Addend: addend, X: &inputs, W: weights}
	product.Run(r.set, &scratch)
}

// product returns the elements of x·wᵀ, row by row.
func (r *rig) product(kind weightKind, x, w *operand) []float32 {
	dst := make([]float32, x.Rows*w.Rows)
	r.multiply(kind, simd.AsView(simd.MatOf(dst, x.Rows, w.Rows, w.Rows)), simd.View{}, x.Mat, w.Mat)
	return dst
}

// integers returns whole numbers that every kind holds exactly. Each group of 32 starts with ±127,
// so that its scale is 1. Two neighbours never have the same sign, so their sum does not raise it.
func (r *rig) integers(rows, cols int) *operand {
	drawn := 0
	var sign int
	return r.filled(rows, cols, func() float32 {
		col := drawn % cols
		drawn++
		if col%2 == 0 {
			sign = 2*r.random.IntN(2) - 1
		} else {
			sign = -sign
		}
		if col%32 == 0 {
			return float32(sign * 127)
		}
		return float32(sign * r.random.IntN(128))
	})
}

// A productSize is the shape of x·wᵀ: x is rows×in, and w is out×in.
type productSize struct{ rows, in, out int }

// These reach every height of tile, every kind of last slab, a last panel that is whole and one
// that is not, and the widening of 16-bit weights for many rows.
var productSizes = []productSize{
	{rows: 1, in: 1, out: 1},
	{rows: 2, in: 7, out: 32},
	{rows: 3, in: 32, out: 33},
	{rows: 7, in: 130, out: 64},
	{rows: 11, in: 259, out: 31},
	{rows: 23, in: 65, out: 40},
	{rows: 1, in: 1024, out: 32},
	{rows: 5, in: 545, out: 33},
	{rows: 49, in: 20, out: 32},
}

func TestWeightProductsAreExactOnIntegers(t *testing.T) {
	eachKind(t, weightKinds, func(t *testing.T, set simd.Set, kind weightKind) {
		for n, size := range productSizes {
			for _, atEnd := range []bool{false, true} {
				newRig(t, set, uint64(n), atEnd).testIntegerProduct(kind, size)
			}
		}
	})
}

// Inputs this large go through the cache in two stages, which is the same code for every kernel.
func TestWeightProductsInStages(t *testing.T) {
	set := simd.Fastest()
	newRig(t, set, 1, true).testIntegerProduct(int8Kinds(set)[0], productSize{rows: 320, in: 520, out: 33})
}

// testIntegerProduct multiplies without an addend, and with the result as its own addend.
func (r *rig) testIntegerProduct(kind weightKind, size productSize) {
	x, w := r.integers(size.rows, size.in), r.integers(size.out, size.in)
	plain, added := r.poisoned(size.rows, size.out), r.integers(size.rows, size.out)
	r.multiply(kind, *plain.view(), simd.View{}, x.Mat, w.Mat)
	r.multiply(kind, *added.view(), *added.view(), x.Mat, w.Mat)
	plain.expect(exactProduct(x, w))
	added.expectAdded(plain.wanted)
	r.check(size.rows, size.out)
}

// exactProduct returns the elements of x·wᵀ in float64.
func exactProduct(x, w *operand) func(i, j int) float64 {
	return func(i, j int) float64 {
		return sum(x.Cols, func(k int) float64 { return x.was(i, k) * w.was(j, k) })
	}
}

// The integer sums are exact, and the rest rounds alike, so there is no tolerance here.
func TestInt8HasTheBitsOfPlainGo(t *testing.T) {
	const rows, in, out = 13, 600, 40
	product := func(t *testing.T, set simd.Set, kind weightKind) []float32 {
		r := newRig(t, set, 1, true)
		spread := func() float32 { return float32(r.random.NormFloat64() * math.Exp(2*r.random.NormFloat64())) }
		return r.product(kind, r.filled(rows, in, spread), r.filled(out, in, spread))
	}
	requireBitsOfPlainGo(t, product)
}

// The weights are as large as they can be, and each row's pairs of inputs add up to 256, which is
// scaled to the limit. In the odd rows both inputs of a pair are then as good as halfway between
// two integers, where both might be rounded up.
func TestInt8SumsDoNotSaturate(t *testing.T) {
	const rows, in, out = 256, 32, 2
	product := func(t *testing.T, set simd.Set, kind weightKind) []float32 {
		r := newRig(t, set, 1, true)
		x, w := r.poisoned(rows, in), r.poisoned(out, in)
		for i := range rows {
			size := float32(r.random.NormFloat64())
			for k := 0; k < in; k += 2 {
				x.Row(i)[k], x.Row(i)[k+1] = size*float32(i), size*float32(256-i)
			}
		}
		set.Fill(w.RowRange(0, 1), 1)
		set.Fill(w.RowRange(1, 1), -1)
		return r.product(kind, x, w)
	}
	requireBitsOfPlainGo(t, product)
}

// requireBitsOfPlainGo checks that every int8 kernel gives a product the bits that plain Go does.
func requireBitsOfPlainGo(t *testing.T, product func(*testing.T, simd.Set, weightKind) []float32) {
	want := product(t, simd.Go, int8Kinds(simd.Go)[0])
	eachKind(t, int8Kinds, func(t *testing.T, set simd.Set, kind weightKind) {
		require.True(t, slices.Equal(want, product(t, set, kind)))
	})
}

var notFinite = []float32{nan, -nan, float32(math.Inf(1)), float32(math.Inf(-1))}

// Row 2k has a value that is not finite at input k, where some weights are 0. The odd rows are zeros.
func TestWeightProductsKeepRowsApart(t *testing.T) {
	const in, out = 37, 33
	eachKind(t, weightKinds, func(t *testing.T, set simd.Set, kind weightKind) {
		for _, bad := range notFinite {
			r := newRig(t, set, 1, true)
			x, w := r.values(2*in, in), r.values(out, in)
			bias, dst := r.values(1, out), r.poisoned(2*in, out)
			clear(w.Row(0))
			for k := range in {
				x.Row(2 * k)[k] = bad
				clear(x.Row(2*k + 1))
			}
			r.multiply(kind, *dst.view(), simd.AsView(bias.Repeat(2*in)), x.Mat, w.Mat)
			for k := range in {
				require.False(t, slices.ContainsFunc(dst.Row(2*k), isFinite), "%v at input %d", bad, k)
				require.Equal(t, bias.Row(0), dst.Row(2*k+1))
			}
		}
	})
}

func isFinite(x float32) bool { return math.Abs(float64(x)) <= math.MaxFloat32 }

func TestInt8RefusesWeightsThatAreNotFinite(t *testing.T) {
	const in, out = 550, 35
	eachKind(t, int8Kinds, func(t *testing.T, set simd.Set, kind weightKind) {
		random := rand.New(rand.NewPCG(1, 2))
		w := make([]float32, out*in)
		view := simd.AsView(simd.MatOf(w, out, in, in)).Transposed()
		for _, bad := range notFinite {
			for _, at := range []int{0, random.IntN(len(w)), len(w) - 1} {
				w[at] = bad
				require.False(t, kind.make(in, out).SetColumns(set, 0, view), "%v at %d", bad, at)
				w[at] = math.MaxFloat32
			}
		}
		require.True(t, kind.make(in, out).SetColumns(set, 0, view))
	})
}

// A scale must neither overflow nor vanish while the product itself is an ordinary number.
func TestInt8AtAnyMagnitude(t *testing.T) {
	const in, out = 64, 32
	eachKind(t, int8Kinds, func(t *testing.T, set simd.Set, kind weightKind) {
		for _, scale := range []float32{0x1p-120, 0x1p-60, 0x1p60, 0x1p120} {
			r := newRig(t, set, 1, true)
			x, w := r.integers(1, in), r.integers(out, in)
			dst := r.poisoned(1, out)
			dst.expect(exactProduct(x, w))
			scaledX, scaledW := new(simd.Buffer).Mat(1, in), new(simd.Buffer).Mat(out, in)
			set.Scale(scaledX, x.Mat, scale)
			set.Scale(scaledW, w.Mat, 1/scale)
			r.multiply(kind, *dst.view(), simd.View{}, scaledX, scaledW)
			r.check(1, out)
		}
	})
}

// These are the figures of docs/precision.md. With -v, the test prints what it measures.
func TestErrorsAreAsDocumented(t *testing.T) {
	if testing.Short() {
		t.Skip("rounding is the same on every platform")
	}
	set := simd.Fastest()
	plain := weightKind{"float32", func(rows, cols int) *simd.Weights {
		return simd.NewWeights(simd.Float32, rows, cols)
	}}
	for _, c := range []struct {
		kind weightKind
		want [3]float64 // For 0, 2 and 8 large channels.
	}{
		{plain, [3]float64{2.1e-7, 2.3e-7, 2.1e-7}},
		{pairKind(set), [3]float64{1.6e-3, 1.7e-3, 1.6e-3}},
		{int8Kinds(set)[0], [3]float64{8.6e-3, 1.4e-2, 1.4e-2}},
	} {
		for i, largeChannels := range []int{0, 2, 8} {
			got := newRig(t, set, 1, true).relativeError(c.kind, largeChannels)
			t.Logf("%s, %d large channels: %.2e", c.kind.name, largeChannels, got)
			assert.Less(t, got, 1.05*c.want[i])
		}
	}
}

// relativeError returns ‖error‖/‖result‖ for normal factors with 1,024 inputs. The weights are exact
// in bfloat16, as a checkpoint's are. Some channels of x, each in a group of its own, are 50 times larger.
func (r *rig) relativeError(kind weightKind, largeChannels int) float64 {
	const rows, in, out = 64, 1024, 32
	drawn := 0
	x := r.filled(rows, in, func() float32 {
		channel := drawn % in
		drawn++
		if channel%100 == 0 && channel/100 < largeChannels {
			return 50 * float32(r.random.NormFloat64())
		}
		return float32(r.random.NormFloat64())
	})
	w := r.filled(out, in, func() float32 {
		return simd.BFloat16.Widen(simd.BFloat16.Narrow(float32(r.random.NormFloat64())))
	})
	dst := r.poisoned(rows, out)
	r.multiply(kind, *dst.view(), simd.View{}, x.Mat, w.Mat)

	exact := exactProduct(x, w)
	var squaredError, squaredResult float64
	for i := range rows {
		for j, got := range dst.Row(i) {
			want := exact(i, j)
			squaredError += (float64(got) - want) * (float64(got) - want)
			squaredResult += want * want
		}
	}
	return math.Sqrt(squaredError / squaredResult)
}
