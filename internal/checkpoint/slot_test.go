package checkpoint

import (
	"bytes"
	"slices"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/require"

	"github.com/linattn/linattn/internal/checkpoint/safetensors"
)

var label = SlotLabel{Format: "test", Version: "1", Weights: "abc"}

func slot(t *testing.T, elements int) []byte {
	var file bytes.Buffer
	require.NoError(t, WriteSlot(&file, label, entries{"state": counting(elements)}))
	return file.Bytes()
}

func TestSlotsFollowOneAnother(t *testing.T) {
	stream := iotest.HalfReader(bytes.NewReader(slices.Concat(slot(t, 1), slot(t, 3))))
	for _, want := range [][]float32{{0}, {0, 1, 2}} {
		tensors, err := ReadSlot(stream, label)
		require.NoError(t, err)
		state, err := safetensors.Load[float32](tensors["state"])
		require.NoError(t, err)
		require.Equal(t, want, state.Data())
	}
}

func TestEveryDamageToASlotIsFound(t *testing.T) {
	whole := slot(t, 3)
	for i := range whole {
		_, err := ReadSlot(bytes.NewReader(whole[:i]), label)
		require.ErrorContains(t, err, "truncated", "cut at byte %d", i)
		for bit := range 8 {
			damaged := slices.Clone(whole)
			damaged[i] ^= 1 << bit
			_, err := ReadSlot(bytes.NewReader(damaged), label)
			require.Error(t, err, "bit %d of byte %d", bit, i)
		}
	}
}

func TestSlotWithAnotherLabel(t *testing.T) {
	for message, other := range map[string]SlotLabel{
		`its format is "test", want "other"`: {Format: "other", Version: "1", Weights: "abc"},
		`has version "1"`:                    {Format: "test", Version: "2", Weights: "abc"},
		"saved from other weights":           {Format: "test", Version: "1", Weights: "abd"},
	} {
		_, err := ReadSlot(bytes.NewReader(slot(t, 1)), other)
		require.ErrorContains(t, err, message)
	}
}
