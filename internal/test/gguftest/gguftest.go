// Package gguftest writes GGUF files for tests, and edits them.
package gguftest

import (
	"encoding/binary"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

// Keys are metadata. Each value is a string, a bool, an int, a float32, or a list of strings or of float32.
type Keys map[string]any

var little = binary.LittleEndian

const (
	countOfKeysAt = 16
	keysAt        = 24
	alignment     = 32
)

// Write writes a file that has no tensors, and returns its path.
func Write(t testing.TB, keys Keys) string {
	empty := append([]byte("GGUF\x03\x00\x00\x00"), make([]byte, keysAt-8)...)
	return Save(t, WithKeys(empty, keys))
}

// Save writes some bytes to a new file, and returns its path.
func Save(t testing.TB, content []byte) string {
	path := filepath.Join(t.TempDir(), "model.gguf")
	require.NoError(t, os.WriteFile(path, content, 0o600))
	return path
}

// WithKeys returns a file with more keys. One more pads them, so that the tensors stay aligned.
func WithKeys(file []byte, keys Keys) []byte {
	var added []byte
	for _, key := range slices.Sorted(maps.Keys(keys)) {
		added = appendValue(appendString(added, key), keys[key])
	}
	added = appendString(added, "padding")
	unpadded := len(appendValue(added, ""))
	added = appendValue(added, string(make([]byte, alignment-unpadded%alignment)))

	edited := slices.Concat(file[:keysAt], added, file[keysAt:])
	little.PutUint64(edited[countOfKeysAt:], little.Uint64(file[countOfKeysAt:])+uint64(len(keys))+1)
	return edited
}

func appendString(b []byte, text string) []byte {
	return append(little.AppendUint64(b, uint64(len(text))), text...)
}

func appendValue(b []byte, value any) []byte {
	const kindInt32, kindFloat32, kindBool, kindString, kindList = 5, 6, 7, 8, 9
	fixed := func(kind uint32, value any) []byte {
		b, _ = binary.Append(little.AppendUint32(b, kind), little, value) // Its size is fixed.
		return b
	}
	startList := func(kind uint32, length int) []byte {
		return little.AppendUint64(fixed(kindList, kind), uint64(length))
	}
	switch value := value.(type) {
	case string:
		return appendString(little.AppendUint32(b, kindString), value)
	case bool:
		return fixed(kindBool, value)
	case int:
		return fixed(kindInt32, int32(value))
	case []float32:
		b, _ = binary.Append(startList(kindFloat32, len(value)), little, value)
		return b
	case []string:
		b = startList(kindString, len(value))
		for _, text := range value {
			b = appendString(b, text)
		}
		return b
	default:
		return fixed(kindFloat32, value.(float32))
	}
}
