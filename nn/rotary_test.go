package nn_test

import (
	"math"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/linattn/linattn/nn"
)

func TestRotaryFarIntoASequence(t *testing.T) {
	const position = 1_000_000
	rotary := must(nn.NewRotary(5, 4, 49)) // the pairs turn by 1 and by 1/7 for each position
	x := row(t, 1, 1, 0, 0, 9)
	require.NoError(t, rotary.Forward(x, x, []int{position}, 0))
	want := []float64{math.Cos(position), math.Cos(position / 7.), math.Sin(position), math.Sin(position / 7.), 9}
	require.InDeltaSlice(t, want, x.Data(), 1e-7)
}
