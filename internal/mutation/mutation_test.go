package mutation

import (
	"encoding/json"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

var mutate = flag.Bool("mutate", false, "run the tests against each fault")

// A fault replaces the one place in a file that has the right text, and names a test
// that must then fail.
type fault struct{ name, catcher, file, right, wrong string }

func TestFaultsAreCaught(t *testing.T) {
	if !*mutate {
		t.Skip("needs -mutate")
	}
	root, err := filepath.Abs("../..")
	require.NoError(t, err)
	for _, f := range faults {
		t.Run(f.name, func(t *testing.T) {
			t.Parallel()
			pkg, test, _ := strings.Cut(f.catcher, " ")
			cmd := exec.Command("go", "test", "-short", "-failfast", "-vet=off", "-overlay", f.overlay(t, root), "-run", "^"+test+"$", "./"+pkg)
			cmd.Dir = root
			out, err := cmd.CombinedOutput()
			require.Error(t, err, "the fault got through")
			require.Contains(t, string(out), "--- FAIL: Test")
		})
	}
}

// overlay returns the file that tells the go command to build with the fault.
func (f fault) overlay(t *testing.T, root string) string {
	path := filepath.Join(root, f.file)
	source, err := os.ReadFile(path)
	require.NoError(t, err)
	require.Equal(t, 1, strings.Count(string(source), f.right), "the fault no longer applies")
	mutant, overlay := filepath.Join(t.TempDir(), "mutant.go"), filepath.Join(t.TempDir(), "overlay.json")
	replacements, err := json.Marshal(map[string]any{"Replace": map[string]string{path: mutant}})
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(overlay, replacements, 0o666))
	require.NoError(t, os.WriteFile(mutant, []byte(strings.Replace(string(source), f.right, f.wrong, 1)), 0o666))
	return overlay
}
