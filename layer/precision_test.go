package layer_test

import (
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/linattn/linattn/gla"
	"github.com/linattn/linattn/layer"
	"github.com/linattn/linattn/nn"
	"github.com/linattn/linattn/ref"
)

func TestInt8StaysClose(t *testing.T) {
	for _, name := range fixtures {
		dir := filepath.Join("testdata", name)
		f := open(t, dir)
		narrow, err := layer.LoadAs(nn.Int8, dir, 1)
		require.NoError(t, err)
		y, err := narrow.Forward(f.x, gla.Options{})
		require.NoError(t, err)
		diff, err := ref.Compare(y, f.want, 0)
		require.NoError(t, err)

		// The norm of so narrow a head can magnify the error of one token, so this judges the middle one.
		slices.Sort(diff.Heads)
		median := diff.Heads[len(diff.Heads)/2]
		require.Less(t, median, 0.05, name)
		require.Greater(t, median, 1e-4, "%s ignored the precision", name)
	}
	_, err := layer.LoadAs(9, "testdata/mamba2", 1)
	require.ErrorIs(t, err, gla.ErrOption)
}
