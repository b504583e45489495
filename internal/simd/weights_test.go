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
	"github.com/linattn/linattn/internal/simd/abi"
	"github.com/linattn/linattn/internal/test/testkit"
)

// A weightKind is one way to store weights, and so one kernel of a set.
type weightKind struct {
	name string
	make func(rows, cols int) *simd.Weights
}

// exactKinds returns a kind for each of the set's kernels in floating point.
func exactKinds(set simd.Set) []weightKind {
	stored := func(format simd.Format) func(rows, cols int) *simd.Weights {
		return func(rows, cols int) *simd.Weights { return simd.NewWeights(format, rows, cols) }
	}
	return []weightKind{
		{"float32", stored(simd.Float32)},
		{"bfloat16", stored(simd.BFloat16)},
		{"float16", stored(simd.Float16)},
		pairKind(set),
	}
}

func weightKinds(set simd.Set) []weightKind { return append(exactKinds(set), roundedKinds(set)...) }

func pairKind(set simd.Set) weightKind {
	return weightKind{
		name: "pairs",
		make: func(rows, cols int) *simd.Weights { return simd.NewBFloat16Weights(set.Features(), rows, cols) },
	}
}

// featuresToTest returns none of the set's features, and then all of them if it has any. Plain Go
// is also given the matrix instruction, so that its path is tested on every machine.
func featuresToTest(set simd.Set) []simd.Features {
	if set == simd.Go {
		return []simd.Features{0, simd.MatrixInt8}
	}
	return slices.Compact([]simd.Features{0, set.Features() &^ simd.MatrixInt8, set.Features()})
}

func roundedKind(set simd.Set, features simd.Features, bits int) weightKind {
	return weightKind{
		name: fmt.Sprintf("%d bits with features %04b", bits, features),
		make: func(rows, cols int) *simd.Weights {
			return simd.NewRoundedWeights(set, features, bits, rows, cols, nil)
		},
	}
}

func roundedKinds(set simd.Set) (kinds []weightKind) {
	for _, features := range featuresToTest(set) {
		for _, bits := range []int{4, 6, 8} {
			kinds = append(kinds, roundedKind(set, features, bits))
		}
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
	weights := kind.make(w.Cols, w.Rows)
	weights.MoveTo(r.guardedFloats)
	require.True(r, weights.SetColumns(r.set, 0, simd.AsView(w).Transposed()))
	r.multiplyBy(weights, dst, addend, x)
}

func (r *rig) guardedFloats(floats int) []float32 {
	return testkit.Guarded[float32](r, floats, r.atEnd)
}

func (r *rig) multiplyBy(weights *simd.Weights, dst, addend simd.View, x simd.Mat) {
	var inputs simd.Inputs
	var scratch simd.Scratch
	inputs.Resize(weights, x.Rows)
	inputs.MoveTo(r.guardedFloats)
	inputs.SetRows(r.set, weights, 0, simd.AsView(x), &scratch)

	product := simd.WeightProduct{Dst: dst, Addend: addend, X: &inputs, W: weights}
	product.Run(r.set, &scratch)
}

// integers returns whole numbers that every exact kind holds, and that are rounded to themselves. Each strand has
// one ±127, so that its scale is 1. Its neighbour is 0 and the others are small, so no limit raises that scale.
func (r *rig) integers(rows, cols int) *operand {
	const small = 17
	var drawn, largestWord int
	return r.filled(rows, cols, func() float32 {
		col := drawn % cols
		drawn++
		if col%abi.RoundInputs == 0 {
			largestWord = r.random.IntN(abi.RoundWords)
		}
		switch {
		case col%abi.RoundInputs/4 != largestWord:
			return float32(r.random.IntN(2*small+1) - small)
		case col%2 == 0:
			return float32(127 * (2*r.random.IntN(2) - 1))
		}
		return 0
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
	eachKind(t, exactKinds, func(t *testing.T, set simd.Set, kind weightKind) {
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
	newRig(t, set, 1, true).testIntegerProduct(exactKinds(set)[0], productSize{rows: 320, in: 520, out: 33})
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

func TestRoundingRefusesWeightsThatAreNotFinite(t *testing.T) {
	const in, out = 550, 35
	eachKind(t, roundedKinds, func(t *testing.T, set simd.Set, kind weightKind) {
		random := rand.New(rand.NewPCG(1, 2))
		w := make([]float32, out*in)
		view := simd.AsView(simd.MatOf(w, out, in, in)).Transposed()
		for _, bad := range notFinite {
			for _, at := range []int{0, random.IntN(len(w)), len(w) - 1} {
				w[at] = bad
				require.False(t, kind.make(in, out).SetColumns(set, 0, view), "%v at %d", bad, at)
				w[at] = math.MaxFloat32 / 8
			}
		}
		require.True(t, kind.make(in, out).SetColumns(set, 0, view))
	})
}

// A scale must neither overflow nor vanish while the product itself is an ordinary number.
func TestRoundingAtAnyMagnitude(t *testing.T) {
	const in, out = 64, 32
	eachKind(t, roundedKinds, func(t *testing.T, set simd.Set, kind weightKind) {
		r := newRig(t, set, 1, true)
		x, w := r.integers(1, in), r.integers(out, in)
		want := r.poisoned(1, out)
		r.multiply(kind, *want.view(), simd.View{}, x.Mat, w.Mat)
		for _, scale := range []float32{0x1p-115, 0x1p-60, 0x1p60, 0x1p115} {
			got := r.poisoned(1, out)
			scaledX, scaledW := new(simd.Buffer).Mat(1, in), new(simd.Buffer).Mat(out, in)
			set.Scale(scaledX, x.Mat, scale)
			set.Scale(scaledW, w.Mat, 1/scale)
			r.multiply(kind, *got.view(), simd.View{}, scaledX, scaledW)
			require.Equal(t, want.Row(0), got.Row(0), scale)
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
		{plain, [3]float64{2.0e-7, 2.3e-7, 2.0e-7}},
		{pairKind(set), [3]float64{1.6e-3, 2.0e-3, 1.7e-3}},
		{roundedKind(set, set.Features(), 8), [3]float64{7.9e-3, 8.2e-3, 7.8e-3}},
		{roundedKind(set, set.Features(), 4), [3]float64{7.8e-2, 7.8e-2, 8.1e-2}},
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
	const rows, in, out = 16, 1024, 256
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
