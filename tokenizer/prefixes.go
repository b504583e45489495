package tokenizer

import (
	"maps"
	"slices"
	"strings"
)

// A prefixSet finds the longest of its strings that a text starts with. It keeps them sorted, which takes far
// less memory than a trie.
type prefixSet[T any] struct {
	keys    []string
	values  []T
	parents []int // the index of each key's longest proper prefix among the keys, or -1
	opens   [256]bool
}

// newPrefixSet leaves out the empty string.
func newPrefixSet[T any](values map[string]T) *prefixSet[T] {
	s := &prefixSet[T]{}
	for _, key := range slices.Sorted(maps.Keys(values)) {
		if key == "" {
			continue
		}
		s.parents = append(s.parents, s.longestUpTo(len(s.keys)-1, key))
		s.keys = append(s.keys, key)
		s.values = append(s.values, values[key])
		s.opens[key[0]] = true
	}
	return s
}

// longest returns the value of the longest key that text starts with, and that key's length, or 0 if there is none.
func (s *prefixSet[T]) longest(text string) (value T, length int) {
	if text == "" || !s.opens[text[0]] {
		return value, 0
	}
	index, isKey := slices.BinarySearchFunc(s.keys, text, strings.Compare)
	if !isKey {
		index = s.longestUpTo(index-1, text)
	}
	if index < 0 {
		return value, 0
	}
	return s.values[index], len(s.keys[index])
}

// longestUpTo is given the last key that sorts before text, or -1. Every key that text starts with is a prefix
// of that one too, so the longest is among its ancestors.
func (s *prefixSet[T]) longestUpTo(index int, text string) int {
	if index < 0 {
		return -1
	}
	key := s.keys[index]
	shared := 0
	for shared < min(len(key), len(text)) && key[shared] == text[shared] {
		shared++
	}
	for index >= 0 && len(s.keys[index]) > shared {
		index = s.parents[index]
	}
	return index
}
