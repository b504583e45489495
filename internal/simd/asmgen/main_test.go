package main

import (
	"encoding/binary"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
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
		if strings.HasPrefix(comment, "sdot ") || strings.HasPrefix(comment, "smmla ") {
			continue // The decoder lacks these, so TestEncodingsMatchAssemblers checks them.
		}
		encoding, err := strconv.ParseUint(number, 0, 32)
		require.NoError(t, err)
		instruction, err := arm64asm.Decode(binary.LittleEndian.AppendUint32(nil, uint32(encoding)))
		require.NoError(t, err, line)
		require.Equal(t, comment, arm64asm.GNUSyntax(instruction))
	}
}

// The expected bytes are those of binutils' assembler for x86, and of LLVM's for NEON.
// The registers set every bit of every field.
func TestEncodingsMatchAssemblers(t *testing.T) {
	for registers, want := range map[[3]vec]string{
		{0, 0, 0}:    "62 f2 7e 48 52 c0",
		{9, 18, 7}:   "62 72 6e 40 52 cf",
		{22, 13, 8}:  "62 c2 16 48 52 f0",
		{31, 30, 21}: "62 22 0e 40 52 fd",
	} {
		directives, _, _ := strings.Cut(vdpbf16ps(registers[0], registers[1], registers[2]), " //")
		require.Equal(t, want, strings.NewReplacer("BYTE $0x", "", ";", "").Replace(directives))
	}
	for want, emit := range map[string]func(neonISA){
		"0x4f83e041": func(m neonISA) { m.sdot(1, 2, scalar{held: 3}) },
		"0x4fbce29f": func(m neonISA) { m.sdot(31, 20, scalar{held: 28, lane: 1}) },
		"0x4f9cea9f": func(m neonISA) { m.sdot(31, 20, scalar{held: 28, lane: 2}) },
		"0x4e9ca69f": func(m neonISA) { m.smmla(31, 20, 28) },
	} {
		a := new(asm)
		emit(neonISA{a})
		require.Contains(t, a.text.String(), want)
	}
}
