package gguf

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// A Translation is a file as transformers would have saved its model. Its keys are those under the name of the
// file's architecture. After an error its methods return useless results, so that a translator can work straight down.
type Translation struct {
	*Keys
	Config  map[string]any    // as in config.json
	Tensors map[string]Tensor // by transformers' names

	isTaken map[string]bool // by the file's names
}

var translators = map[string]func(Scope){}

// Register makes known how to translate the files of some values of general.architecture.
func Register(translate func(Scope), architectures ...string) {
	for _, architecture := range architectures {
		translators[architecture] = translate
	}
}

// Translate returns the model in a file. It is an error if that leaves a tensor or a setting unused.
func Translate(f *File) (*Translation, error) {
	architecture, err := f.architecture()
	if err != nil {
		return nil, err
	}
	t := &Translation{
		Keys:    f.Keys(architecture + "."),
		Config:  map[string]any{},
		Tensors: map[string]Tensor{},
		isTaken: map[string]bool{},
	}
	t.Config["eos_token_id"], t.err = f.modelEndTokens()
	translators[architecture](Scope{Translation: t})
	t.checkUsed()
	return t, t.Err()
}

func (f *File) architecture() (string, error) {
	keys := f.Keys("")
	if keys.String("general.type", "model") != "model" {
		keys.Refuse("general.type", "want a file that has a whole language model")
	}
	architecture := keys.String("general.architecture", "")
	if translators[architecture] == nil {
		keys.Refuse("general.architecture", "want one of %v", slices.Sorted(maps.Keys(translators)))
	}

	// Anyone may add keys with a prefix of their own. These are the only ones that llama.cpp computes with.
	for _, key := range keys.Unread() {
		if strings.HasPrefix(key, "prism.") {
			keys.Refuse(key, "want no such key: rotated weights are not supported")
		}
	}
	return architecture, keys.Err()
}

// neutralValues are those with which a key does nothing.
var neutralValues = map[string]float64{
	"attention.causal":             1,
	"attention.clamp_kqv":          0,
	"attention.max_alibi_bias":     0,
	"attention.sliding_window":     0,
	"expert_count":                 0,
	"expert_used_count":            0,
	"expert_group_count":           0,
	"expert_group_used_count":      0,
	"rope.scaling.attn_factor":     1,
	"rope.scaling.yarn_ext_factor": 1,
	"ssm.dt_b_c_rms":               0,
}

func (t *Translation) checkUsed() {
	// The logits of a text depend on neither images, nor the pooling of embeddings, nor the prediction of drafts.
	t.Ignore("vision", "image_token_id", "pooling_type")
	Scope{Translation: t}.Skip("v.", "mm.", "mtp.")

	// These tell how the file was made. When ollama rewrites one, it puts the architecture's name before them.
	t.Ignore("split.", "quantize.")

	for _, key := range t.Unread() {
		if neutral, isKnown := neutralValues[key]; !isKnown || t.Float(key, neutral) != neutral {
			t.Refuse(key, "want no such key: it is not supported, and could change the result")
		}
	}
	for _, name := range slices.Sorted(maps.Keys(t.file.tensors)) {
		if !t.isTaken[name] {
			t.fail(fmt.Errorf("it has the tensor %s, which a model with its metadata does not use; "+
				"leaving it out could change the result", name))
			return
		}
	}
}
