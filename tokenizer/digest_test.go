package tokenizer

import (
	"testing"

	"github.com/stretchr/testify/assert"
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

// Saved conversations hold digests, so no release may change them.
func TestDigestsStayTheSame(t *testing.T) {
	for dir, want := range map[string]string{
		tiny:             "ec284e896722b2076d960790b8ee8d1181cbac43130c244c759294bf5f06d790",
		pieces:           "8c36758999cf592b83be88054363eb3c6d0c513e1eb0060a5f63eac7e19ee710",
		"testdata/world": "fb2aa2f72379acd7d2e10524a9438b91f23cccd2ab808c7de1d98ad0e5be5c64",
		"testdata/kimi":  "503f4b41528ee376653371406f5912a8c6c8c9c12ce2cf307a36f49f2717f261",
	} {
		assert.Equal(t, want, mustLoad(t, dir).Digest(), dir)
	}
}
