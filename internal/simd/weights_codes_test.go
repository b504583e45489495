package simd_test

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/linattn/linattn/internal/simd"
	"github.com/linattn/linattn/internal/simd/abi"
	"github.com/linattn/linattn/internal/test/testkit"
)

var (
	narrowLevels = [16]int8{-8, -7, -6, -5, -4, -3, -2, -1, 0, 1, 2, 3, 4, 5, 6, 7}
	raisedLevels = [16]int8{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15}
	floatLevels  = [16]int8{0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12}
	wideLevels   = [16]int8{-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113}
)

// Between them these have every width of code and of group, with and without offsets and nests.
var codings = []simd.Coding{
	{Bits: 4, Levels: narrowLevels, GroupInputs: 32, Format: simd.Float16},
	{Bits: 4, Levels: floatLevels, GroupInputs: 32, Format: simd.BFloat16},
	{Bits: 4, Levels: wideLevels, GroupInputs: 32, Format: simd.BFloat16},
	{Bits: 4, Levels: narrowLevels, GroupInputs: 16, Format: simd.Float16, HasOffsets: true, IsNested: true},
	{Bits: 4, Levels: raisedLevels, GroupInputs: 32, Format: simd.Float16, HasOffsets: true, IsNested: true},
	{Bits: 6, Lowest: -16, Highest: 15, GroupInputs: 32, Format: simd.Float16},
	{Bits: 6, Highest: 31, GroupInputs: 32, Format: simd.Float16, HasOffsets: true},
	{Bits: 6, Lowest: -32, Highest: 31, GroupInputs: 64, Format: simd.BFloat16},
	{Bits: 6, Lowest: -32, Highest: 31, GroupInputs: 32, Format: simd.Float16}, // just too wide for short sums
	{Bits: 6, Lowest: -32, Highest: 31, GroupInputs: 16, Format: simd.Float16, IsNested: true},
	{Bits: 6, Highest: 31, GroupInputs: 32, Format: simd.Float16, HasOffsets: true, IsNested: true},
	{Bits: 8, GroupInputs: 32, Format: simd.Float16},
	{Bits: 8, GroupInputs: 64, Format: simd.Float32},
}

// codes returns random weights whose scales are small whole numbers, so that their products are exact.
func (r *rig) codes(coding simd.Coding, outputs, inputs int) *simd.Codes {
	var c simd.Codes
	c.Resize(coding, outputs, inputs)
	for i := range c.Codes {
		c.Codes[i] = byte(r.random.IntN(codeCount(coding)))
	}
	for i := range c.Scales {
		c.Scales[i], c.Offsets[i] = float32(r.random.IntN(5)-2), float32(r.random.IntN(9)-4)
	}
	for i := range c.ScaleFactors {
		c.ScaleFactors[i], c.OffsetFactors[i] = int8(r.random.IntN(7)-3), int8(r.random.IntN(7)-3)
	}
	return &c
}

func codeCount(coding simd.Coding) int {
	if coding.Bits == 6 {
		return coding.Highest - coding.Lowest + 1
	}
	return 1 << coding.Bits
}

// eachCodedKind runs a subtest for each way in which a set multiplies by codes.
func eachCodedKind(t *testing.T, coding simd.Coding, test func(*testing.T, simd.Set, weightKind)) {
	eachKind(t, func(set simd.Set) []weightKind {
		kinds := []weightKind{{"widened", func(rows, cols int) *simd.Weights {
			return simd.NewCodedWeights(set, coding, rows, cols)
		}}}
		for _, features := range featuresToTest(set) {
			kinds = append(kinds, weightKind{fmt.Sprintf("features %04b", features), func(rows, cols int) *simd.Weights {
				return simd.NewIntegerWeights(set, features, coding, rows, cols)
			}})
		}
		return kinds
	}, test)
}

func TestCodedProductsAreExactOnIntegers(t *testing.T) {
	// These reach every height of tile, with the codes expanded, paired and neither, and a last slab that is not whole.
	sizes := []productSize{
		{rows: 1, in: 768, out: 33},
		{rows: 7, in: 256, out: 32},
		{rows: 11, in: 256, out: 5},
		{rows: 14, in: 256, out: 5},
		{rows: 26, in: 256, out: 32},
		{rows: 29, in: 256, out: 5},
	}
	for n, coding := range codings {
		t.Run(fmt.Sprint(n), func(t *testing.T) {
			eachCodedKind(t, coding, func(t *testing.T, set simd.Set, kind weightKind) {
				for i, size := range sizes {
					if !coding.IsNested {
						size.in -= coding.GroupInputs
					}
					newRig(t, set, uint64(i), i%2 == 0).testCodedProduct(coding, kind, size)
				}
			})
		})
	}
}

