package main

import (
	"flag"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/linattn/linattn/internal/check/rules"
	"github.com/linattn/linattn/internal/check/synth"
	"github.com/linattn/linattn/internal/checkpoint/safetensors"
	"github.com/linattn/linattn/internal/rule"
)

var releaseFlag = flag.String("release", "", "the linattn `command` of 5eb61f7, to write its dumps again")

// The first release's "linattn run" wrote this file. Its beta, a and b mean nothing.
func TestDumpOfTheFirstRelease(t *testing.T) {
	in, out := filepath.Join("testdata", "first-release.safetensors"), tempPath(t)
	require.Len(t, report(t, statusRight, in), 8)
	require.Contains(t, linattn(t, statusRight, "run", in, "-o", out), `Not used: ["a" "b" "beta" "step"]`)
	require.Len(t, report(t, statusRight, out), 8)
	requireKept(t, in, out, "a", "b", "beta", "step", "q", "h0", "cu_seqlens")
}

// The second release's "linattn run" wrote these files. They must still pass, and today's run must
// give them results of the same names and types.
func TestDumpsOfTheSecondRelease(t *testing.T) {
	types := map[*rule.Rule]safetensors.Type{
		rules.GLA:   safetensors.F32,
		rules.Delta: safetensors.BF16,
		rules.DPLR:  safetensors.F16,
	}
	for op, dtype := range types {
		path := filepath.Join("testdata", "second-release-"+op.Name+".safetensors")
		if *releaseFlag != "" {
			s := inputs(synth.Spec{
				Rule: op, T: 7, Hq: 1, Hk: 1, H: 2, K: 3, V: 2,
				Gate: synth.GammaKey, State: true, Offsets: []int{0, 2, 7},
			})
			s.store(dtype)
			s.metadata["scale"] = "0.5"
			text, err := exec.Command(*releaseFlag, "run", s.save(t), "-o", path).CombinedOutput()
			require.NoError(t, err, "%s", text)
		}

		out := tempPath(t)
		linattn(t, statusRight, "run", path, "-o", out, "-strict")
		released, today := report(t, statusRight, path, "-strict"), report(t, statusRight, out, "-strict")
		require.Len(t, released, len(strings.Fields("o dq dk dv "+resultsOf[op.Name])))
		require.Len(t, today, len(released))
		for name, result := range released {
			require.Equal(t, result.Type, today[name].Type, name)
		}
	}
}
