package suite

import (
	"bytes"
	"cmp"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/linattn/linattn/internal/check/rules"
	"github.com/linattn/linattn/internal/check/verify"
	"github.com/linattn/linattn/internal/checkpoint/safetensors"
	"github.com/linattn/linattn/internal/rule"
	"github.com/linattn/linattn/internal/simd"
	"github.com/linattn/linattn/internal/test/testkit"
	"github.com/linattn/linattn/tensor"
)

// readFixture returns a file's tensors by name, and its offsets.
func readFixture(t *testing.T, path string) (tensors verify.Expected, offsets []int) {
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	file, err := safetensors.Read(bytes.NewReader(data), int64(len(data)))
	require.NoError(t, err)
	tensors = verify.Expected{}
	for name, entry := range file.Tensors {
		if name == "cu_seqlens" {
			offsets, err = safetensors.LoadInts(entry)
		} else {
			tensors[name], err = safetensors.Load[float64](entry)
		}
		require.NoError(t, err)
	}
	return tensors, offsets
}

// The fixtures come from PyTorch, by testdata/fixtures.py. They hold the oracle to account too.
func TestPyTorchFixtures(t *testing.T) {
	paths, err := filepath.Glob("testdata/*.safetensors")
	require.NoError(t, err)
	require.Len(t, paths, 7)
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			torch, offsets := readFixture(t, path)
			in, grad := inputs{Offsets: offsets}, outputs{O: tensor.Convert[float32](torch["do"]), State: tensor.Convert[float32](torch["dfinal_state"])}
			switch {
			case torch["a"] != nil:
				in.Rule = rules.DPLR
			case torch["beta"] != nil:
				in.Rule = rules.Delta
			default:
				in.Rule = rules.GLA
			}
			for id, field := range rule.Each(&in) {
				*field = tensor.Convert[float32](torch[in.Rule.DumpName(id)])
			}
			if strings.Contains(path, "normed") {
				in.NormEpsilon = 1e-6
			}

			exact := expect(t, in, grad)
			torch[verify.DG] = cmp.Or(torch[verify.DG], exact[verify.DG]) // Gamma's terms, if there is no G
			for name := range run(t, in, grad, rule.Options{}) {
				diff, err := verify.Compare(torch, name, exact[name])
				require.NoError(t, err)
				require.Less(t, diff.Max(), 1e-13, name)
			}
			testkit.EachSet(t, func(t *testing.T, set simd.Set) {
				requireAgrees(t, torch, run(t, in, grad, rule.Options{Kernels: set}))
			})
		})
	}
}
