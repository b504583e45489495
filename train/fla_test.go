package train

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestANewModelOfFLADrawsItsPaddingToken(t *testing.T) {
	const padding = 3
	m, err := New(served+"retnet", 1, Options{})
	require.NoError(t, err)
	require.NotZero(t, find(t, m, "model.embeddings.weight").Value.At(padding, 0))
}
