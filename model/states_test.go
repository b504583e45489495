package model_test

import (
	"bytes"
	"os"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/linattn/linattn/model"
	"github.com/linattn/linattn/pool"
)

func TestARestoredSlotContinuesWithTheSameBits(t *testing.T) {
	eachFixture(t, func(f fixture) {
		states := f.NewStates(2)
		f.serve(states, between(none, 1), span{0, 70})
		stream := bytes.NewReader(f.saved(states, 1, 0))

		restored := f.NewStates(2)
		f.serve(restored, between(none, 1), span{0, 3})
		require.NoError(f, restored.Restore(stream, 0))
		require.NoError(f, restored.Restore(stream, 1))
		require.Equal(f, f.saved(states, 1, 0), f.saved(restored, 0, 1))

		next := span{70, 73}
		require.Equal(f, f.serveAll(states, between(1, 1), next), f.serveAll(restored, between(0, 0), next))
	})
}

func TestASavedSlotHasOnlyItsOwnTokens(t *testing.T) {
	f := open(t, dirOf("granite"))
	states := f.NewStates(2)
	f.serve(states, between(none, 0), span{0, 10})
	before := f.saved(states, 0)
	f.serve(states, between(0, 1), span{10, 20}) // in the same page
	require.Equal(t, before, f.saved(states, 0))
}

// Version 1 of the format wrote testdata/slot-1.safetensors, after three tokens. It must always open.
func TestASlotOfVersion1StillOpens(t *testing.T) {
	f := open(t, dirOf("qwen3_5"))
	file, err := os.ReadFile("testdata/slot-1.safetensors")
	require.NoError(t, err)
	states := f.NewStates(1)
	require.NoError(t, states.Restore(bytes.NewReader(file), 0))
	f.serveAll(states, between(0, 0), span{3, 9})
}

func TestABadFileLeavesTheSlot(t *testing.T) {
	f := open(t, dirOf("falcon_h1"))
	savedBy := func(f fixture) []byte {
		states := f.NewStates(1)
		f.logits(states, between(none, 0), span{0, 5})
		return f.saved(states, 0)
	}
	good := savedBy(f)
	damaged := slices.Clone(good)
	damaged[len(damaged)-1]++
	otherBase := open(t, copyOf(t, "falcon_h1").Add(`"rope_parameters": {"rope_theta": 5}`).Dir)
	otherWeight := open(t, copyOf(t, "falcon_h1").SetLast("model.embed_tokens.weight", 3).Dir)

	states := f.NewStates(1)
	f.serve(states, between(none, 0), span{0, 9})
	before := f.saved(states, 0)
	require.Error(t, states.Restore(bytes.NewReader(good[:len(good)-1]), 0))
	require.ErrorContains(t, states.Restore(bytes.NewReader(damaged), 0), "checksum")
	require.ErrorContains(t, states.Restore(bytes.NewReader(savedBy(otherBase)), 0), "other weights or settings")
	require.ErrorContains(t, states.Restore(bytes.NewReader(savedBy(otherWeight)), 0), "other weights or settings")
	require.Equal(t, before, f.saved(states, 0))

	harmless := open(t, copyOf(t, "falcon_h1").Add(`"eos_token_id": 7, "transformers_version": "6"`).Dir)
	require.NoError(t, states.Restore(bytes.NewReader(savedBy(harmless)), 0))
	require.Equal(t, 5, states.Len(0))
}

func TestASlotOutlivesAChangeOfKimisLimit(t *testing.T) {
	short := open(t, copyOf(t, "kimi_linear").Add(`"model_max_length": 100`).Dir)
	long := open(t, copyOf(t, "kimi_linear").Add(`"model_max_length": 200`).Dir)
	states := short.NewStates(1)
	short.serve(states, between(none, 0), span{0, 9})
	require.NoError(t, long.NewStates(1).Restore(bytes.NewReader(short.saved(states, 0)), 0))
}

func TestAFreedSlotIsAsNew(t *testing.T) {
	f := open(t, dirOf("qwen3_5"))
	states := f.NewStates(2)
	f.serve(states, between(none, 0), span{0, 9})
	require.NoError(t, states.Free(0))
	require.Equal(t, f.saved(states, 1), f.saved(states, 0))

	require.ErrorIs(t, states.Free(2), pool.ErrRoute)
	require.ErrorIs(t, states.Save(new(bytes.Buffer), none), pool.ErrRoute)
	require.ErrorContains(t, new(model.States).Restore(new(bytes.Buffer), 0), "nil or zero")
	require.Zero(t, states.Len(2))
}
