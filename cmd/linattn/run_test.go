package main

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/linattn/linattn/internal/check/rules"
	"github.com/linattn/linattn/internal/check/synth"
	"github.com/linattn/linattn/internal/check/verify"
	"github.com/linattn/linattn/internal/checkpoint/safetensors"
	"github.com/linattn/linattn/tensor"
)

func TestRunLayer(t *testing.T) {
	const small = "run -tokens 70 -heads 2 -k 9 -v 8 -workers 1 "
	for _, op := range rules.All {
		gates := synth.Gates(op)
		line := fmt.Sprint(small, "-rule ", op, " -gate ", gates[len(gates)-1])
		text := linattn(t, statusRight, strings.Fields(line)...)
		require.Contains(t, text, tensor.InstructionSet()+" kernels, 1 of")
		require.Regexp(t, `chunk +16 +64 +128 +256 +limit`, text)
		for id := range op.All() {
			require.Regexp(t, "error in "+verify.Name(op, id)+`( +\d\.\de-0\d){4}`, text)
		}

		// With no -gate, the rule gets its usual one.
		line = "run -tokens 9 -heads 1 -k 4 -v 4 -chunks 5,64 -rule " + op.Name
		text = linattn(t, statusRight, strings.Fields(line)...)
		require.Regexp(t, `chunk +5 +64 +limit`, text)
	}
}

func TestRunFileThenCheck(t *testing.T) {
	s := sound(t, everything)
	s.putValuesFirst()
	s.drop("dq", "dk", "final_state")
	s.set("ht", s.tensors["q"]) // a stale result, which run must neither read nor keep
	s.set("notes", s.tensors["q"])
	s.types["v"] = safetensors.BF16
	out := tempPath(t)
	linattn(t, statusRight, "run", s.save(t), "-o", out, "-v-first", "-scale", "3")

	results := report(t, statusRight, out, "-v-first", "-scale", "3")
	require.Len(t, results, 8)
	require.Equal(t, "BF16", results["o"].Type)
	require.Equal(t, "F32", results["dq"].Type)
	require.Less(t, *results["dq"].Error, 1e-5)
	require.Contains(t, linattn(t, statusWrong, "check", out, "-v-first"), `Not used: ["notes"]`)

	s.drop("do", "dfinal_state")
	linattn(t, statusRight, "run", "-v-first", s.save(t), "-o", out)
	require.Len(t, report(t, statusRight, out, "-v-first"), 2)

	// The output may be the input.
	linattn(t, statusRight, "run", "-v-first", out, "-o", out)
	require.Len(t, report(t, statusRight, out, "-v-first"), 2)
}

func TestFailedRunKeepsOutput(t *testing.T) {
	s, out := sound(t, everything), writeTemp(t, []byte("precious"))
	linattn(t, statusUnusable, "run", s.save(t), "-o", out, "-chunks", "2000")
	s.tensors["g"].Data()[0] = 1
	linattn(t, statusUnusable, "run", s.save(t), "-o", out)
	requireOnlyPrecious(t, out)
}

// With the input closed, the write fails after the output has been started.
func TestFailedWriteLeavesNothing(t *testing.T) {
	in, out := inputs(everything).save(t), writeTemp(t, []byte("precious"))
	for _, path := range []string{out, out + ".new"} {
		file := openDump(t, in)
		file.Close()
		require.ErrorContains(t, file.Write(path), "closed")
	}
	requireOnlyPrecious(t, out)
}

// requireOnlyPrecious requires a file to be unchanged, and alone in its directory.
func requireOnlyPrecious(t *testing.T, path string) {
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	require.Equal(t, "precious", string(data))
	entries, err := os.ReadDir(filepath.Dir(path))
	require.NoError(t, err)
	require.Len(t, entries, 1)
}

func TestOutputThroughALink(t *testing.T) {
	in, dir := inputs(everything).save(t), t.TempDir()
	link, target := filepath.Join(dir, "link"), filepath.Join(dir, "target")
	if err := os.Symlink("target", link); err != nil {
		t.Skip(err)
	}
	for range 2 { // the link dangles the first time, and not the second
		linattn(t, statusRight, "run", in, "-o", link)
		linattn(t, statusRight, "check", target)
		_, err := os.Readlink(link)
		require.NoError(t, err)
		require.NoError(t, os.Truncate(target, 0))
	}
	require.Contains(t, linattn(t, statusUnusable, "run", in, "-o", dir), "not a regular file")
}

// requireKept requires two files to have the same metadata, and the same tensors under some names.
func requireKept(t *testing.T, from, to string, names ...string) {
	require.Equal(t, extract(t, from, names), extract(t, to, names))
}

// extract returns the bytes of a file that has another's metadata and some of its tensors.
func extract(t *testing.T, path string, names []string) []byte {
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	file, err := safetensors.Read(bytes.NewReader(data), int64(len(data)))
	require.NoError(t, err)
	part := safetensors.File{Tensors: map[string]safetensors.Entry{}, Metadata: file.Metadata}
	for _, name := range names {
		require.Contains(t, file.Tensors, name)
		part.Tensors[name] = file.Tensors[name]
	}
	extracted, err := io.ReadAll(part.Reader())
	require.NoError(t, err)
	return extracted
}
