package synth

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"

	"github.com/linattn/linattn/internal/check/random"
	"github.com/linattn/linattn/internal/checkpoint/safetensors"
	"github.com/linattn/linattn/tensor"
)

// The sizes of the layer that speeds are quoted at.
const (
	QwenHidden = 1024
	QwenHeads  = 16
	QwenWidth  = 128
)

const qwenConfig = `{
	"model_type": "qwen3_5_text",
	"num_hidden_layers": 1,
	"hidden_size": %[1]d,
	"linear_num_key_heads": %[2]d,
	"linear_num_value_heads": %[2]d,
	"linear_key_head_dim": %[3]d,
	"linear_value_head_dim": %[3]d
}`

// QwenMixerShapes returns the shapes of that layer's tensors, by name.
func QwenMixerShapes() map[string][]int {
	const channels = QwenHeads * QwenWidth
	return map[string][]int{
		"in_proj_qkv.weight": {3 * channels, QwenHidden},
		"in_proj_z.weight":   {channels, QwenHidden},
		"in_proj_b.weight":   {QwenHeads, QwenHidden},
		"in_proj_a.weight":   {QwenHeads, QwenHidden},
		"conv1d.weight":      {3 * channels, 1, 4},
		"A_log":              {QwenHeads},
		"dt_bias":            {QwenHeads},
		"norm.weight":        {QwenWidth},
		"out_proj.weight":    {QwenHidden, channels},
	}
}

// WriteQwenLayer saves a Qwen3.5 checkpoint of one random layer in bfloat16, and returns
// the bytes in its tensors.
func WriteQwenLayer(dir string) (size int, err error) {
	shapes := QwenMixerShapes()
	r := rand.New(rand.NewPCG(1, 1))
	file := safetensors.File{Tensors: map[string]safetensors.Entry{}}
	for _, name := range slices.Sorted(maps.Keys(shapes)) {
		shape := shapes[name]
		limit := 1 / math.Sqrt(float64(shape[len(shape)-1]))
		weight := tensor.Convert[tensor.BFloat16](random.Fill(r, random.Uniform(-limit, limit), shape...))
		file.Tensors["model.layers.0.linear_attn."+name] = safetensors.FromTensor(weight)
		size += safetensors.BF16.Size() * len(weight.Data())
	}
	config := fmt.Appendf(nil, qwenConfig, QwenHidden, QwenHeads, QwenWidth)
	return size, errors.Join(
		file.Write(filepath.Join(dir, "model.safetensors")),
		os.WriteFile(filepath.Join(dir, "config.json"), config, 0o666),
	)
}