func (r *rig) testCodedProduct(coding simd.Coding, kind weightKind, size productSize) {
	codes := r.codes(coding, size.out, size.in)
	weights := kind.make(size.in, size.out)
	weights.MoveTo(r.guardedFloats)
	weights.SetCodes(0, codes)
	values := new(simd.Buffer).Mat(size.out, size.in)
	codes.Decode(values)

	column := make([]float32, size.in)
	weights.Column(r.set, column, size.out-1)
	require.True(r, slices.Equal(values.Row(size.out-1), column))

	x, dst := r.integers(size.rows, size.in), r.poisoned(size.rows, size.out)
	if weights.SumsStrands() {
		r.scaleStrands(x)
	}
	r.multiplyBy(weights, *dst.view(), simd.View{}, x.Mat)
	dst.expect(func(i, j int) float64 {
		return sum(size.in, func(k int) float64 { return x.was(i, k) * float64(values.Row(j)[k]) })
	})
	r.check(size.rows, size.out)
}

// scaleStrands multiplies each strand by 1, 2 or 4, which only a scale of its own makes up for exactly.
func (r *rig) scaleStrands(x *operand) {
	for i := range x.Rows {
		for round := range slices.Chunk(x.Row(i), abi.RoundInputs) {
			shifts := [2]int{r.random.IntN(3), r.random.IntN(3)}
			for k := range round {
				round[k] *= float32(int(1) << shifts[k%4/2])
			}
		}
	}
	x.before = slices.Clone(x.memory)
}

// Every weight of an output has the first code or the last, and each row's first few pairs of inputs have sums as
// large as they can be. One pair meets the limit on neighbours, and more meet that on a strand. The rows vary how
// the inputs are then rounded. A sum that saturated or wrapped around would give each output another sum of inputs.
func TestStrandSumsDoNotOverflow(t *testing.T) {
	const rows, in = 1024, 64
	for n, coding := range codings {
		if coding.IsNested || coding.HasOffsets {
			continue
		}
		t.Run(fmt.Sprint(n), func(t *testing.T) {
			eachCodedKind(t, coding, func(t *testing.T, set simd.Set, kind weightKind) {
				r := newRig(t, set, 1, true)
				weights, values := r.extremeWeights(coding, kind, in)
				x, dst := r.largePairs(rows, in), r.poisoned(rows, 2)
				r.multiplyBy(weights, *dst.view(), simd.View{}, x.Mat)
				first, last := float64(values.Row(0)[0]), float64(values.Row(1)[0])
				for i := range rows {
					inputs := sum(in, func(k int) float64 { return x.was(i, k) })
					require.InEpsilon(t, last*inputs, dst.Row(i)[1], 0.02, "row %d", i)
					roundedInputs := float64(dst.Row(i)[1]) / last
					require.InDelta(t, roundedInputs*first, dst.Row(i)[0], 1e-6*math.Abs(first*inputs), "row %d", i)
				}
			})
		})
	}
}

// largePairs returns rows of zeros with one to four equal sums of neighbours in their first strand.
func (r *rig) largePairs(rows, cols int) *operand {
	x := r.poisoned(rows, cols)
	for i := range rows {
		clear(x.Row(i))
		size := float32(r.random.NormFloat64())
		for pair := range 1 + i%4 {
			share := 0.25 + r.random.Float32()/2
			x.Row(i)[4*pair], x.Row(i)[4*pair+1] = size*share, size*(1-share)
		}
	}
	x.before = slices.Clone(x.memory)
	return x
}

// extremeWeights returns two outputs, whose weights all have the first code and the last. It also returns their values.
func (r *rig) extremeWeights(coding simd.Coding, kind weightKind, in int) (*simd.Weights, simd.Mat) {
	codes := r.codes(coding, 2, in)
	codes.Codes = slices.Concat(make([]byte, in), slices.Repeat([]byte{byte(codeCount(coding) - 1)}, in))
	for i := range codes.Scales {
		codes.Scales[i], codes.Offsets[i] = 1, 0.5
	}
	for i := range codes.ScaleFactors {
		codes.ScaleFactors[i], codes.OffsetFactors[i] = 1, 1
	}
	weights := kind.make(in, 2)
	weights.SetCodes(0, codes)
	values := new(simd.Buffer).Mat(2, in)
	codes.Decode(values)
	return weights, values
}

