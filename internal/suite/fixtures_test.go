package suite

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/linattn/linattn/gla"
	"github.com/linattn/linattn/internal/dump"
	"github.com/linattn/linattn/internal/testkit"
	"github.com/linattn/linattn/internal/verify"
)

// The fixtures come from PyTorch, by testdata/fixtures.py. They hold ref to account too.
func TestPyTorchFixtures(t *testing.T) {
	paths, err := filepath.Glob("testdata/*.safetensors")
	require.NoError(t, err)
	require.Len(t, paths, 4)
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			file, err := dump.Open(path)
			require.NoError(t, err)
			defer file.Close()
			p, err := file.Problem(dump.Options{})
			require.NoError(t, err)
			in, grad := dump.Arguments[float32](p)

			oracle := expect(t, in, grad)
			torch := verify.Expected{verify.DG: oracle[verify.DG]} // Gamma's terms, if there is no G
			for name := range run(t, in, grad, gla.Options{}) {
				torch[name] = p.Tensors[name].Values.Wide()
				diff, err := verify.Compare(torch, name, oracle[name])
				require.NoError(t, err)
				require.Less(t, diff.Max(), 1e-13, name)
			}
			testkit.EachSet(t, func(t *testing.T) { requireAgrees(t, torch, run(t, in, grad, gla.Options{})) })
		})
	}
}
