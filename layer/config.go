package layer

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
)

// A config is the part of config.json that describes the language model.
type config struct {
	path string
	data json.RawMessage

	ModelType    string          `json:"model_type"`
	Layers       int             `json:"num_hidden_layers"`
	Hidden       int             `json:"hidden_size"`
	Activation   string          `json:"hidden_act"`
	LayerTypes   []string        `json:"layer_types"`
	Text         json.RawMessage `json:"text_config"`
	Quantization map[string]any  `json:"quantization_config"`
}

// pythonFloat finds the numbers that Python writes and JSON lacks. It matches strings
// too, so as to pass over them.
var pythonFloat = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|-?Infinity|NaN`)

func readConfig(dir string) (*config, error) {
	c := &config{path: filepath.Join(dir, "config.json"), Activation: "silu"}
	data, err := os.ReadFile(c.path)
	if err != nil {
		return nil, err
	}
	c.data = pythonFloat.ReplaceAllFunc(data, func(token []byte) []byte {
		if token[0] == '"' {
			return token
		}
		return fmt.Appendf(nil, `{"__float__": %q}`, token)
	})
	if err := c.decode(c); err != nil || c.Text == nil {
		return c, err
	}
	modelType := c.ModelType
	c.data, c.Text = c.Text, nil
	err = c.decode(c)
	c.ModelType = modelType
	return c, err
}

// decode fills in the fields of a struct that the config has, and leaves the defaults in the others.
func (c *config) decode(into any) error {
	if err := json.Unmarshal(c.data, into); err != nil {
		return fmt.Errorf("%s: %w", c.path, err)
	}
	return nil
}

// requireSizes returns an error unless each value is a plausible size.
func (c *config) requireSizes(sizes map[string]int) error {
	for _, key := range slices.Sorted(maps.Keys(sizes)) {
		if n := sizes[key]; n < 1 || n > 1<<16 {
			return fmt.Errorf("%s: %s is missing or is %d, want 1 to 65536", c.path, key, n)
		}
	}
	return nil
}

// requireGroups returns an error unless some heads make equal groups.
func (c *config) requireGroups(headsKey string, heads int, groupsKey string, groups int) error {
	if groups > 0 && heads%groups != 0 {
		return fmt.Errorf("%s: %s is %d, want a multiple of %s, which is %d", c.path, headsKey, heads, groupsKey, groups)
	}
	return nil
}

// A number is a float as transformers saves it, which is an object if it is not finite.
type number float64

func (n *number) UnmarshalJSON(data []byte) error {
	var object struct {
		Text string `json:"__float__"`
	}
	if json.Unmarshal(data, &object) != nil {
		object.Text = string(data)
	}
	value, err := strconv.ParseFloat(object.Text, 64)
	*n = number(value)
	return err
}
