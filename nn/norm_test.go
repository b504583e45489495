package nn_test

import (
	"math"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/linattn/linattn/nn"
)

func TestEachGateOfTheNorm(t *testing.T) {
	// The mean of the squares is x² for one channel, so with ε = 1 the norm is x/√(x² + 1).
	const x, z, sigmoid = 2, 1.0986123, 0.75
	norm := func(x float64) float64 { return x / math.Hypot(x, 1) }
	for gate, want := range map[nn.Gate]float64{
		nn.SiLUBefore:    norm(x * z * sigmoid),
		nn.SiLUAfter:     norm(x) * z * sigmoid,
		nn.SigmoidBefore: norm(x * sigmoid),
		nn.SigmoidAfter:  norm(x) * sigmoid,
	} {
		y := row(t, nan)
		require.NoError(t, must(nn.NewRMSNorm(filled(1, 1), 1, 1, 1, gate)).Forward(y, row(t, x), row(t, z), 0))
		require.InDelta(t, want, y.At(0, 0), 3e-7, "gate %d", gate)
	}
}

func TestGatedNormKeepsToItsGroups(t *testing.T) {
	norm := must(nn.NewRMSNorm(filled(1, 4), 4, 2, 1e-5, nn.SiLUBefore))
	x := row(t, 1, 1, 10, 10)
	require.NoError(t, norm.Forward(x, x, filled(1, 1, 4), 0))
	require.InDelta(t, 0.9999906, x.At(0, 0), 3e-7)
}

func TestNormAtAnyMagnitude(t *testing.T) {
	norm := must(nn.NewRMSNorm(filled(1, 2), 8, 4, 0, nn.NoGate))
	x := row(t, 1e30, -1e30, 1e-30, 1e-30, 0, 0, 3, 3)
	require.NoError(t, norm.Forward(x, x, nil, 0))
	require.InDeltaSlice(t, []float32{1, -1, 1, 1, 0, 0, 1, 1}, x.Data(), 3e-7)
}
