package gguf

import "slices"

// EndTokens returns the ids that end a text, a turn or a message.
func (f *File) EndTokens() ([]int, error) {
	keys := f.Keys("tokenizer.ggml.")
	var ids []int
	for _, key := range []string{"eos_token_id", "eot_token_id", "eom_token_id"} {
		if keys.Has(key) {
			ids = append(ids, keys.Int(key, 0))
		}
	}
	return ids, keys.Err()
}

// endSpellings are the tokens of our families that llama.cpp stops at, whatever the keys say.
var endSpellings = []string{
	"<|endoftext|>", "<|end_of_text|>", "<|im_end|>", "<|eot_id|>", "<|eom_id|>", "<|end|>",
	"</s>", "[EOS]", "[EOT]", "<｜end▁of▁sentence｜>",
}

// modelEndTokens returns [File.EndTokens], and the others that a model's configs would list. llama.cpp's converter
// keeps only one of those, so the rest are known by their spellings. ollama's keeps the list.
func (f *File) modelEndTokens() ([]int, error) {
	ids, err := f.EndTokens()
	if err != nil {
		return nil, err
	}
	keys := f.Keys("tokenizer.ggml.")
	ids = append(ids, keys.Ints("eos_token_ids")...)

	const controlType = 3
	tokens, kinds := keys.Strings("tokens"), keys.Floats("token_type")
	for id := range min(len(tokens), len(kinds)) {
		if kinds[id] == controlType && slices.Contains(endSpellings, tokens[id]) {
			ids = append(ids, id)
		}
	}
	slices.Sort(ids)
	return slices.Compact(ids), keys.Err()
}

// drawKeys maps the keys that shape a random draw to transformers' names for them.
var drawKeys = map[string]string{"temp": "temperature", "top_k": "top_k", "top_p": "top_p", "min_p": "min_p"}

// GenerationConfig returns the settings that the file suggests, as generation_config.json has them.
func (f *File) GenerationConfig() (map[string]any, error) {
	config := map[string]any{}
	keys := f.Keys("")
	const sampling = "general.sampling."
	for key, name := range drawKeys {
		if keys.Has(sampling + key) {
			config[name] = keys.Float(sampling+key, 0)
			config["do_sample"] = true // The converter drops this key.
		}
	}
	if keys.Has(sampling + "penalty_repeat") {
		config["repetition_penalty"] = keys.Float(sampling+"penalty_repeat", 1)
	}
	for _, key := range []string{"mirostat", "xtc_probability"} {
		if keys.Float(sampling+key, 0) != 0 {
			keys.Refuse(sampling+key, "want 0: it is not supported")
		}
	}
	config["suppress_tokens"] = keys.Floats("tokenizer.ggml.suppress_tokens")
	return config, keys.Err()
}
