package checkpoint

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/linattn/linattn/internal/operand"
)

// A Config is an object in config.json. A key that is missing or null has the default that
// its reader gives. So does a key with a bad value, which is also recorded for [Config.Err]
// to report, so that a family can read its keys straight down and ask once.
type Config struct {
	path   string
	parent string // the keys that lead to this object, each followed by a dot
	values map[string]json.RawMessage
	err    *error // the first, shared by all the objects of a file
}

func readConfig(f *file) (*Config, error) {
	c := &Config{path: f.path, err: new(error)}
	if err := f.decode(configLimit, &c.values); err != nil {
		return nil, err
	}
	return c, nil
}

// Path returns the path of the file.
func (c *Config) Path() string { return c.path }

// Err returns an error about the first key that was refused, anywhere in the file.
func (c *Config) Err() error { return *c.err }

// Refuse records that a key's value cannot be used. The reason follows the key and its
// value in the error, and usually starts with "want". It is a format for [fmt.Errorf].
func (c *Config) Refuse(key, reason string, args ...any) {
	if *c.err == nil {
		*c.err = fmt.Errorf("%s: %s%s is %s, %w", c.path, c.parent, key, c.spell(key), fmt.Errorf(reason, args...))
	}
}

// spell returns a key's value for an error, on one short line.
func (c *Config) spell(key string) string {
	const longest = 80
	var text bytes.Buffer
	if json.Compact(&text, c.values[key]) != nil {
		return "missing"
	}
	if text.Len() > longest {
		return fmt.Sprintf("%.*s…", longest, text.Bytes())
	}
	return text.String()
}

// Has reports whether a key has a value other than null.
func (c *Config) Has(key string) bool {
	value, ok := c.values[key]
	return ok && string(value) != "null"
}

// IsNull reports whether a key is there, and null. A few keys then do not have their default.
func (c *Config) IsNull(key string) bool { return string(c.values[key]) == "null" }

// Is reports whether a key is a given string. The key may have any type.
func (c *Config) Is(key, text string) bool {
	var value string
	return json.Unmarshal(c.values[key], &value) == nil && value == text
}

// Canonical returns the object without some keys, as JSON that depends on neither the order
// of the keys nor the spaces between them.
func (c *Config) Canonical(without ...string) string {
	values := map[string]any{}
	for _, key := range c.Keys() {
		if c.Has(key) && !slices.Contains(without, key) {
			var value any
			json.Unmarshal(c.values[key], &value) // a number too large for a float64 becomes null
			values[key] = value
		}
	}
	text, _ := json.Marshal(values) // whatever was decoded can be encoded
	return string(text)
}

// Keys returns the object's keys, sorted.
func (c *Config) Keys() []string { return slices.Sorted(maps.Keys(c.values)) }

// Decode returns a key's value as a T, which want describes.
func Decode[T any](c *Config, key string, fallback T, want string) T {
	if !c.Has(key) {
		return fallback
	}
	var value T
	if json.Unmarshal(c.values[key], &value) != nil {
		c.Refuse(key, "want %s", want)
		return fallback
	}
	return value
}

// Object returns the object under a key, which has no keys if there is none.
func (c *Config) Object(key string) *Config {
	return &Config{
		path:   c.path,
		parent: c.parent + key + ".",
		values: Decode[map[string]json.RawMessage](c, key, nil, "an object"),
		err:    c.err,
	}
}

// ObjectOrObjects returns the objects under a key that is one object or a list of them.
func (c *Config) ObjectOrObjects(key string) (objects []*Config) {
	if !c.Has(key) {
		return nil
	}
	var listed []map[string]json.RawMessage
	if json.Unmarshal(c.values[key], &listed) != nil {
		return []*Config{c.Object(key)}
	}
	for i, values := range listed {
		parent := fmt.Sprintf("%s%s[%d].", c.parent, key, i)
		objects = append(objects, &Config{path: c.path, parent: parent, values: values, err: c.err})
	}
	return objects
}

// Inherit gives the object those of some keys that it lacks and another object has.
func (c *Config) Inherit(other *Config, keys ...string) {
	if c.values == nil {
		c.values = map[string]json.RawMessage{}
	}
	for _, key := range keys {
		if _, own := c.values[key]; !own && other.Has(key) {
			c.values[key] = other.values[key]
		}
	}
}

// Bool returns a key that is true or false.
func (c *Config) Bool(key string, fallback bool) bool {
	return Decode(c, key, fallback, "true or false")
}

// String returns a key that is a string.
func (c *Config) String(key, fallback string) string { return Decode(c, key, fallback, "a string") }

// Choice returns a key that is one of some strings. The first of them is the default.
func (c *Config) Choice(key string, choices ...string) string {
	value := c.String(key, choices[0])
	if !slices.Contains(choices, value) {
		c.Refuse(key, "want %s", strings.Join(choices, " or "))
		return choices[0]
	}
	return value
}

// Int returns a key that is a whole number from least to greatest.
func (c *Config) Int(key string, fallback, least, greatest int) int {
	want := fmt.Sprintf("a whole number from %d to %d", least, greatest)
	value := Decode(c, key, fallback, want)
	if value < least || value > greatest {
		c.Refuse(key, "want %s", want)
		return min(max(fallback, least), greatest)
	}
	return value
}

// Size returns a key that is a width, or a number of heads or layers.
func (c *Config) Size(key string, fallback int) int { return c.Int(key, fallback, 1, 1<<16) }

// Float returns a key that is a finite number.
func (c *Config) Float(key string, fallback float64) float64 {
	const want = "a finite number"
	value := float64(Decode(c, key, Number(fallback), want))
	if math.IsNaN(value) || math.IsInf(value, 0) {
		c.Refuse(key, "want %s", want)
		return fallback
	}
	return value
}

// Epsilon returns a key that is the ε of a norm.
func (c *Config) Epsilon(key string, fallback float64) float64 {
	value := c.Float(key, fallback)
	if value < 0 {
		c.Refuse(key, "want a number from 0 up: %w", operand.ErrOption)
		return fallback
	}
	return value
}

// Strings returns a key that is a list of strings, or nil.
func (c *Config) Strings(key string) []string {
	return Decode[[]string](c, key, nil, "a list of strings")
}

// Ints returns a key that is a list of whole numbers, or nil.
func (c *Config) Ints(key string) []int { return Decode[[]int](c, key, nil, "a list of whole numbers") }

// IntOrInts is [Config.Ints] for a key that may also be a single number.
func (c *Config) IntOrInts(key string) []int {
	if c.Has(key) && c.values[key][0] != '[' {
		return []int{Decode(c, key, 0, "a whole number or a list of them")}
	}
	return c.Ints(key)
}

// Numbers returns a key that is a list of numbers, or nil. They need not be finite.
func (c *Config) Numbers(key string) []Number {
	return Decode[[]Number](c, key, nil, "a list of numbers")
}

// A Number is a float as transformers saves it, which is an object if it is not finite.
type Number float64

// UnmarshalJSON reads either form.
func (n *Number) UnmarshalJSON(data []byte) error {
	var object struct {
		Text string `json:"__float__"`
	}
	if json.Unmarshal(data, &object) != nil {
		object.Text = string(data)
	}
	value, err := strconv.ParseFloat(object.Text, 64)
	*n = Number(value)
	return err
}
