package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/linattn/linattn/internal/checkpoint/safetensors"
	"github.com/linattn/linattn/tensor"
)

func TestRunLayer(t *testing.T) {
	for flags, gradients := range map[string]string{"-gate gamma+key": "dg_gamma", "-rule delta": "dbeta", "-rule dplr": "da db"} {
		text := linattn(t, 0, strings.Fields("run -tokens 70 -heads 2 -k 9 -v 8 -workers 1 "+flags)...)
		require.Contains(t, text, tensor.InstructionSet()+" kernels, 1 of")
		require.Regexp(t, `chunk +16 +64 +128 +256 +limit`, text)
		for name := range strings.FieldsSeq("o final_state dq dk dv dg dinitial_state " + gradients) {
			require.Regexp(t, "error in "+name+`( +\d\.\de-0\d){4}`, text)
		}
	}
	require.Regexp(t, `chunk +5 +64 +limit`, linattn(t, 0, strings.Fields("run -tokens 9 -heads 1 -chunks 5,64")...))
}

func TestRunFileThenCheck(t *testing.T) {
	s := sound(t, everything)
	s.drop("dq", "dk")
	s.tensors["ht"], s.tensors["notes"], s.types["v"] = s.tensors["q"], s.tensors["q"], safetensors.BF16
	s.drop("final_state")
	s.relayout(false, true)
	out := filepath.Join(t.TempDir(), "out.safetensors")
	linattn(t, 0, "run", s.save(t), "-o", out, "-v-first", "-scale", "3")

	results := report(t, 0, out, "-v-first", "-scale", "3")
	require.Len(t, results, 8)
	require.Equal(t, []string{"BF16", "F32"}, []string{results["o"].Type, results["dq"].Type})
	require.Less(t, *results["dq"].Error, 1e-5)
	require.Contains(t, linattn(t, 1, "check", out, "-v-first"), `Not used: ["notes"]`)

	s.drop("do", "dfinal_state")
	linattn(t, 0, "run", "-v-first", s.save(t), "-o", out)
	require.Len(t, report(t, 0, out, "-v-first"), 2)
}

func TestFailedRunKeepsOutput(t *testing.T) {
	s, out := sound(t, everything), writeTemp(t, []byte("precious"))
	linattn(t, 2, "run", s.save(t), "-o", out, "-chunks", "2000")
	s.tensors["g"].Data()[0] = 1
	linattn(t, 2, "run", s.save(t), "-o", out)
	requireOnlyPrecious(t, out)
}

func requireOnlyPrecious(t *testing.T, out string) {
	data, err := os.ReadFile(out)
	require.NoError(t, err)
	require.Equal(t, "precious", string(data))
	entries, err := os.ReadDir(filepath.Dir(out))
	require.NoError(t, err)
	require.Len(t, entries, 1)
}

func TestBadCommandLines(t *testing.T) {
	for line, message := range map[string]string{
		"":                            "Examples:",
		"frobnicate":                  `unknown command "frobnicate"`,
		"check":                       "got 0 files",
		"check a b":                   "got 2 files",
		"check a -tol NaN":            "-tol is NaN",
		"check a -chunk -1":           "-chunk is -1",
		"check a -norm-eps -1":        "-norm-eps is -1",
		"check a -nope":               "-nope",
		"run -heads 0":                "want each at least 1",
		"run -tokens 2000000000":      "too large",
		"run -gate delta":             `-gate is "delta"`,
		"run -rule rwkv":              "want one of [gla delta dplr",
		"run -rule delta -gate gamma": "want one of [none token key]",
		"run -layer 20":               "-layer is 20 of 20",
		"run -chunks 16,x":            "want whole numbers",
		"run -tokens 2 -chunks 1025":  "ChunkSize is 1025",
		"run -o out":                  "-o needs a file",
		"run in":                      "-o OUT",
		"run in -o out -heads 2":      "-heads describes a generated layer",
	} {
		require.Contains(t, linattn(t, 2, strings.Fields(line)...), message)
	}
}

func TestHelpAndVersion(t *testing.T) {
	for line, text := range map[string]string{"-h": "Examples:", "run -h": "-tokens", "check -h": "-head-first", "version": tensor.InstructionSet()} {
		require.Contains(t, linattn(t, 0, strings.Fields(line)...), text)
	}
}
