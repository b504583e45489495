package layer_test

import (
	"bytes"
	"flag"
	"io"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/linattn/linattn/internal/test/folder"
	"github.com/linattn/linattn/layer"
	"github.com/linattn/linattn/pool"
)

func TestRestoredSlotContinuesWithTheSameBits(t *testing.T) {
	eachFixture(t, func(f fixture) {
		states := f.NewStates(1)
		f.serve(states, inPlace, span{0, 20})
		file := f.saved(states, 0)
		require.Greater(f, len(file), f.SlotBytes())
		require.Less(f, len(file), f.SlotBytes()+512)

		again := open(f.T, copyOf(f.T, filepath.Base(f.Name())).Dir)
		restored := again.NewStates(3)
		require.NoError(f, restored.Restore(bytes.NewReader(file), 2))
		require.Equal(f, f.saved(again.NewStates(1), 0), f.saved(restored, 1), "another slot was written")
		got := again.serve(restored, pool.Route{From: []int{2}, To: []int{2}}, span{20, 37})
		require.Equal(f, f.serve(states, inPlace, span{20, 37}), got)
	})
}

var writeSlots = flag.Bool("write-slots", false, "write the saved slots in testdata that are missing")

// These files were written by the first release that could, and must open for good.
func TestSlotsOfVersion1(t *testing.T) {
	for _, name := range []string{"mamba2", "minimax", "qwen3_next", "kimi_linear"} {
		f := open(t, filepath.Join("testdata", name))
		path := filepath.Join("testdata", "slots", name+"-v1.safetensors")
		states := f.NewStates(1)
		if _, err := os.Stat(path); err != nil && *writeSlots {
			f.serve(states, inPlace, span{0, 20})
			require.NoError(t, os.WriteFile(path, f.saved(states, 0), 0o666))
		}
		file, err := os.ReadFile(path)
		require.NoError(t, err)
		require.NoError(t, states.Restore(bytes.NewReader(file), 0))
		f.serve(states, inPlace, span{20, 37})
	}
}

func TestBadFileLeavesTheSlot(t *testing.T) {
	f := open(t, "testdata/kimi_linear")
	states := f.NewStates(1)
	zeros := f.saved(states, 0)
	f.serve(states, inPlace, span{0, 10})
	before := f.saved(states, 0)

	slotOf := func(other folder.Copy) []byte { return f.saved(open(t, other.Dir).NewStates(1), 0) }
	weights, err := os.ReadFile("testdata/kimi_linear/model.safetensors")
	require.NoError(t, err)
	for _, c := range []struct {
		message string
		file    []byte
	}{
		{"truncated", nil},
		{"truncated", zeros[:len(zeros)-1]},
		{"damaged", append(slices.Clone(zeros[:len(zeros)-1]), 1)},
		{"not a saved slot", weights},
		{"other weights", slotOf(copyOf(t, "mamba2"))},
		{"other weights", slotOf(copyOf(t, "kimi_linear").SetLast(kimi+"v_proj.weight", 1))},
		{"other weights", slotOf(copyOf(t, "kimi_linear").Add(`"linear_attn_config": {"gate_lower_bound": -5}`))},
	} {
		require.ErrorContains(t, states.Restore(bytes.NewReader(c.file), 0), c.message)
		require.Equal(t, before, f.saved(states, 0))
	}
}

func TestSlotThatDoesNotExist(t *testing.T) {
	states := open(t, "testdata/mamba2").NewStates(2)
	for _, slot := range []int{none, 2} {
		require.ErrorIs(t, states.Save(io.Discard, slot), pool.ErrRoute)
		require.ErrorIs(t, states.Restore(new(bytes.Buffer), slot), pool.ErrRoute)
	}
	for _, states := range []*layer.States{nil, {}} {
		require.ErrorContains(t, states.Save(io.Discard, 0), "want them from NewStates")
		require.ErrorContains(t, states.Restore(new(bytes.Buffer), 0), "want them from NewStates")
	}
}

func TestSaveReportsTheWritersError(t *testing.T) {
	reader, writer := io.Pipe()
	require.NoError(t, reader.Close())
	require.ErrorIs(t, open(t, "testdata/mamba2").NewStates(1).Save(writer, 0), io.ErrClosedPipe)
}
