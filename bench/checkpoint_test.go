package bench

import (
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/linattn/linattn/internal/check/random"
	"github.com/linattn/linattn/internal/check/synth"
	"github.com/linattn/linattn/internal/checkpoint/safetensors"
	"github.com/linattn/linattn/tensor"
)

var modelFlag = flag.String("model", "",
	"a folder with a bfloat16 model of Qwen3.5-0.8B's sizes, for the Model benchmarks; by default each writes one")

// These are the sizes of Qwen3.5-0.8B.
const (
	qwenLayers     = 24
	qwenHidden     = 1024
	qwenVocabulary = 248320

	qwenConfig = `{
		"model_type": "qwen3_5_text", "num_hidden_layers": 24, "hidden_size": 1024, "intermediate_size": 3584,
		"vocab_size": 248320, "tie_word_embeddings": true,
		"num_attention_heads": 8, "num_key_value_heads": 2, "head_dim": 256,
		"linear_num_key_heads": 16, "linear_num_value_heads": 16
	}`
)

// These have the shapes of a layer's tensors. Every fourth layer has attention instead of a mixer.
var (
	qwenLayerShapes = map[string][]int{
		"input_layernorm.weight":          {qwenHidden},
		"post_attention_layernorm.weight": {qwenHidden},
		"mlp.gate_proj.weight":            {3584, qwenHidden},
		"mlp.up_proj.weight":              {3584, qwenHidden},
		"mlp.down_proj.weight":            {qwenHidden, 3584},
	}
	qwenAttentionShapes = map[string][]int{
		"q_proj.weight": {2 * 8 * 256, qwenHidden},
		"k_proj.weight": {2 * 256, qwenHidden},
		"v_proj.weight": {2 * 256, qwenHidden},
		"o_proj.weight": {qwenHidden, 8 * 256},
		"q_norm.weight": {256},
		"k_norm.weight": {256},
	}
)

// qwenFolder returns the folder of a random model with those sizes, which takes 1.5 GB.
func qwenFolder(b *testing.B) string {
	if *modelFlag != "" {
		return *modelFlag
	}
	// Drawing every weight would take longer than the benchmarks, so all are cut from one repeated run.
	const run, bytesPerWeight = 1<<20 + 1, 2
	drawn := random.Fill(rand.New(rand.NewPCG(1, 1)), random.Uniform(-0.035, 0.035), run)
	runBytes, err := io.ReadAll(safetensors.FromTensor(tensor.Convert[tensor.BFloat16](drawn)).Bytes())
	must(b, err)
	weights := slices.Repeat(runBytes, qwenVocabulary*qwenHidden/run+1)

	file := safetensors.File{Tensors: map[string]safetensors.Entry{}}
	add := func(prefix string, shapes map[string][]int) {
		for name, shape := range shapes {
			size := bytesPerWeight
			for _, length := range shape {
				size *= length
			}
			file.Tensors[prefix+name] = safetensors.FromBytes(safetensors.BF16, shape, weights[:size])
		}
	}
	add("model.", map[string][]int{"embed_tokens.weight": {qwenVocabulary, qwenHidden}, "norm.weight": {qwenHidden}})
	for layer := range qwenLayers {
		prefix := fmt.Sprintf("model.layers.%d.", layer)
		add(prefix, qwenLayerShapes)
		if layer%4 == 3 {
			add(prefix+"self_attn.", qwenAttentionShapes)
		} else {
			add(prefix+"linear_attn.", synth.QwenMixerShapes())
		}
	}
	dir := b.TempDir()
	must(b, file.Write(weightsFile(dir)))
	must(b, os.WriteFile(filepath.Join(dir, "config.json"), []byte(qwenConfig), 0o666))
	return dir
}

func weightsFile(dir string) string { return filepath.Join(dir, "model.safetensors") }
