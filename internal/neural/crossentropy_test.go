package neural

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/floats"

	"github.com/linattn/linattn/internal/simd"
	"github.com/linattn/linattn/internal/test/testkit"
)

// The logits lie around 1,000, whose exponential would overflow.
func TestCrossEntropy(t *testing.T) {
	const rows, scale = entropyRows + 1, 0.25
	testkit.EachSet(t, func(t *testing.T, set simd.Set) {
		r := rand.New(rand.NewPCG(1, 2))
		for _, cols := range []int{1, entropyLanes - 1, entropyLanes, 3*entropyLanes + 5} {
			logits := new(simd.Buffer).Mat(rows, cols)
			wide := make([][]float64, rows)
			targets := make([]int, rows)
			for i := range rows {
				targets[i] = r.IntN(cols)
				for j := range cols {
					logits.Row(i)[j] = float32(1000 + 5*r.NormFloat64())
					wide[i] = append(wide[i], float64(logits.Row(i)[j]))
				}
			}

			losses := make([]float64, rows)
			CrossEntropy(set, losses, logits, targets, scale, 0)
			for i, row := range wide {
				logSum := floats.LogSumExp(row)
				require.InDelta(t, logSum-row[targets[i]], losses[i], 1e-6)
				want := make([]float64, cols)
				for j, logit := range row {
					want[j] = scale * math.Exp(logit-logSum)
				}
				want[targets[i]] -= scale
				require.InDeltaSlice(t, want, logits.Row(i), 1e-7)
			}
		}
	})
}
