package peft

import (
	"bytes"
	"encoding/json"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/linattn/linattn/internal/checkpoint"
)

// A config is adapter_config.json.
type config struct {
	*checkpoint.Config
	*patterns

	rank, alpha setting
	isStable    bool // The scale is α over the root of the rank, and not over the rank.

	targets, excluded selection
	parameters        []string
	layers            []int // or nil for all
}

// mostRank is far above any rank in use.
const mostRank = 4096

// usedKeys are those that readConfig reads.
var usedKeys = []string{
	"peft_type", "r", "rank_pattern", "lora_alpha", "alpha_pattern", "use_rslora", "init_lora_weights", "lora_dropout",
	"target_modules", "exclude_modules", "target_parameters", "layers_to_transform", "layers_pattern",
}

// idleKeys cannot change the result.
var idleKeys = []string{
	// These are only records.
	"auto_mapping", "base_model_name_or_path", "revision", "peft_version", "task_type", "inference_mode", "runtime_config",

	// These matter only beside another key, which is checked.
	"megatron_core", "qalora_group_size", "loftq_config", "eva_config", "corda_config", "astra_config", "lora_ga_config",

	// These matter only through tensors of biases or of embeddings, which are refused.
	"bias", "ensure_weight_tying",

	// PEFT turns this off for every torch.nn.Linear.
	"fan_in_fan_out",
}

// plainStarts are the values of init_lora_weights that leave the base as it is. With any other, such as "pissa", the
// adapter belongs to a base from which its first value was taken away.
var plainStarts = []any{true, false, "gaussian", "eva", "orthogonal", "nora", "mica"}

func readConfig(file *checkpoint.Config) (*config, error) {
	c := &config{Config: file, patterns: newPatterns(file)}
	if !c.Is("peft_type", "LORA") {
		c.Refuse("peft_type", `want "LORA", which is the only kind of adapter that is supported`)
	}
	for _, key := range c.Keys() {
		if !slices.Contains(usedKeys, key) && !slices.Contains(idleKeys, key) && c.isOn(key) {
			c.Refuse(key, "which is not supported; merge the adapter into its base with PEFT")
		}
	}
	if !slices.Contains(plainStarts, checkpoint.Decode[any](file, "init_lora_weights", true, "")) {
		c.Refuse("init_lora_weights", "which changes the base too; have PEFT merge the adapter, or save it as plain LoRA")
	}

	c.rank = c.readSetting(float64(c.Int("r", 8, 1, mostRank)), "rank_pattern")
	c.alpha = c.readSetting(c.Float("lora_alpha", 8), "alpha_pattern")
	for _, exception := range c.rank.exceptions {
		if rank := exception.value; rank != math.Trunc(rank) || rank < 1 || rank > mostRank {
			c.Refuse("rank_pattern", "want whole numbers from 1 to %d", mostRank)
		}
	}
	c.isStable = c.Bool("use_rslora", false)

	c.targets = c.readSelection("target_modules")
	c.excluded = c.readSelection("exclude_modules")
	c.parameters = c.Strings("target_parameters")
	c.layers = c.IntOrInts("layers_to_transform")
	if len(c.layers) > 0 && c.isOn("layers_pattern") && !slices.Contains(c.stringOrStrings("layers_pattern"), "layers") {
		c.Refuse("layers_pattern", `want "layers"`)
	}
	return c, c.Err()
}

// isOn reports whether a key has a value other than null, false and those that are empty.
func (c *config) isOn(key string) bool {
	switch value := checkpoint.Decode[any](c.Config, key, nil, "finite numbers").(type) {
	case nil:
		return false
	case bool:
		return value
	case []any:
		return len(value) > 0
	case map[string]any:
		return len(value) > 0
	}
	return true
}

// text returns a key's value, and whether that is a string.
func (c *config) text(key string) (string, bool) {
	text, isText := checkpoint.Decode[any](c.Config, key, nil, "a string or a list of them").(string)
	return text, isText
}

func (c *config) stringOrStrings(key string) []string {
	if text, isText := c.text(key); isText {
		return []string{text}
	}
	return c.Strings(key)
}

// A setting is a number that some modules have their own value of.
type setting struct {
	usual      float64
	exceptions []exception // The first that matches counts.
}

type exception struct {
	pattern
	value float64
}

// readSetting reads an object of patterns and their values, in the order of the file.
func (c *config) readSetting(usual float64, key string) setting {
	s := setting{usual: usual}
	values := checkpoint.Decode[map[string]float64](c.Config, key, nil, "an object of numbers")
	if len(values) == 0 {
		return s
	}
	tokens := json.NewDecoder(bytes.NewReader(checkpoint.Decode[json.RawMessage](c.Config, key, nil, "")))
	for token, err := tokens.Token(); err == nil; token, err = tokens.Token() {
		if text, isKey := token.(string); isKey {
			s.exceptions = append(s.exceptions, exception{pattern: c.compile(key, `(.*\.)?(`+text+`)`), value: values[text]})
		}
	}
	return s
}

func (s setting) of(name string) float64 {
	for _, e := range s.exceptions {
		if e.matches(name) {
			return e.value
		}
	}
	return s.usual
}

// rankAndScale returns those of a module, or of a parameter.
func (c *config) rankAndScale(name string) (rank int, scale float64) {
	r, alpha := c.rank.of(name), c.alpha.of(name)
	if c.isStable {
		return int(r), alpha / math.Sqrt(r)
	}
	return int(r), alpha / r
}

// A selection is a list of the ends of names, or else a pattern of whole names.
type selection struct {
	ends    []string
	pattern *pattern
}

func (c *config) readSelection(key string) selection {
	text, isPattern := c.text(key)
	if !isPattern {
		return selection{ends: c.Strings(key)}
	}
	if strings.EqualFold(text, "all-linear") {
		text = ".*"
	}
	return selection{pattern: new(c.compile(key, text))}
}

func (s selection) has(name string) bool {
	if s.pattern != nil {
		return s.pattern.matches(name)
	}
	return matchesEnd(name, s.ends...)
}

// targetsModule reports whether PEFT would adapt a module of a layer.
func (c *config) targetsModule(name string) bool {
	if !c.targets.has(name) || c.excluded.has(name) {
		return false
	}
	inAnyLayer := len(c.layers) == 0 || c.targets.pattern != nil || slices.Contains(c.targets.ends, name)
	isInLayer := func(layer int) bool { return strings.HasPrefix(withinModel(name), "layers."+strconv.Itoa(layer)+".") }
	return inAnyLayer || slices.ContainsFunc(c.layers, isInLayer)
}

func (c *config) targetsParameter(name string) bool { return matchesEnd(name, c.parameters...) }
