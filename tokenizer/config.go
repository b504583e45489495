package tokenizer

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/linattn/linattn/internal/checkpoint"
)

// A config is tokenizer_config.json, with what older folders keep in files beside it.
type config struct {
	Class          string             `json:"tokenizer_class"`
	AddPrefixSpace *bool              `json:"add_prefix_space"`
	AddedTokens    map[int]addedToken `json:"added_tokens_decoder"`
	Legacy         bool               `json:"legacy"`        // only for LlamaTokenizer
	AddBeginning   bool               `json:"add_bos_token"` // only for the World vocabulary
	ChatTemplate   templateSource     `json:"chat_template"`

	// These are refused.
	SplitSpecial bool `json:"split_special_tokens"`
	CleanUp      bool `json:"clean_up_tokenization_spaces_for_bpe_even_though_it_will_corrupt_output"`

	named     map[string]addedToken // the special tokens that have a name, such as eos_token
	isUnset   map[string]bool       // the names that are given as null
	unnamed   []addedToken
	legacyIDs map[string]int // added_tokens.json
}

func newConfig() *config { return &config{named: map[string]addedToken{}, isUnset: map[string]bool{}} }

func readConfig(source *checkpoint.Source) (*config, error) {
	c := newConfig()
	file := fileOf(source, "tokenizer_config.json")
	if err := readOptionalJSON(file, c); err != nil {
		return nil, err
	}
	if c.SplitSpecial {
		return nil, fmt.Errorf("%s: split_special_tokens is not supported", file)
	}
	if c.CleanUp {
		return nil, fmt.Errorf("%s: forcing clean_up_tokenization_spaces is not supported", file)
	}
	if err := c.readSpecialTokens(file); err != nil {
		return nil, err
	}
	if c.AddedTokens != nil {
		return c, nil
	}
	if err := c.readSpecialTokens(fileOf(source, "special_tokens_map.json")); err != nil {
		return nil, err
	}
	return c, readOptionalJSON(fileOf(source, "added_tokens.json"), &c.legacyIDs)
}

func readOptionalJSON(file storedFile, into any) error {
	if file.isAbsent() {
		return nil
	}
	return configLimit.readJSON(file, into)
}

// readSpecialTokens takes the special tokens from a file's keys, which differ from model to model.
func (c *config) readSpecialTokens(file storedFile) error {
	var settings map[string]json.RawMessage
	if err := readOptionalJSON(file, &settings); err != nil {
		return err
	}
	for _, key := range slices.Sorted(maps.Keys(settings)) {
		if err := c.takeSpecialTokens(key, settings[key]); err != nil {
			return fmt.Errorf("%s: %s: %w", file, key, err)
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
	case strings.HasSuffix(key, "_token") && string(value) == "null":
		c.isUnset[key] = true
	}
	return nil
}

// nameByDefault gives a special token the content that a tokenizer's class has for it, unless the config differs.
func (c *config) nameByDefault(key, content string) {
	if _, isNamed := c.named[key]; !isNamed && !c.isUnset[key] {
		c.named[key] = addedToken{Content: content}
	}
}

// addedTokens returns those of added_tokens_decoder, in the order of their ids.
func (c *config) addedTokens() []addedToken {
	var tokens []addedToken
	for _, id := range slices.Sorted(maps.Keys(c.AddedTokens)) {
		token := c.AddedTokens[id]
		token.id = id
		tokens = append(tokens, token)
	}
	return tokens
}

// legacyTokens returns those of added_tokens.json, in the order of their ids.
func (c *config) legacyTokens() []addedToken {
	isSpecial := map[string]bool{}
	for _, token := range c.specialTokens() {
		isSpecial[token.Content] = true
	}
	var tokens []addedToken
	for content, id := range c.legacyIDs {
		tokens = append(tokens, addedToken{Content: content, Normalized: !isSpecial[content], id: id})
	}
	slices.SortFunc(tokens, func(a, b addedToken) int {
		return cmp.Or(cmp.Compare(a.id, b.id), strings.Compare(a.Content, b.Content))
	})
	return tokens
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
func (c *config) checkPrefixSpace(preTokenizer sequence) error {
	isGeneric := c.Class == "" || c.Class == "TokenizersBackend" || c.Class == "PreTrainedTokenizerFast"
	if isGeneric || c.AddPrefixSpace == nil {
		return nil
	}
	for _, step := range preTokenizer {
		if step.Type == "ByteLevel" && step.addsPrefixSpace() != *c.AddPrefixSpace {
			return fmt.Errorf("add_prefix_space is %t, but %t in tokenizer_config.json",
				step.addsPrefixSpace(), *c.AddPrefixSpace)
		}
	}
	return nil
}
