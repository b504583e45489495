package tokenizer

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/linattn/linattn/internal/checkpoint"
)

// A config is tokenizer_config.json, with what older folders keep in files beside it.
type config struct {
	Class          string             `json:"tokenizer_class"`
	AddPrefixSpace *bool              `json:"add_prefix_space"`
	AddedTokens    map[int]addedToken `json:"added_tokens_decoder"`
	ChatTemplate   templateSource     `json:"chat_template"`

	// These are refused.
	SplitSpecial bool `json:"split_special_tokens"`
	CleanUp      bool `json:"clean_up_tokenization_spaces_for_bpe_even_though_it_will_corrupt_output"`

	named     map[string]addedToken // the special tokens that have a name, such as eos_token
	unnamed   []addedToken
	legacyIDs map[string]int // added_tokens.json
}

func readConfig(dir string) (*config, error) {
	c := &config{named: map[string]addedToken{}}
	path := filepath.Join(dir, "tokenizer_config.json")
	if err := readOptionalJSON(path, c); err != nil {
		return nil, err
	}
	if c.SplitSpecial {
		return nil, fmt.Errorf("%s: split_special_tokens is not supported", path)
	}
	if c.CleanUp {
		return nil, fmt.Errorf("%s: forcing clean_up_tokenization_spaces is not supported", path)
	}
	if err := c.readSpecialTokens(path); err != nil {
		return nil, err
	}
	if c.AddedTokens != nil {
		return c, nil
	}
	if err := c.readSpecialTokens(filepath.Join(dir, "special_tokens_map.json")); err != nil {
		return nil, err
	}
	return c, readOptionalJSON(filepath.Join(dir, "added_tokens.json"), &c.legacyIDs)
}

// isAbsent is false for a link that leads nowhere, since the folder is then meant to have the file.
func isAbsent(path string) bool {
	_, err := os.Lstat(path)
	return errors.Is(err, fs.ErrNotExist)
}

func readOptionalJSON(path string, into any) error {
	if isAbsent(path) {
		return nil
	}
	return checkpoint.ReadJSON(path, into)
}

// readSpecialTokens takes the special tokens from a file's keys, which differ from model to model.
func (c *config) readSpecialTokens(path string) error {
	var settings map[string]json.RawMessage
	if err := readOptionalJSON(path, &settings); err != nil {
		return err
	}
	for _, key := range slices.Sorted(maps.Keys(settings)) {
		if err := c.takeSpecialTokens(key, settings[key]); err != nil {
			return fmt.Errorf("%s: %s: %w", path, key, err)
		}
	}
	return nil
}

func (c *config) takeSpecialTokens(key string, value json.RawMessage) error {
	holdsSeveral := key == "extra_special_tokens" || key == "additional_special_tokens"
	isObject := value[0] == '{'
	isString := value[0] == '"'
	switch {
	case holdsSeveral && isObject:
		return json.Unmarshal(value, &c.named)
	case holdsSeveral:
		var tokens []addedToken
		err := json.Unmarshal(value, &tokens)
		c.unnamed = append(c.unnamed, tokens...)
		return err
	case strings.HasSuffix(key, "_token") && (isObject || isString):
		var token addedToken
		err := json.Unmarshal(value, &token)
		c.named[key] = token
		return err
	}
	return nil
}

// addedTokens returns those of added_tokens_decoder, in the order of their ids.
func (c *config) addedTokens() []addedToken {
	var tokens []addedToken
	for _, id := range slices.Sorted(maps.Keys(c.AddedTokens)) {
		tokens = append(tokens, c.AddedTokens[id])
	}
	return tokens
}

// legacyTokens returns those of added_tokens.json, in the order of their ids.
func (c *config) legacyTokens() []string {
	return slices.SortedFunc(maps.Keys(c.legacyIDs), func(a, b string) int {
		return cmp.Compare(c.legacyIDs[a], c.legacyIDs[b])
	})
}

// specialTokens returns the special tokens in the order in which transformers gives new ones their ids.
// A token may come twice.
func (c *config) specialTokens() []addedToken {
	standard := strings.Fields("bos_token eos_token unk_token sep_token pad_token cls_token mask_token")
	var tokens []addedToken
	for _, name := range slices.Concat(standard, slices.Sorted(maps.Keys(c.named))) {
		if token, ok := c.named[name]; ok {
			tokens = append(tokens, token)
		}
	}
	return append(tokens, c.unnamed...)
}

// checkPrefixSpace refuses a folder whose ids depend on who loads it. The tokenizer classes of single
// families take add_prefix_space from the config, and all other readers take it from tokenizer.json.
func (c *config) checkPrefixSpace(preTokenizer *component) error {
	isGeneric := c.Class == "" || c.Class == "TokenizersBackend" || c.Class == "PreTrainedTokenizerFast"
	if isGeneric || c.AddPrefixSpace == nil {
		return nil
	}
	for _, step := range preTokenizer.steps() {
		if step.Type == "ByteLevel" && step.AddPrefixSpace != *c.AddPrefixSpace {
			return fmt.Errorf("add_prefix_space is %t, but %t in tokenizer_config.json",
				step.AddPrefixSpace, *c.AddPrefixSpace)
		}
	}
	return nil
}
