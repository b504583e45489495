package hub

import (
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/linattn/linattn/internal/checkpoint"
	"github.com/linattn/linattn/internal/family"
)

const (
	configName  = "config.json"
	weightsName = "model.safetensors"
	indexName   = "model.safetensors.index.json"

	adapterConfigName = "adapter_config.json"
	adapterName       = "adapter_model.safetensors"
)

// optionalFiles are the files that loading reads if they are there. Of each row, only the first that the
// model has is needed.
var optionalFiles = [][]string{
	{"generation_config.json"},
	{"tokenizer.json", "rwkv_vocab_v20230424.txt", "tiktoken.model", "tokenizer.model", "vocab.json"},
	{"tokenizer.json", "merges.txt"}, // Without a tokenizer.json, Python needs the merges to make one.
	{"tokenizer_config.json"},
	{"special_tokens_map.json"},
	{"added_tokens.json"},
	{"chat_template.jinja", "chat_template.json"},
	{"additional_chat_templates/tool_use.jinja"},
	{adapterConfigName},
	{adapterName, "adapter_model.bin"},
}

// errNoFile is wrapped by the error for a file that every model must have.
var errNoFile = errors.New("the model has no")

// A fetcher makes sure that a file is in the model's folder, or reports that the model has no such file.
type fetcher func(name string) (found bool, err error)

// gather fetches all that loading needs into dir. The weights come last, so a folder that has them
// is complete, and an unsupported model costs only its config.
func gather(dir string, fetch fetcher) error {
	config, err := fetch.first(configName, adapterConfigName)
	switch {
	case err != nil:
		return err
	case config == "":
		return fmt.Errorf("%w %s", errNoFile, configName)
	case config == adapterConfigName:
		return gatherAdapter(fetch)
	}
	if err := family.CheckConfig(dir); err != nil {
		return err
	}
	if err := fetch.optional(); err != nil {
		return err
	}

	found, err := fetch.first(weightsName, indexName)
	switch {
	case err != nil:
		return err
	case found == "":
		return fmt.Errorf("%w %s or %s; other formats of weights are not supported", errNoFile, weightsName, indexName)
	case found == weightsName:
		return nil
	}
	shards, err := listShards(dir)
	if err != nil {
		return err
	}
	return fetch.required(shards...)
}

// gatherAdapter fetches a folder that has only an adapter.
func gatherAdapter(fetch fetcher) error {
	if err := fetch.optional(); err != nil {
		return err
	}
	return fetch.required(adapterName)
}

// optional fetches those of the optional files that the model has.
func (fetch fetcher) optional() error {
	for _, names := range optionalFiles {
		if _, err := fetch.first(names...); err != nil {
			return err
		}
	}
	return nil
}

// first fetches the first of the files that the model has, and returns its name or else "".
func (fetch fetcher) first(names ...string) (string, error) {
	for _, name := range names {
		found, err := fetch(name)
		if found || err != nil {
			return name, err
		}
	}
	return "", nil
}

func (fetch fetcher) required(names ...string) error {
	for _, name := range names {
		found, err := fetch(name)
		if err != nil {
			return err
		}
		if !found {
			return fmt.Errorf("%w %s", errNoFile, name)
		}
	}
	return nil
}

// listShards returns the files that the index in dir names.
func listShards(dir string) ([]string, error) {
	var index struct {
		Files map[string]string `json:"weight_map"`
	}
	if err := checkpoint.ReadJSON(filepath.Join(dir, indexName), &index); err != nil {
		return nil, err
	}
	shards := slices.Compact(slices.Sorted(maps.Values(index.Files)))
	if len(shards) == 0 {
		return nil, fmt.Errorf("%s has no weight_map", indexName)
	}
	for _, name := range shards {
		if !isSafePath(name) || !strings.HasSuffix(name, ".safetensors") {
			return nil, fmt.Errorf("%s names %.200q, want a safetensors file in its own folder", indexName, name)
		}
	}
	return shards, nil
}
