package checkpoint

import (
	"regexp"
	"slices"
)

// These are the names that transformers and PEFT give to the files of a folder.
const (
	configName        = "config.json"
	generationName    = "generation_config.json"
	singleName        = "model.safetensors"
	indexName         = singleName + ".index.json"
	templatesName     = "additional_chat_templates" // a subfolder
	tokenizerName     = "tokenizer.json"
	adapterConfigName = "adapter_config.json"
	adapterName       = "adapter_model.safetensors"
)

// A pair names the two files that a model or an adapter cannot do without.
type pair struct{ config, weights string }

var (
	modelPair   = pair{config: configName, weights: singleName}
	adapterPair = pair{config: adapterConfigName, weights: adapterName}
)

// pairOf returns the pair of a save that writes files of some names.
func pairOf(names []string) pair {
	if slices.ContainsFunc(names, adapterNames.MatchString) {
		return adapterPair
	}
	return modelPair
}

// companionNames matches the files that go with a model: its tokenizer, its other configs, the code
// that its config may name, and its licence.
var companionNames = regexp.MustCompile(`^(tokenizer.*|vocab\..*|merges\.txt|tiktoken\.model|.*\.tiktoken|` +
	`rwkv_vocab.*\.txt|chat_template\..*|` + templatesName + `/.*\.jinja|` +
	`(special_tokens_map|added_tokens|generation_config|.*processor_config)\.json|` +
	`(configuration|modeling|tokenization)_.*\.py|hf_rwkv_tokenizer\.py|LICENSE.*)$`)

// tokenizerNames matches those of the companions that make up the tokenizer.
var tokenizerNames = regexp.MustCompile(`^(tokeniz|vocab|merges|special_tokens|added_tokens)|tiktoken|rwkv_|chat_template`)

// shardNames matches the files of a model that transformers saved in several parts. It leaves out
// those of a variant, such as model.fp16-00001-of-00002.safetensors, which a save does not replace.
var shardNames = regexp.MustCompile(`^model\.safetensors\.index\.json$|` +
	`^model(\.safetensors)?-\d+-of-\d+\.safetensors$`)

var adapterNames = regexp.MustCompile(`^adapter_(config\.json|model\.(safetensors|bin))$`)

// temporaryNames matches the file that Python's safetensors writes, before it renames it.
var temporaryNames = regexp.MustCompile(`^\.tmp[0-9A-Za-z]{6}$`)

// isPartOfModel reports whether a file bears on what a folder holds. So do the shards that its index names.
func isPartOfModel(name string) bool {
	return name == configName || name == singleName || name == indexName ||
		companionNames.MatchString(name) || adapterNames.MatchString(name) || temporaryNames.MatchString(name)
}
