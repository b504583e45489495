package nn_test

import (
	"fmt"
	"math"
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/linattn/linattn/gla"
	"github.com/linattn/linattn/internal/simd"
	"github.com/linattn/linattn/internal/test/testkit"
	"github.com/linattn/linattn/nn"
	"github.com/linattn/linattn/tensor"
)

func TestPrecisionsHaveNames(t *testing.T) {
	require.Equal(t, "float32 bfloat16 int8 int4 Precision(4)", fmt.Sprint(nn.Float32, nn.BFloat16, nn.Int8, nn.Int4, nn.Int4+1))
}

// The second input shows how it was rounded, since its weight is 127 and the first one's is 0.
func TestEachFloatPrecisionRoundsAsItSays(t *testing.T) {
	const input = 2 + 0x1p-2 + 0x1p-10
	seen := map[nn.Precision]float32{nn.Float32: input, nn.BFloat16: input}
	if simd.Fastest().FastBFloat16() {
		seen[nn.BFloat16] = 2 + 0x1p-2
	}
	for p, want := range seen {
		l := must(nn.NewLinearAs(p, row(t, 0, 127), filled(0.5, 1)))
		y := filled(nan, 1, 1)
		require.NoError(t, l.Forward(y, row(t, -127, input), 0))
		require.Equal(t, 127*want+0.5, y.At(0, 0), p)
	}
}

func TestErrorsOfPrecisions(t *testing.T) {
	weight := normal(1, 70, channels)
	for _, p := range []nn.Precision{-1, nn.Int4 + 1} {
		require.ErrorIs(t, second(nn.NewLinearAs(p, weight, nil)), gla.ErrOption)
	}

	x, dy := normal(2, tokens, channels), normal(3, tokens, 70)
	for _, p := range []nn.Precision{nn.BFloat16, nn.Int8, nn.Int4} {
		l := must(nn.NewLinearAs(p, weight, nil))
		require.ErrorIs(t, l.Backward(x, nil, nil, dy, nil, 0), gla.ErrOption)
		require.ErrorIs(t, l.SetWeights(weight, nil, 0), gla.ErrOption)
	}

	for _, bad := range []float32{nan, float32(math.Inf(-1))} {
		weight.Set(bad, 69, 1)
		require.ErrorContains(t, second(nn.NewLinearAs(nn.Int8, weight, nil)), "NaN or infinite")
		require.NoError(t, second(nn.NewLinearAs(nn.BFloat16, weight, nil)))
	}
}

func TestRoundedWeightsAreSmall(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1)) // new threads and goroutines would count too
	const out, in = 1024, 1024
	weight := tensor.New[tensor.BFloat16](out, in)
	for p, bits := range map[nn.Precision]float64{nn.Int8: 9, nn.Int4: 4.5} {
		before := float64(testkit.LiveHeap())
		l := must(nn.NewLinearAs(p, weight, nil))
		perWeight := 8 * (float64(testkit.LiveHeap()) - before) / (out * in)
		require.Greater(t, perWeight, bits-0.6, p)
		require.Less(t, perWeight, bits+0.1, p) // with the factors of the rotation
		runtime.KeepAlive(l)
	}
	runtime.KeepAlive(weight)
}
