package gguf

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
)

// Keys reads the metadata under a prefix. A key that is missing has the default that its reader gives. So does
// one with a bad value, which is also recorded for [Keys.Err] to report.
type Keys struct {
	file   *File
	prefix string
	isRead map[string]bool
	err    error
}

// Keys returns a new reader of the metadata under a prefix, such as "tokenizer.".
func (f *File) Keys(prefix string) *Keys {
	return &Keys{file: f, prefix: prefix, isRead: map[string]bool{}}
}

// Err returns the first error.
func (k *Keys) Err() error { return k.err }

func (k *Keys) fail(err error) {
	if k.err == nil {
		k.err = err
	}
}

// Refuse records that a key's value cannot be used. The reason follows the key and its value in the error.
func (k *Keys) Refuse(key, reason string, args ...any) {
	value := "missing"
	if k.Has(key) {
		value = fmt.Sprint(k.file.metadata[k.prefix+key])
	}
	k.fail(fmt.Errorf("%s%s is %.80s, %w", k.prefix, key, value, fmt.Errorf(reason, args...)))
}

// Has reports whether there is such a key.
func (k *Keys) Has(key string) bool { return k.file.metadata[k.prefix+key] != nil }

// Unread returns the keys that have been neither read nor ignored, sorted.
func (k *Keys) Unread() (unread []string) {
	for _, whole := range slices.Sorted(maps.Keys(k.file.metadata)) {
		if key, isUnder := strings.CutPrefix(whole, k.prefix); isUnder && !k.isRead[key] {
			unread = append(unread, key)
		}
	}
	return unread
}

// Ignore says that the keys which start with any of some prefixes cannot change the result.
func (k *Keys) Ignore(prefixes ...string) {
	for _, key := range k.Unread() {
		k.isRead[key] = hasAnyPrefix(key, prefixes)
	}
}

func hasAnyPrefix(name string, prefixes []string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}

func get[T any](k *Keys, key string, fallback T, want string) T {
	if !k.Has(key) {
		return fallback
	}
	k.isRead[key] = true
	value, ok := k.file.metadata[k.prefix+key].(T)
	if !ok {
		k.Refuse(key, "want %s", want)
		return fallback
	}
	return value
}

// String returns a key that is a string.
func (k *Keys) String(key, fallback string) string { return get(k, key, fallback, "a string") }

// Strings returns a key that is a list of strings, or nil. The caller must not change it.
func (k *Keys) Strings(key string) []string { return get[[]string](k, key, nil, "a list of strings") }

// Floats returns a key that is a list of numbers, or nil. The caller must not change it.
func (k *Keys) Floats(key string) []float64 { return get[[]float64](k, key, nil, "a list of numbers") }

// Float returns a key that is a finite number.
func (k *Keys) Float(key string, fallback float64) float64 {
	value := get(k, key, fallback, "a number")
	if math.IsNaN(value) || math.IsInf(value, 0) {
		k.Refuse(key, "want a finite number")
		return fallback
	}
	return value
}

// Bool returns a key that is true or false.
func (k *Keys) Bool(key string, fallback bool) bool {
	if !k.Has(key) {
		return fallback
	}
	return k.Float(key, 0) != 0
}

// Ints returns a key that is a whole number from 0 up, or a list of those. It is nil if there is none.
func (k *Keys) Ints(key string) (ints []int) {
	listed, isList := get[any](k, key, []float64{}, "").([]float64)
	if !isList {
		listed = []float64{k.Float(key, 0)}
	}
	for _, value := range listed {
		if value != math.Trunc(value) || value < 0 || value > math.MaxInt32 {
			k.Refuse(key, "want a whole number from 0 to %d", math.MaxInt32)
			return nil
		}
		ints = append(ints, int(value))
	}
	return ints
}

// Int returns a key that is a whole number from 0 up. It may be a list with an entry for each layer, in which
// all but those that are 0 must agree.
func (k *Keys) Int(key string, fallback int) int {
	listed := k.Ints(key)
	if len(listed) == 0 {
		return fallback
	}
	common := slices.Max(listed)
	if slices.ContainsFunc(listed, func(value int) bool { return value != 0 && value != common }) {
		k.Refuse(key, "want the same for every layer that has one")
		return fallback
	}
	return common
}

// Size returns a key that is a width, or a number of heads or layers. With a default of 0 it is required.
func (k *Keys) Size(key string, fallback int) int {
	const largest = 1 << 15 // A product of two is then still an int.
	size := k.Int(key, fallback)
	if size < 1 || size > largest {
		k.Refuse(key, "want a whole number from 1 to %d", largest)
		return 1
	}
	return size
}
