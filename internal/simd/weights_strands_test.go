package simd

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/linattn/linattn/internal/simd/abi"
)

func TestStrandsAreRoundedAsInPlainGo(t *testing.T) {
	const rows, in, groupInputs = 30, 4 * slabWords, 32
	random := rand.New(rand.NewPCG(1, 2))
	x := new(Buffer).Mat(rows, in)
	for i := range rows {
		for k := range in {
			// The rows range over nearly all of float32, and the later ones have heavier tails.
			size := math.Ldexp(math.Exp(float64(i)/10*random.NormFloat64()), 100-8*i)
			x.Row(i)[k] = float32(size * random.NormFloat64())
		}
		clear(x.Row(i)[:i+rows])
	}

	for _, set := range Available() {
		for _, largestNorm := range []float64{roundedStrandNorm, 128 * math.Sqrt(strandInputs)} {
			r := newStrandRounding(128, 128, largestNorm)
			bounds, wantBounds := new(Buffer).Mat(rows, in), new(Buffer).Mat(rows, in)
			set.boundStrands(strandSums, bounds, x, r.limits)
			boundStrandsGo(wantBounds, x, r.limits)
			rounded, want := new(Buffer).Mat(rows, abi.RoundedRowWords), new(Buffer).Mat(rows, abi.RoundedRowWords)
			set.roundStrands(strandSums, rounded, x, bounds, in/groupInputs, groupInputs, -r.zero)
			roundStrandsGo(want, x, bounds, in/groupInputs, groupInputs, -r.zero)

			for i := range rows {
				for k, bound := range wantBounds.Row(i) {
					require.InDelta(t, bound, bounds.Row(i)[k], 1e-6*float64(bound)+0x1p-148, "%v, row %d", set, i)
				}
				require.Equal(t, wordsAs[uint32](want).Row(i), wordsAs[uint32](rounded).Row(i), "%v, row %d", set, i)
			}
		}
	}
}
