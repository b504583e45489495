// Package family reads the config of each model_type: which layers have linear attention, the
// settings of their mixers, and those of the whole model. docs/layers.md and docs/models.md account
// for every key.
package family

import (
	"fmt"
	"maps"
	"slices"

	"github.com/linattn/linattn/internal/block"
	"github.com/linattn/linattn/internal/checkpoint"
)

// A family is what the checkpoints of one model_type have in common.
type family struct {
	hidden, layers int // transformers' defaults for hidden_size and num_hidden_layers

	block    string   // the name of a layer's mixer
	marker   string   // a tensor that every such mixer has, and no softmax attention does
	harmless []string // the mixer's tensors that cannot change its result

	// read sets the model's Mixer from its config. It returns the type of each layer, for a
	// config that has no layer_types.
	read func(m *Model) (layerType func(index int) string)

	// whole reads the rest of the config. It is nil if only the family's mixers are supported.
	whole func(m *Model) whole

	training training // of a whole model
}

var families = map[string]family{
	"mamba2":           mamba2,
	"minimax":          miniMax(transformersSlopes),
	"minimax_text_01":  miniMax(authorsSlopes),
	"minimax_m1":       miniMax(authorsSlopes),
	"qwen3_next":       qwen3Next,
	"qwen3_5":          qwen35,
	"qwen3_5_text":     qwen35,
	"qwen3_5_moe":      qwen35MoE,
	"qwen3_5_moe_text": qwen35MoE,
	"kimi_linear":      kimiLinear,
	"granitemoehybrid": granite,
	"falcon_h1":        falconH1,
	"nemotron_h":       nemotronH,
	"llama":            llama(false),
	"qwen3":            llama(true),
}

// These are the types of layer that the families have, as transformers now spells them.
const (
	Linear      = "linear_attention"
	Softmax     = "full_attention"
	FeedForward = "mlp" // only Nemotron-H has a layer with nothing else
)

// olderLayerTypes maps the spellings of earlier configs to those.
var olderLayerTypes = map[string]string{"mamba": Linear, "attention": Softmax}

// A Model is what a config says about a language model's mixers.
type Model struct {
	Type   string             // the model_type that chose the family
	Config *checkpoint.Config // the language model's keys, which may lie in text_config
	Hidden int

	// LayerTypes has the type of each layer: Linear, Softmax, FeedForward or an unknown one.
	LayerTypes []string

	// Mixer returns the settings of a layer of type Linear.
	Mixer func(index int) block.MixerSettings

	// Positions is the most tokens that a sequence may have.
	Positions int

	family family
	outer  *checkpoint.Config // the whole file
}

// Read checks a config, and returns its model.
func Read(outer *checkpoint.Config) (*Model, error) {
	m := &Model{Type: outer.String("model_type", ""), Config: outer, outer: outer}
	if outer.Has("text_config") {
		m.Config = outer.Object("text_config")
		if _, known := families[m.Type]; known {
			// An unknown wrapper may mean something else by these keys.
			m.Config.Inherit(outer, "hidden_size", "num_hidden_layers", "layer_types")
		} else {
			m.Type = m.Config.String("model_type", m.Type)
		}
	}
	if err := outer.Err(); err != nil {
		return nil, err
	}
	family, known := families[m.Type]
	if !known {
		return nil, fmt.Errorf("%s: unknown model_type %q, want one of %v",
			outer.Path(), m.Type, slices.Sorted(maps.Keys(families)))
	}
	m.family = family

	if outer.Has("quantization_config") || m.Config.Has("quantization_config") {
		return nil, fmt.Errorf("%s has a quantization_config: quantised weights are not supported", outer.Path())
	}
	refuseOverrides(outer, m.Config)
	m.Config.Choice("hidden_act", "silu", "swish")
	m.Hidden = m.Config.Size("hidden_size", family.hidden)
	m.LayerTypes = make([]string, m.Config.Size("num_hidden_layers", family.layers))
	m.readLayerTypes(family.read(m))
	if err := outer.Err(); err != nil {
		return nil, err
	}
	return m, m.checkStateSize()
}

