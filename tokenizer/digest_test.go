package tokenizer

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestDigest(t *testing.T) {
	const vocabulary = `"vocab": {"a": 0, "b": 1, "ab": 2, "ba": 3}`
	digest := func(changes string) string { return mustLoad(t, folderWith(t, changes)).Digest() }

	require.Equal(t, mustLoad(t, tiny).Digest(), digest(`{}`), "the keys' order and the template do not count")
	require.Equal(t,
		digest(`{"model": {`+vocabulary+`, "merges": ["a b"]}}`),
		digest(`{"model": {`+vocabulary+`, "merges": [["a", "b"]]}}`))

	seen := map[string]bool{}
	for _, changes := range []string{
		`{}`,
		`{"normalizer": null}`,
		`{"pre_tokenizer": {"type": "ByteLevel"}}`,
		`{"added_tokens": [{"content": "<a>"}]}`,
		`{"added_tokens": [{"content": "<a>", "special": true}]}`,
		`{"model": {` + vocabulary + `, "merges": ["a b", "b a"]}}`,
		`{"model": {` + vocabulary + `, "merges": ["b a", "a b"]}}`,
		`{"model": {"vocab": {"b": 0, "a": 1, "ba": 2, "ab": 3}, "merges": ["b a", "a b"]}}`,
	} {
		require.NotContains(t, seen, digest(changes), changes)
		seen[digest(changes)] = true
	}
}
