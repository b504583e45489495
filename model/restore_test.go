package model_test

import (
	"bytes"
	"encoding/binary"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/linattn/linattn/internal/checkpoint"
	"github.com/linattn/linattn/internal/checkpoint/safetensors"
	"github.com/linattn/linattn/model"
	"github.com/linattn/linattn/tensor"
)

// emptyHybrid returns a pool of one slot, for a model that has keys and values.
func emptyHybrid(t *testing.T) *model.States {
	m, err := model.Load("testdata/qwen3_5", model.Options{})
	require.NoError(t, err)
	return m.NewStates(1)
}

// slotWith returns a saved slot with some length and with keys and values for some tokens. No two of
// their elements are equal.
func slotWith(t *testing.T, states *model.States, length int64, tokens int) []byte {
	var saved bytes.Buffer
	require.NoError(t, states.Save(&saved, 0))
	file, err := safetensors.Read(bytes.NewReader(saved.Bytes()), int64(saved.Len()))
	require.NoError(t, err)

	var count float32
	for name, entry := range file.Tensors {
		if strings.HasPrefix(name, "softmax.") {
			rows := tensor.New[float32](tokens, entry.Shape[1])
			for i := range rows.Data() {
				count++
				rows.Data()[i] = count
			}
			file.Tensors[name] = safetensors.FromTensor(rows)
		}
	}
	stored := binary.LittleEndian.AppendUint64(nil, uint64(length))
	file.Tensors["length"] = safetensors.FromBytes(safetensors.I64, []int{1}, stored)

	var slot bytes.Buffer
	label := checkpoint.SlotLabel{
		Format:  file.Metadata["format"],
		Version: file.Metadata["version"],
		Weights: file.Metadata["weights"],
	}
	require.NoError(t, checkpoint.WriteSlot(&slot, label, file.Tensors))
	return slot.Bytes()
}

// bytesToRestore returns how much memory a call of Restore allocates, and its error.
func bytesToRestore(states *model.States, slot []byte) (int, error) {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	err := states.Restore(bytes.NewReader(slot), 0)
	runtime.ReadMemStats(&after)
	return int(after.TotalAlloc - before.TotalAlloc), err
}

func TestRestoringTakesOnlyTheMemoryOfTheBytesThatArrive(t *testing.T) {
	const tokens = 100_001
	states := emptyHybrid(t)
	slot := slotWith(t, states, tokens, tokens)

	allocated, err := bytesToRestore(states, slot[:len(slot)/100])
	require.ErrorContains(t, err, "truncated")
	require.Less(t, allocated, len(slot)/10)

	allocated, err = bytesToRestore(states, slot)
	require.NoError(t, err)
	require.Less(t, allocated, len(slot)+len(slot)/4)
	t.Logf("a slot of %d bytes allocated %d", len(slot), allocated)

	var again bytes.Buffer
	require.NoError(t, states.Save(&again, 0))
	require.True(t, bytes.Equal(slot, again.Bytes()))
}

func TestASavedLengthMustFitTheKeys(t *testing.T) {
	states := emptyHybrid(t)
	for length, message := range map[int64]string{
		-1:      "not one whole number from 0 up",
		4:       "there are keys for 5 tokens",
		1 << 30: "there are keys for 5 tokens",
	} {
		require.ErrorContains(t, states.Restore(bytes.NewReader(slotWith(t, states, length, 5)), 0), message)
	}
}

func TestASlotNeedsAReaderOrAWriter(t *testing.T) {
	states := emptyHybrid(t)
	require.ErrorContains(t, states.Save(nil, 0), "the writer is nil")
	require.ErrorContains(t, states.Restore(nil, 0), "the reader is nil")
}
