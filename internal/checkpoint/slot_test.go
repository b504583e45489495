package checkpoint

import (
	"bytes"
	"slices"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/require"
)

var label = SlotLabel{Format: "test", Version: "1", Weights: "abc"}

func slot(t *testing.T, elements int) []byte {
	var file bytes.Buffer
	require.NoError(t, WriteSlot(&file, label, entries{"state": counting(elements)}))
	return file.Bytes()
}

func readThree(p *SlotPlan) { p.Float32s(make([]float32, 3), "state", 3) }

func TestSlotsFollowOneAnother(t *testing.T) {
	stream := iotest.HalfReader(bytes.NewReader(slices.Concat(slot(t, 1), slot(t, 3))))
	for _, want := range [][]float32{{0}, {0, 1, 2}} {
		got := make([]float32, len(want))
		require.NoError(t, ReadSlot(stream, label, func(p *SlotPlan) { p.Float32s(got, "state", len(want)) }))
		require.Equal(t, want, got)
	}
}

func TestEveryDamageToASlotIsFound(t *testing.T) {
	whole := slot(t, 3)
	for i := range whole {
		err := ReadSlot(bytes.NewReader(whole[:i]), label, readThree)
		require.ErrorContains(t, err, "truncated", "cut at byte %d", i)
		for bit := range 8 {
			damaged := slices.Clone(whole)
			damaged[i] ^= 1 << bit
			err := ReadSlot(bytes.NewReader(damaged), label, readThree)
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
		err := ReadSlot(bytes.NewReader(slot(t, 1)), other, readThree)
		require.ErrorContains(t, err, message)
	}
}
