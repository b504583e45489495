package layer

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
)

// A family is the layers of one model_type.
type family interface {
	// check is called once the config has been decoded into the family.
	check(c *config) error
	// isLinear is asked about a layer if the config has no layer_types.
	isLinear(index int) bool
	// block returns the name of a layer's token mixer.
	block() string
	load(r *reader, c *config, index int) *Layer
}

// families has a constructor for each model_type, which fills in transformers' defaults.
var families = map[string]func() family{
	"mamba2":           newMamba2Config,
	"minimax":          newMiniMaxConfig,
	"qwen3_next":       newQwen3NextConfig,
	"qwen3_5":          newQwen35Config,
	"qwen3_5_text":     newQwen35Config,
	"qwen3_5_moe":      newQwen35Config,
	"qwen3_5_moe_text": newQwen35Config,
	"kimi_linear":      newKimiConfig,
}

// A model is a checked config.
type model struct {
	*config
	family
}

func openModel(dir string) (model, error) {
	c, err := readConfig(dir)
	if err != nil {
		return model{}, err
	}
	newFamily, known := families[c.ModelType]
	switch {
	case !known:
		return model{}, fmt.Errorf("%s: unknown model_type %q, want one of %v", c.path, c.ModelType, slices.Sorted(maps.Keys(families)))
	case c.Quantization != nil:
		return model{}, fmt.Errorf("%s has a quantization_config: quantised weights are not supported", c.path)
	case c.Activation != "silu" && c.Activation != "swish":
		return model{}, fmt.Errorf("%s: hidden_act is %q, want silu", c.path, c.Activation)
	case c.LayerTypes != nil && len(c.LayerTypes) != c.Layers:
		return model{}, fmt.Errorf("%s: layer_types has %d entries, and num_hidden_layers is %d", c.path, len(c.LayerTypes), c.Layers)
	}
	m := model{c, newFamily()}
	if err := cmp.Or(c.requireSizes(map[string]int{"num_hidden_layers": c.Layers, "hidden_size": c.Hidden}), c.decode(m.family)); err != nil {
		return model{}, err
	}
	return m, m.check(c)
}

func (m model) loadable(index int) bool {
	if m.LayerTypes != nil {
		return m.LayerTypes[index] == "linear_attention" || m.LayerTypes[index] == "mamba"
	}
	return m.isLinear(index)
}

// Indices returns the layers of a checkpoint that [Load] can read, counted from 0. The
// others have softmax attention. It reads only the config.
func Indices(dir string) ([]int, error) {
	m, err := openModel(dir)
	if err != nil {
		return nil, named(err)
	}
	var indices []int
	for index := range m.Layers {
		if m.loadable(index) {
			indices = append(indices, index)
		}
	}
	return indices, nil
}

// Load reads the token mixer of one layer from a folder that transformers saved: config.json,
// and one safetensors file or shards, in bfloat16, float16 or float32. It reads only that
// layer's tensors.
func Load(dir string, index int) (*Layer, error) {
	m, err := openModel(dir)
	switch {
	case err != nil:
		return nil, named(err)
	case index < 0 || index >= m.Layers:
		return nil, named(fmt.Errorf("%s: layer %d is out of range, want 0 to %d", dir, index, m.Layers-1))
	case !m.loadable(index):
		return nil, named(fmt.Errorf("%s: layer %d has full softmax attention, not linear attention; Indices lists those that can be loaded", dir, index))
	}
	r := newReader(dir, fmt.Sprintf("layers.%d.%s.", index, m.block()))
	l := m.load(r, m.config, index)
	if r.err != nil {
		return nil, named(r.err)
	}
	return l, nil
}
