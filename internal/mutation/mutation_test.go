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

// A fault replaces the one place in a file that has the right text.
var faults = []struct{ name, file, right, wrong string }{
	{"factored decay", "internal/scan/gates.go", "decay.Pairwise(spans, spans)",
		"for i, g := range spans { e := []float32{g * 128}; decay.Pairwise(e, e); decay.Pairwise(spans[i:i+1], spans[i:i+1]); spans[i] *= e[0] * (1 / e[0]) }"},
	{"mask off by one", "internal/simd/pairs.go", "for j := i + 1; j < x.Rows; j++", "for j := i + 2; j < x.Rows; j++"},
	{"tile anchor off by one", "internal/scan/recurrence.go", "r.gates.tokens(r.n).Band(1, r.n-1)", "r.gates.tokens(r.n).Band(0, r.n-1)"},
	{"partial chunk decays as a whole one", "internal/scan/gates.go", "simd.AddRows(g.owed, tokens)", "simd.AddRows(g.owed, tokens.Top(tileSize))"},
	{"state not carried between chunks", "internal/scan/forward.go", "h.update()", "h.start(simd.View{})"},
	{"initial state dropped", "internal/scan/forward.go", "h.start(h.stateIn(&j.In.State))", "h.start(simd.View{})"},
	{"final state's gradient dropped", "internal/scan/backward.go", "h.start(h.stateIn(&j.gradOut.State))", "h.start(simd.View{})"},
	{"gate gradient cancels", "internal/scan/backward.go", "h.addQueryTerms(i, t, dq)\n\t\th.addOwnKeys(dq)", "h.addOwnKeys(dq)\n\t\th.addQueryTerms(i, t, dq)"},
	{"gates near zero rounded away", "internal/scan/gates.go", "simd.Settle(g.narrow.Band(beforeRow, 2), g.owed.Row(0)); g.behind", "simd.Settle(g.narrow.Band(beforeRow, 2), g.owed.Row(0)) && func() bool { clear(g.owed.Row(0)); return false }(); g.behind"},
	{"gate gradient drifts", "internal/scan/gategrad.go", "anchorTiles = 256, 32", "anchorTiles = 1 << 20, 1 << 20"},
	{"groups tiled", "internal/call/problem.go", "return state / (p.H / p.Hk)", "return state % p.Hk"},
	{"shared gradient not summed", "internal/scan/shared.go", "simd.Add(part, sum)", ""},
	{"packed sequence starts at 0", "internal/call/problem.go", "Sequence{0, p.Offsets[n], ", "Sequence{0, 0, "},
	{"gate check removed", "internal/scan/bind.go", "if j.gatesAreLegal() {", "if true {"},
	{"offsets may decrease", "internal/call/check.go", "if next < p.Offsets[i] {", "if next < 0 {"},
	{"bfloat16 truncated", "internal/simd/convert.go", "(bits + 0x7fff + bits>>16&1) >> 16", "bits >> 16"},
	{"comparison ignores NaN", "ref/compare.go", "square = math.Inf(1)", "square = 0"},
}

func TestFaultsAreCaught(t *testing.T) {
	root, err := filepath.Abs("../..")
	require.NoError(t, err)
	goTest := func(args ...string) (string, error) {
		cmd := exec.Command("go", append(append([]string{"test", "-short", "-failfast", "-vet=off"}, args...), "./gla", "./ref", "./tensor")...)
		cmd.Dir = root
		out, err := cmd.CombinedOutput()
		return string(out), err
	}
	if *mutate {
		out, err := goTest()
		require.NoError(t, err, "the tests must pass without a fault:\n%s", out)
	}
	for _, fault := range faults {
		t.Run(fault.name, func(t *testing.T) {
			path := filepath.Join(root, fault.file)
			source, err := os.ReadFile(path)
			require.NoError(t, err)
			require.Equal(t, 1, strings.Count(string(source), fault.right), "the fault no longer applies")
			if !*mutate {
				return
			}
			mutant, overlay := filepath.Join(t.TempDir(), "mutant.go"), filepath.Join(t.TempDir(), "overlay.json")
			replacements, err := json.Marshal(map[string]any{"Replace": map[string]string{path: mutant}})
			require.NoError(t, err)
			require.NoError(t, os.WriteFile(overlay, replacements, 0o666))
			require.NoError(t, os.WriteFile(mutant, []byte(strings.Replace(string(source), fault.right, fault.wrong, 1)), 0o666))

			out, err := goTest("-overlay", overlay)
			require.Error(t, err, "the fault got through")
			require.NotContains(t, out, "[build failed]")
			catcher := regexp.MustCompile(`--- FAIL: (\w+)`).FindStringSubmatch(out)
			require.NotNil(t, catcher, "no test failed:\n%s", out)
			t.Log("caught by", catcher[1])
		})
	}
}
