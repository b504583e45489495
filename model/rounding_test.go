package model_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/linattn/linattn/internal/checkpoint/safetensors"
	"github.com/linattn/linattn/internal/simd"
	"github.com/linattn/linattn/internal/test/folder"
	"github.com/linattn/linattn/model"
	"github.com/linattn/linattn/nn"
)

// withHugeChannel returns a Llama with the same logits, whose norms make one channel 256 times as large.
func withHugeChannel(t *testing.T) folder.Copy {
	const channel, factor = 3, 256
	return copyOf(t, "llama").EditTensors(func(tensors folder.Tensors) {
		for name, entry := range tensors {
			x, err := safetensors.Load[float32](entry)
			require.NoError(t, err)
			followsNorm := x.Rank() == 2 && !strings.Contains(name, "embed") &&
				!strings.Contains(name, "o_proj") && !strings.Contains(name, "down_proj")
			if strings.HasSuffix(name, "norm.weight") {
				x.Set(x.At(channel)*factor, channel)
			}
			for row := 0; followsNorm && row < x.Dim(0); row++ {
				x.Set(x.At(row, channel)/factor, row, channel)
			}
			tensors[name] = safetensors.FromTensor(x)
		}
	})
}

func TestBalancingTamesAHugeChannel(t *testing.T) {
	dir := withHugeChannel(t).Dir
	open(t, dir).requirePrefill()
	for precision, bound := range map[nn.Precision]float64{nn.Int8: 0.03, nn.Int4: 0.25} {
		f := openOn(t, dir, model.Options{Precision: precision}, simd.Fastest())
		require.Less(t, f.errorOf(f.logits(f.NewStates(0), between(none, none), f.whole()), 0), bound, precision)
	}
}

func TestRoundedWeightsAreStillChecked(t *testing.T) {
	const name = "model.layers.1.mlp.up_proj.weight"
	for want, f := range map[string]folder.Copy{
		name + " has +Inf in row 8": copyOf(t, "llama").SetLast(name, 1e99),
		"no tensor " + name:         copyOf(t, "llama").Remove(name),
	} {
		_, err := model.Load(f.Dir, model.Options{Precision: nn.Int4})
		require.ErrorContains(t, err, want)
	}

	// The prompt that loading runs overflows, and so does any other.
	huge := copyOf(t, "granite").SetLast("model.layers.0.post_attention_layernorm.weight", 1e30)
	f := openOn(t, huge.Dir, model.Options{Precision: nn.Int8}, simd.Fastest())
	require.ErrorContains(t, f.Serve(t.Context(), nil, [][]int{f.tokens[:4]}, f.NewStates(1), between(0, 0)), "overflow")
}
