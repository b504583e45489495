package checkpoint

import "regexp"

// These are the names that transformers and PEFT give to the files of a folder.
const (
	configName        = "config.json"
	generationName    = "generation_config.json"
	singleName        = "model.safetensors"
	indexName         = singleName + ".index.json"
	templatesName     = "additional_chat_templates" // a subfolder
	adapterConfigName = "adapter_config.json"
)

// companionNames matches the files that go with a model: its tokenizer, its other configs, the code
// that its config may name, and its licence.
var companionNames = regexp.MustCompile(`^(tokenizer.*|vocab\..*|merges\.txt|tiktoken\.model|.*\.tiktoken|` +
	`rwkv_vocab.*\.txt|chat_template\..*|` + templatesName + `/.*\.jinja|` +
	`(special_tokens_map|added_tokens|generation_config|.*processor_config)\.json|` +
	`(configuration|modeling|tokenization)_.*\.py|hf_rwkv_tokenizer\.py|LICENSE.*)$`)

var adapterNames = regexp.MustCompile(`^adapter_(config\.json|model\.(safetensors|bin))$`)

// temporaryNames matches the file that Python's safetensors writes, before it renames it.
var temporaryNames = regexp.MustCompile(`^\.tmp[0-9A-Za-z]{6}$`)

// isPartOfModel reports whether a file bears on what a folder holds. So do the shards that its index names.
func isPartOfModel(name string) bool {
	return name == configName || name == singleName || name == indexName ||
		companionNames.MatchString(name) || adapterNames.MatchString(name) || temporaryNames.MatchString(name)
}
