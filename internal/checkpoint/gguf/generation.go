package gguf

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
