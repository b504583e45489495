package nn_test

import (
	"math"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/linattn/linattn/nn"
)

func TestActivations(t *testing.T) {
	const ln3 = 1.0986123 // whose sigmoid is 3/4
	gating := func(gate func(dst, x, z *floats, workers int) error) forward {
		return func(dst, z *floats, workers int) error { return gate(dst, row(t, 4, 8), z, workers) }
	}
	for name, c := range map[string]struct {
		apply forward
		want  []float64
	}{
		"Sigmoid":     {nn.Sigmoid, []float64{0.25, 0.75}},
		"SiLU":        {nn.SiLU, []float64{-0.25 * ln3, 0.75 * ln3}},
		"Softplus":    {nn.Softplus, []float64{math.Log(4. / 3), math.Log(4)}},
		"ReLUSquared": {nn.ReLUSquared, []float64{0, ln3 * ln3}},
		"SigmoidGate": {gating(nn.SigmoidGate), []float64{1, 6}},
		"SiLUGate":    {gating(nn.SiLUGate), []float64{-ln3, 6 * ln3}},
	} {
		x := row(t, -ln3, ln3)
		require.NoError(t, c.apply(x, x, 0), name)
		require.InDeltaSlice(t, c.want, x.Data(), 1e-6, name)
	}
}
