// Package family turns the checkpoint of each model_type into blocks.
//
// A family is one file, which registers itself. It reads its config, names its tensors, writes its layer
// as code, and says how its weights start. The other files have what families share, and name none of them.
package family

import (
	"maps"
	"slices"

	"github.com/linattn/linattn/internal/block"
)

// A family is what the checkpoints of one model_type have in common.
type family struct {
	defaults defaults
	names    names

	// layerTypes are those that the family has. A config may list them in layer_types.
	layerTypes []string

	// readLayers returns the type of each of a config's layers. Most families call [Config.readLayerTypes].
	readLayers func(c *Config) []string

	// read returns the whole model. It refuses any key that would change the logits and is not used. It is nil
	// if only the family's mixers can be loaded.
	read func(c *Config) block.Architecture

	// checkTensors may refuse a checkpoint whose tensors have the right names and shapes. It may be nil.
	checkTensors func(c *Checkpoint) error

	// keepsHead says that the reference has a head of its own, whatever tie_word_embeddings says.
	keepsHead bool

	// mixers is nil unless package layer can run the family's mixers alone.
	mixers *mixers

	// modules say how an adapter names the family's projections.
	modules modules

	// padding returns the token whose lookup gets no gradient, or graph.NoPadding.
	padding func(c *Config) int

	// drawsPadding says that a new model draws that token's embedding like any other. Otherwise it is 0.
	drawsPadding bool

	// start returns how the tensors of a layer start in a new model, by the ends of their names. The longest
	// match wins. Otherwise a bias is 0, a norm's weight is 1, and any other tensor is normal with the deviation
	// initializer_range. The layer is -1 for the tensors outside the layers. It may be nil.
	start func(c *Config, layer int) map[string]distribution
}

// defaults are the values of the keys that every config may have, if it lacks them. Those keys, and
// tie_word_embeddings, are read for every family.
type defaults struct {
	hidden, layers, vocabulary, positions int
	deviation                             float64 // initializer_range
}

// names are those of the tensors outside the layers, short of ".weight".
type names struct {
	prefix     string   // of a new model. That of a checkpoint is found from its tensors.
	embeddings []string // The first is the usual one.
	finalNorm  string
}

// usualNames are those of most families in transformers.
var usualNames = names{prefix: "model.", embeddings: []string{"embed_tokens"}, finalNorm: "norm"}

// mixers describe the blocks of a family's layers of type linear.
type mixers struct {
	name     string   // within a layer, such as "linear_attn."
	marker   string   // a tensor that every such mixer has, and no softmax attention does
	harmless []string // the mixer's tensors that cannot change its result

	// read returns the settings of a layer's mixer. It reads no key that only other blocks depend on.
	read func(c *Config, index int) block.Mixer

	// tables returns the harmless tensors that a saved mixer needs for the reference to load it. It may be nil.
	tables func(c *Config, index int) Tables
}

var families = map[string]*family{}

// register makes a family known by some values of model_type.
func register(f *family, modelTypes ...string) {
	for _, modelType := range modelTypes {
		families[modelType] = f
	}
}

func anyFamily(*family) bool { return true }

// modelTypes returns those of the families that have some property, sorted.
func modelTypes(has func(*family) bool) []string {
	lacks := func(modelType string) bool { return !has(families[modelType]) }
	return slices.DeleteFunc(slices.Sorted(maps.Keys(families)), lacks)
}
