package model_test

import (
	"bytes"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/linattn/linattn/gla"
	"github.com/linattn/linattn/pool"
	"github.com/linattn/linattn/tensor"
)

func TestASnapshotOutlivesItsSlot(t *testing.T) {
	f := open(t, dirOf("qwen3_5"))
	states := f.NewStates(2)
	f.serve(states, between(none, 0), span{0, 5})
	snapshot, err := states.Snapshot(0)
	require.NoError(t, err)
	want := f.serveAll(states, between(0, 0), span{5, 9})
	require.NoError(t, states.Free(0))
	f.serve(states, between(none, 0), span{0, 3})

	require.NoError(t, states.Resume(1, snapshot))
	require.Equal(t, want.Data(), f.serveAll(states, between(1, 1), span{5, 9}).Data())

	require.ErrorContains(t, f.NewStates(1).Resume(0, snapshot), "from other States")
	require.ErrorIs(t, states.Resume(2, snapshot), pool.ErrRoute)
	snapshot.Free()
	snapshot.Free()
	require.ErrorContains(t, states.Resume(0, snapshot), "freed")
}

func TestSharedPagesCountOnce(t *testing.T) {
	f := open(t, dirOf("qwen3_5"))
	state, page := f.SlotBytes(0), f.SlotBytes(64)-f.SlotBytes(0)
	require.EqualValues(t, 64*2*2*8*4, page) // Two layers each have a key and a value of 8 floats.
	states := f.NewStates(2)
	run := func(tokens, from, to int) {
		require.NoError(t, f.Serve(t.Context(), nil, [][]int{slices.Repeat([]int{5}, tokens)}, states, between(from, to)))
	}
	requireBytes := func(wantSlots, wantSnapshots int64) {
		t.Helper()
		ofSlots, ofSnapshots := states.Bytes()
		require.Equal(t, []int64{2*state + wantSlots, wantSnapshots}, []int64{ofSlots, ofSnapshots})
	}

	run(300, none, 0) // This is long enough to be backed up.
	snapshot, err := states.Snapshot(0)
	require.NoError(t, err)
	requireBytes(5*page, state)
	require.Equal(t, state, snapshot.Bytes())

	run(1, 0, 1)
	run(1, 0, 0) // The second to continue copies the last page.
	requireBytes(6*page, state)
	require.NoError(t, states.Free(1))
	requireBytes(5*page, state+page)
	require.Equal(t, state+page, snapshot.Bytes())

	saved := f.saved(states, 0)
	require.Error(t, states.Restore(bytes.NewReader(saved[:len(saved)-1]), 1))
	snapshot.Free()
	require.NoError(t, states.Free(0))
	requireBytes(0, 0)
}

func TestTailsAreRowsOfAllTheLogits(t *testing.T) {
	f := open(t, dirOf("qwen3_5"))
	f.SetBatchTokens(4)
	spans := []span{{0, 6}, {0, 3}, {0, 0}, {0, 1}, {0, 2}}
	nowhere := slices.Repeat([]int{none}, len(spans))
	route := pool.Route{From: nowhere, To: nowhere}
	all := f.logits(f.NewStates(0), route, spans...)
	sequences, _ := f.sequences(spans...)
	logits := tensor.New[float32](6, f.Vocabulary())
	serve := func(tails ...int) error {
		return f.ServeTails(t.Context(), logits, sequences, tails, f.NewStates(0), route)
	}

	require.NoError(t, serve(3, 0, 0, 1, 2))
	width := f.Vocabulary()
	require.Equal(t, slices.Concat(all.Data()[3*width:6*width], all.Data()[9*width:]), logits.Data())

	require.ErrorIs(t, serve(6), gla.ErrShape)
	require.ErrorIs(t, serve(2, 4, 0, 0, 0), gla.ErrShape)
	require.ErrorIs(t, serve(6, -1, 0, 1, 0), gla.ErrShape)
	require.ErrorIs(t, serve(1, 1, 0, 1, 1), gla.ErrShape)
}