// refuseOverrides refuses the keys with which any config of transformers can choose other weights,
// or other settings for some layers.
func refuseOverrides(outer, text *checkpoint.Config) {
	outer.Choice("transformers_weights", "model.safetensors", "model.safetensors.index.json")
	if len(text.Object("per_layer_config").Keys()) > 0 {
		text.Refuse("per_layer_config", "want the same settings for every layer")
	}
}

// layerTypesKey returns the key that lists the types of the layers, which has two spellings.
func layerTypesKey(c *checkpoint.Config) string {
	if c.Has("layers_block_type") && !c.Has("layer_types") {
		return "layers_block_type"
	}
	return "layer_types"
}

func (m *Model) readLayerTypes(implied func(index int) string) {
	key := layerTypesKey(m.Config)
	listed := m.Config.Strings(key)
	if listed != nil && len(listed) != len(m.LayerTypes) {
		m.Config.Refuse(key, "want an entry for each layer, but %s has %d entries "+
			"and num_hidden_layers is %d", key, len(listed), len(m.LayerTypes))
		return
	}
	for index := range m.LayerTypes {
		if listed == nil {
			m.LayerTypes[index] = implied(index)
		} else if current, ok := olderLayerTypes[listed[index]]; ok {
			m.LayerTypes[index] = current
		} else {
			m.LayerTypes[index] = listed[index]
		}
	}
}

// checkStateSize refuses states that the operators would. That also keeps every product of the
// mixer's sizes within an int.
func (m *Model) checkStateSize() error {
	const largest = 1 << 26
	if m.Mixer == nil {
		return nil
	}
	s := m.Mixer(0).Shape()
	if float64(s.Heads)*float64(s.KeyWidth)*float64(s.ValueWidth) > largest {
		return fmt.Errorf("%s: a layer would have %d states of %d×%d, want at most %d elements in all",
			m.Config.Path(), s.Heads, s.KeyWidth, s.ValueWidth, largest)
	}
	return nil
}

// MixerName returns what the names of a layer's mixer start with, after the model's prefix.
func (m *Model) MixerName(index int) string {
	return fmt.Sprintf("layers.%d.%s.", index, m.family.block)
}

// FindPrefix returns the model's prefix, given a layer of type Linear.
func (m *Model) FindPrefix(files *checkpoint.Tensors, index int) (string, error) {
	return files.FindPrefix(m.MixerName(index), m.family.marker)
}

// IsHarmless reports whether a mixer's tensor can be left unread, given its name within the mixer.
func (m *Model) IsHarmless(name string) bool { return slices.Contains(m.family.harmless, name) }

// linearIf returns the type of a layer.
func linearIf(linear bool) string {
	if linear {
		return Linear
	}
	return Softmax
}

// everyLayer returns a [Model.Mixer] for layers that all have the same settings.
func everyLayer(settings block.MixerSettings) func(int) block.MixerSettings {
	return func(int) block.MixerSettings { return settings }
}

// allLinear gives the type of a layer in a model that has a mixer in each.
func allLinear(int) string { return Linear }

// requireGroups refuses heads that do not make equal groups.
func requireGroups(c *checkpoint.Config, headsKey string, heads int, groupsKey string, groups int) {
	if heads%groups != 0 {
		c.Refuse(headsKey, "want a multiple of %s, but %d heads do not make %d groups", groupsKey, heads, groups)
	}
}

// refuseDoubledBeta refuses the setting with which flash-linear-attention's delta rules let β
// reach 2. No family here has it, and no tensor would give it away.
func refuseDoubledBeta(c *checkpoint.Config) {
	for _, key := range []string{"allow_neg_eigval", "linear_allow_neg_eigval"} {
		if c.Bool(key, false) {
			c.Refuse(key, "want false: this family does not double β")
		}
	}
}
