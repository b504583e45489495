package family

import (
	"fmt"

	"github.com/linattn/linattn/internal/checkpoint"
)

// These are the types of layer that most families have, as transformers now spells them.
const (
	linear  = "linear_attention"
	softmax = "full_attention"
)

// olderLayerTypes maps the spellings of earlier configs to those.
var olderLayerTypes = map[string]string{"mamba": linear, "attention": softmax}

// A Config is the keys of a language model, which may lie in text_config, and the sizes that all of
// its blocks share.
type Config struct {
	*checkpoint.Config
	modelType  string
	family     *family
	outer      *checkpoint.Config // the whole file
	hidden     int
	layerTypes []string

	// These are read only for a whole model.
	vocabulary int
	positions  int // the most tokens in a sequence, if its positions matter

	// scalesByPositions says that the logits depend on max_position_embeddings.
	scalesByPositions bool

	// limitKeys are any other keys that only limit the positions, so that no state depends on them.
	limitKeys []string
}

// readConfig reads the config of a checkpoint, whose family must be one that the caller can load.
func readConfig(source *checkpoint.Source, canLoad func(*family) bool) (*Config, error) {
	outer, err := source.Config()
	if err != nil {
		return nil, err
	}
	c := &Config{Config: outer, outer: outer, modelType: outer.String("model_type", "")}
	if outer.Has("text_config") {
		c.Config = outer.Object("text_config")
		if families[c.modelType] != nil {
			// An unknown wrapper may mean something else by these keys.
			c.Inherit(outer, "hidden_size", "num_hidden_layers", "layer_types")
		} else {
			c.modelType = c.String("model_type", c.modelType)
		}
	}
	if err := c.Err(); err != nil {
		return nil, err
	}
	c.family = families[c.modelType]
	if c.family == nil || !canLoad(c.family) {
		return nil, fmt.Errorf("%s: unknown model_type %q, want one of %v", c.Path(), c.modelType, modelTypes(canLoad))
	}
	if outer.Has("quantization_config") || c.Has("quantization_config") {
		return nil, fmt.Errorf("%s has a quantization_config: quantised weights are not supported", c.Path())
	}

	// With these keys, any config of transformers can choose other weights, or other settings for some layers.
	outer.Choice("transformers_weights", "model.safetensors", "model.safetensors.index.json")
	if len(c.Object("per_layer_config").Keys()) > 0 {
		c.Refuse("per_layer_config", "want the same settings for every layer")
	}
	c.hidden = c.Size("hidden_size", c.family.defaults.hidden)
	c.layerTypes = c.family.readLayers(c)
	return c, c.Err()
}

// layerTypesKey returns the key that lists the types of the layers, which has two spellings.
func (c *Config) layerTypesKey() string {
	if c.Has("layers_block_type") && !c.Has("layer_types") {
		return "layers_block_type"
	}
	return "layer_types"
}

// listedLayerTypes returns the types that the config lists, or nil.
func (c *Config) listedLayerTypes() []string {
	listed := c.Strings(c.layerTypesKey())
	for index, layerType := range listed {
		if current, isOlder := olderLayerTypes[layerType]; isOlder {
			listed[index] = current
		}
	}
	return listed
}

// readLayerTypes returns the types that the config lists, or else those that the family implies.
func (c *Config) readLayerTypes(implied func(index int) string) []string {
	layers := c.Size("num_hidden_layers", c.family.defaults.layers)
	layerTypes := c.listedLayerTypes()
	if layerTypes == nil {
		for index := range layers {
			layerTypes = append(layerTypes, implied(index))
		}
	}
	if key := c.layerTypesKey(); len(layerTypes) != layers {
		c.Refuse(key, "want an entry for each layer, but %s has %d entries and num_hidden_layers is %d",
			key, len(layerTypes), layers)
	}
	return layerTypes
}

// everyLayer returns the readLayers of a family whose layers have one type unless the config lists them.
func everyLayer(layerType string) func(*Config) []string {
	return func(c *Config) []string { return c.readLayerTypes(func(int) string { return layerType }) }
}

// linearIf returns the type of a layer.
func linearIf(isLinear bool) string {
	if isLinear {
		return linear
	}
	return softmax
}
