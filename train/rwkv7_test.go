package train

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/linattn/linattn/internal/test/folder"
)

// The reference no longer reads x_x from a folder, so a save must have the tensors that replaced it.
func TestAnOlderRWKV7TrainsAndIsSavedAsACurrentOne(t *testing.T) {
	const current = served + "rwkv7"
	savedWeights := func(dir string) (snapshot, fixture) {
		m, saved := mustLoad(t, dir, Options{}), t.TempDir()
		mustBackward(t, m, fixedBatch(t))
		require.NoError(t, m.Save(saved))
		return gradients(m), readFixture(t, filepath.Join(saved, "model.safetensors"))
	}
	wantGradients, want := savedWeights(current)
	gotGradients, got := savedWeights(folder.CopyOf(t, current).FuseShares(1).Dir)
	require.Equal(t, wantGradients, gotGradients)
	require.Len(t, got, len(want))
	for name := range want {
		require.Equal(t, want[name].Shape, got[name].Shape, name)
		require.Equal(t, want.floats(t, name), got.floats(t, name), name)
	}
}

// The formula gives the decay and the gate 2.5 times 32, which Python rounds to the even 2.
func TestNullRanksOfRWKV7GrowWithTheModel(t *testing.T) {
	f := folder.CopyOf(t, served+"rwkv7").Add(`"hidden_size": 256, "head_dim": 128, "value_dim": null`)
	f.Replace(`_low_rank_dim": \d+`, `_low_rank_dim": null`)
	m, err := New(f.Dir, 1, Options{})
	require.NoError(t, err)
	for _, name := range []string{"w_lora", "a_lora", "v_lora", "g_lora"} {
		down := find(t, m, "model.layers.1.attn."+name+".lora.0.weight")
		require.Equal(t, []int{64, 256}, down.Value.Shape(), name)
	}
}
