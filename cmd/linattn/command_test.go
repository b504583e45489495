package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/linattn/linattn/tensor"
)

// linattn runs a command line, requires an exit status of it, and returns what it printed.
func linattn(t *testing.T, status int, args ...string) string {
	t.Helper()
	got, text := execute(args...)
	require.Equal(t, status, got, "%v\n%s", args, text)
	return text
}

func execute(args ...string) (status int, text string) {
	var out strings.Builder
	status = console{out: &out, err: &out}.execute(args)
	return status, out.String()
}

// report checks a file, requires an exit status, and returns the JSON results by name.
func report(t *testing.T, status int, path string, flags ...string) map[string]jsonResult {
	t.Helper()
	text := linattn(t, status, slices.Concat([]string{"check", "-json", path}, flags)...)
	var r jsonReport
	require.NoError(t, json.Unmarshal([]byte(text), &r))
	require.Equal(t, status == statusRight, r.OK)
	results := map[string]jsonResult{}
	for _, result := range r.Results {
		results[result.Name] = result
	}
	return results
}

// causesIn returns each cause that a report names.
func causesIn(text string) []string {
	var causes []string
	for line := range strings.Lines(text) {
		if cause, found := strings.CutPrefix(line, "Likely cause: "); found {
			causes = append(causes, cause)
		}
	}
	return causes
}

// noCause is what a test expects if the report must name no cause.
const noCause = ""

// requireCause requires a sample to be wrong, and every cause in its report to contain a phrase.
func requireCause(t *testing.T, s *sample, phrase string, flags ...string) {
	t.Helper()
	text := s.check(t, statusWrong, flags...)
	causes := causesIn(text)
	require.Equal(t, phrase == noCause, len(causes) == 0, "want %q in\n%s", phrase, text)
	for _, cause := range causes {
		require.Contains(t, cause, phrase, text)
	}
}

func writeTemp(t *testing.T, data []byte) string {
	path := tempPath(t)
	require.NoError(t, os.WriteFile(path, data, 0o666))
	return path
}

// tempPath returns the path of a file that does not exist, in a directory of its own.
func tempPath(t *testing.T) string { return filepath.Join(t.TempDir(), "dump.safetensors") }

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
		require.Contains(t, linattn(t, statusUnusable, strings.Fields(line)...), message)
	}
}

func TestHelpAndVersion(t *testing.T) {
	for line, text := range map[string]string{
		"-h":          "Examples:",
		"run -h":      "-tokens",
		"check -h":    "-head-first",
		"check -help": "a, b, g, initial_state, final_state",
		"score -h":    "-piece",
		"version":     tensor.InstructionSet(),
		"--version":   tensor.InstructionSet(),
	} {
		require.Contains(t, linattn(t, statusRight, strings.Fields(line)...), text)
	}
}

// Scripts depend on these numbers.
func TestExitStatuses(t *testing.T) {
	require.Equal(t, []int{0, 1, 2}, []int{statusRight, statusWrong, statusUnusable})
}
