package family

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"
)

func TestOrthogonal(t *testing.T) {
	const gain = 0.5
	for _, shape := range [][]int{{101, 101}, {3000, 7}, {7, 3000}} {
		values := make([]float32, shape[0]*shape[1])
		orthogonal(gain)(rand.New(rand.NewPCG(1, 2)), values, shape)
		elements := make([]float64, len(values))
		for i, value := range values {
			elements[i] = float64(value)
		}

		var svd mat.SVD
		require.True(t, svd.Factorize(mat.NewDense(shape[0], shape[1], elements), mat.SVDNone))
		for _, singular := range svd.Values(nil) {
			require.InDelta(t, gain, singular, 1e-5)
		}
		// The elements of a uniformly drawn one are close to normal.
		require.Less(t, math.Abs(stat.ExKurtosis(elements, nil)), 0.25, shape)
	}
}
