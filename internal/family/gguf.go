package family

import (
	"math"
	"slices"

	"github.com/linattn/linattn/internal/checkpoint/gguf"
)

// Each file named after a family and GGUF undoes what llama.cpp's converter does to that family. The files whose
// names start with gguf have what they share. A layer's type and its inner width are taken from its tensors,
// since the metadata spells them differently in each family and each program.

// translateModel translates all that lies outside the layers, and returns those.
func translateModel(t gguf.Scope, modelType string) []gguf.Scope {
	names := families[modelType].names
	layers := t.Layers(names.prefix)
	t.Config["model_type"] = modelType
	t.Config["num_hidden_layers"] = len(layers)
	t.Config["hidden_size"] = t.Size("embedding_length", 0)
	if positions := t.Int("context_length", 0); positions > 0 {
		t.Config["max_position_embeddings"] = positions
	}

	// The converter may pad the vocabulary past the embedding's rows.
	t.Ignore("vocab_size", "feed_forward_length")
	t.Config["vocab_size"] = t.Rename("token_embd", names.prefix+names.embeddings[0]).Rows()
	t.Config["tie_word_embeddings"] = !t.HasTensor("output.weight")
	if t.HasTensor("output.weight") {
		t.Rename("output", "lm_head")
	}
	t.Rename("output_norm", names.prefix+names.finalNorm)
	return layers
}

// ggufEpsilon returns the ε of the RMS norms.
func ggufEpsilon(t gguf.Scope) float64 {
	const key = "attention.layer_norm_rms_epsilon"
	if !t.Has(key) {
		t.Refuse(key, "want a number")
	}
	return t.Float(key, 0)
}

// listLayerTypes lists a layer as linear if it has some tensor, and otherwise as softmax.
func listLayerTypes(layers []gguf.Scope, marker string) (layerTypes []string) {
	for _, l := range layers {
		layerTypes = append(layerTypes, linearIf(l.HasTensor(marker)))
	}
	return layerTypes
}

// anyHas reports whether any layer has some tensor.
func anyHas(layers []gguf.Scope, name string) bool {
	return slices.ContainsFunc(layers, func(l gguf.Scope) bool { return l.HasTensor(name) })
}

// shareOf returns the fraction that gives a part again when it multiplies the whole, and is rounded down.
func shareOf(part, whole int) float64 {
	share := float64(part) / float64(whole)
	if int(share*float64(whole)) < part {
		return math.Nextafter(share, math.Inf(1))
	}
	return share
}
