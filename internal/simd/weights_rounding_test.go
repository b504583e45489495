package simd

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/linattn/linattn/internal/simd/abi"
)

func TestWeightsAreRoundedToTheNearestLevel(t *testing.T) {
	const inputs = 16 * slabWords
	random := rand.New(rand.NewPCG(1, 2))
	x := new(Buffer).panel(inputs)
	for k := range inputs {
		for col := range PanelCols {
			*x.at(k, col) = float32(random.NormFloat64())
		}
	}

	for _, set := range Available() {
		for bits := range roundings {
			e := newRoundingEncoding(set, 0, bits)
			words, groups := new(Buffer).panel(inputs/4), inputs/e.GroupInputs
			scales, wantScales := new(Buffer).panel(groups), new(Buffer).panel(groups)
			roundColumnsGo(words, wantScales, x, e.GroupInputs, e.finder)
			set.roundColumns(words, scales, x, e.GroupInputs, e.finder)
			for group := range groups {
				require.InEpsilonSlice(t, wantScales.Row(group), scales.Row(group), 1e-6, "%d bits on %v", bits, set)
			}

			var squaredError, leastSquaredError float64
			for k := range inputs {
				for col, word := range wordsAs[[4]byte](words).Row(k / 4) {
					level := float64(*x.at(k, col) / *scales.at(k/e.GroupInputs, col))
					squaredError += math.Pow(level-float64(e.level(word[k%4])), 2)
					leastSquaredError += math.Pow(distanceToNearestLevel(&e.Coding, level), 2)
				}
			}
			require.InEpsilon(t, leastSquaredError, squaredError, 0.006, "%d bits on %v", bits, set)
			if e.finder.inverseNorm != 0 {
				require.LessOrEqual(t, largestStrandNorm(&e.Coding, words), float64(roundedStrandNorm))
			}
		}
	}
}

func distanceToNearestLevel(c *Coding, x float64) float64 {
	least := math.Inf(1)
	for code := range 1 << c.Bits {
		least = min(least, math.Abs(x-float64(c.level(byte(code)))))
	}
	return least
}

func largestStrandNorm(c *Coding, words Mat) (largest float64) {
	for round := 0; round < words.Rows; round += abi.RoundWords {
		for col := range PanelCols {
			for half := range 2 {
				var squares float64
				for _, k := range strandOf(half) {
					code := wordsAs[[4]byte](words).at(round+k/4, col)[k%4]
					squares += math.Pow(float64(c.level(code)), 2)
				}
				largest = max(largest, math.Sqrt(squares))
			}
		}
	}
	return largest
}
