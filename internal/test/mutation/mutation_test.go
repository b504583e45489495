package mutation

import (
	"encoding/json"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

var mutate = flag.Bool("mutate", false, "run the tests against each fault")

// root is the top of the module, from this package's directory.
const root = "../../.."

// A fault is a change to the source that a named test must catch.
type fault struct {
	name string

	// The fault replaces the one place in the file that has the right text.
	file, right, wrong string

	// The test is a pattern for go test -run, in the package at the path pkg.
	pkg, test string
}

// faults has every fault. Each of the other files adds those of one part of the project.
var faults []fault

// TestFaultsStillApply runs without -mutate, so that a change to the source cannot
// quietly leave a fault with nothing to replace, or with no test to catch it.
func TestFaultsStillApply(t *testing.T) {
	require.NotEmpty(t, faults)
	for _, f := range faults {
		t.Run(f.name, func(t *testing.T) {
			matches := strings.Count(read(t, filepath.Join(root, f.file)), f.right)
			require.Equal(t, 1, matches, "%s must have this text exactly once: %s", f.file, f.right)
			require.True(t, f.hasTest(t), "%s has no test %s", f.pkg, f.test)
		})
	}
}

func TestFaultsAreCaught(t *testing.T) {
	if !*mutate {
		t.Skip("needs -mutate")
	}
	for _, f := range faults {
		t.Run(f.name, func(t *testing.T) {
			t.Parallel()
			cmd := exec.Command("go", "test", "-short", "-failfast", "-vet=off",
				"-overlay", f.overlay(t), "-run", "^"+f.test+"$", "./"+f.pkg)
			cmd.Dir = root
			out, err := cmd.CombinedOutput()
			require.Error(t, err, "the fault got through")
			require.Contains(t, string(out), "--- FAIL: Test")
		})
	}
}

func read(t *testing.T, path string) string {
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(text)
}

// hasTest reports whether the fault's package declares the test that should catch it.
func (f fault) hasTest(t *testing.T) bool {
	topLevel, _, _ := strings.Cut(f.test, "/")
	declaration := regexp.MustCompile(`func ` + topLevel + `\(`)
	paths, err := filepath.Glob(filepath.Join(root, f.pkg, "*_test.go"))
	require.NoError(t, err)
	for _, path := range paths {
		if declaration.MatchString(read(t, path)) {
			return true
		}
	}
	return false
}

// overlay returns the file that tells the go command to build with the fault.
func (f fault) overlay(t *testing.T) string {
	original, err := filepath.Abs(filepath.Join(root, f.file))
	require.NoError(t, err)

	mutant := filepath.Join(t.TempDir(), "mutant.go")
	source := strings.Replace(read(t, original), f.right, f.wrong, 1)
	require.NoError(t, os.WriteFile(mutant, []byte(source), 0o666))

	overlay := filepath.Join(t.TempDir(), "overlay.json")
	replacements, err := json.Marshal(map[string]any{"Replace": map[string]string{original: mutant}})
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(overlay, replacements, 0o666))
	return overlay
}
