package main

import (
	"encoding/binary"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/arch/arm64/arm64asm"
)

func TestGeneratedFilesAreCurrent(t *testing.T) {
	files, err := generate()
	require.NoError(t, err)
	names, err := filepath.Glob(filepath.Join("..", "z*"))
	require.NoError(t, err)
	for i, name := range names {
		names[i] = filepath.Base(name)
	}
	require.ElementsMatch(t, slices.Collect(maps.Keys(files)), names)
	for name, want := range files {
		got, err := os.ReadFile(filepath.Join("..", name))
		require.NoError(t, err)
		require.True(t, string(want) == string(got), "%s is stale: run go generate ./...", name)
	}
}

func TestNEONWordsMatchTheirComments(t *testing.T) {
	files, err := generate()
	require.NoError(t, err)
	wordWithComment := regexp.MustCompile(`WORD \$(\w+) // (.*)`)
	words := wordWithComment.FindAllStringSubmatch(string(files["zneon_arm64.s"]), -1)
	require.NotEmpty(t, words)
	for _, word := range words {
		line, number, comment := word[0], word[1], word[2]
		encoding, err := strconv.ParseUint(number, 0, 32)
		require.NoError(t, err)
		instruction, err := arm64asm.Decode(binary.LittleEndian.AppendUint32(nil, uint32(encoding)))
		require.NoError(t, err, line)
		require.Equal(t, comment, arm64asm.GNUSyntax(instruction))
	}
}