func TestStrandsKeepTheLargestInputsFinite(t *testing.T) {
	const in, weight = 32, 0x1p-10
	coding := simd.Coding{Bits: 8, GroupInputs: in}
	eachCodedKind(t, coding, func(t *testing.T, set simd.Set, kind weightKind) {
		r := newRig(t, set, 1, true)
		codes := r.codes(coding, 1, in)
		codes.Codes, codes.Scales = slices.Repeat([]byte{129}, in), []float32{weight}
		weights := kind.make(in, 1)
		weights.SetCodes(0, codes)

		x, dst := r.filled(1, in, func() float32 { return math.MaxFloat32 }), r.poisoned(1, 1)
		r.multiplyBy(weights, *dst.view(), simd.View{}, x.Mat)
		require.InEpsilon(t, in*weight*math.MaxFloat32, dst.Row(0)[0], 0.02)
	})
}

// A row that equals an output's weights has the largest sums that their norms allow. The rotation turns the one
// large channel into inputs that are all alike, and so into strands with the largest norms.
func TestRoundedSumsDoNotOverflow(t *testing.T) {
	const rows, in = 256, 64
	eachKind(t, roundedKinds, func(t *testing.T, set simd.Set, kind weightKind) {
		r := newRig(t, set, 1, true)
		x, dst := r.values(rows, in), r.poisoned(rows, rows)
		for i := range rows {
			x.Row(i)[i%in] = float32(i)
		}
		r.multiply(kind, *dst.view(), simd.View{}, x.Mat, x.Mat)
		for i := range rows {
			squares := sum(in, func(k int) float64 { return float64(x.Row(i)[k] * x.Row(i)[k]) })
			require.InEpsilon(t, squares, dst.Row(i)[i], 0.15, "row %d", i)
		}
	})
}

// Every weight of an output has the first code or the last, and every input of a row is as large as it can be.
// Sums of 16 bits must then still fit.
func TestTheLargestSumsAreExact(t *testing.T) {
	const in = simd.NestInputs
	for n, coding := range codings {
		t.Run(fmt.Sprint(n), func(t *testing.T) {
			eachCodedKind(t, coding, func(t *testing.T, set simd.Set, kind weightKind) {
				r := newRig(t, set, 1, true)
				weights, values := r.extremeWeights(coding, kind, in)
				if weights.SumsStrands() {
					t.Skip("strands limit the inputs instead, which TestStrandSumsDoNotOverflow covers")
				}

				x, dst := r.poisoned(2, in), r.poisoned(2, 2)
				for k := range in {
					x.Row(0)[k], x.Row(1)[k] = 127, -127
				}
				r.multiplyBy(weights, *dst.view(), simd.View{}, x.Mat)
				for j := range 2 {
					want := 127 * sum(in, func(k int) float64 { return float64(values.Row(j)[k]) })
					require.InDelta(t, want, dst.Row(0)[j], 1e-5*math.Abs(want))
					require.InDelta(t, -want, dst.Row(1)[j], 1e-5*math.Abs(want))
				}
			})
		})
	}
}

// A product with many rows expands the codes first and may sum in blocks. One with few decodes them as it goes.
func TestARoundedRowHasTheSameBitsInAnyProduct(t *testing.T) {
	const rows, in, out = 25, 600, 40
	eachKind(t, roundedKinds, func(t *testing.T, set simd.Set, kind weightKind) {
		r := newRig(t, set, 1, true)
		x, w := r.values(rows, in), r.values(out, in)
		all := r.poisoned(rows, out)
		r.multiply(kind, *all.view(), simd.View{}, x.Mat, w.Mat)
		for _, n := range []int{7, 13} {
			first, few := rows-n, r.poisoned(n, out)
			r.multiply(kind, *few.view(), simd.View{}, x.RowRange(first, n), w.Mat)
			for i := range n {
				require.True(t, slices.Equal(all.Row(first+i), few.Row(i)), "row %d of %d", i, n)
			}
		}
	})
}

func TestRoundingErrsAlikeOnEverySet(t *testing.T) {
	testkit.EachSet(t, func(t *testing.T, set simd.Set) {
		for bits, want := range map[int]float64{4: 8e-2, 6: 2.4e-2, 8: 8.5e-3} {
			got := newRig(t, set, 1, true).relativeError(roundedKind(set, set.Features(), bits), 0)
			require.InEpsilon(t, want, got, 0.15, "%d bits", bits)
		}
	})
}
