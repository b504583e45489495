package checkpoint

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAWatchTellsNewWeightsFromAnotherModel(t *testing.T) {
	dir := modelFolder(t, "old", "old")
	watch := NewWatch(dir)
	write(t, dir, "notes.txt", "")
	require.NoError(t, watch.Check())

	require.NoError(t, copyModel(t, modelFolder(t, "trained", "old"), dir))
	require.ErrorIs(t, watch.Check(), errChanged)
	require.NoError(t, watch.CheckCompanions())

	require.NoError(t, copyModel(t, modelFolder(t, "new", "new"), dir))
	require.ErrorIs(t, watch.CheckCompanions(), errChanged)
}

func TestAWatchNoticesAnotherPartOfAGGUFFile(t *testing.T) {
	const first, second = "m-00001-of-00002.gguf", "m-00002-of-00002.gguf"
	dir := folder(t, texts{first: "old", second: "old"})
	watch := NewWatch(filepath.Join(dir, first))
	require.NoError(t, watch.CheckCompanions())
	write(t, dir, second, "other")
	require.ErrorIs(t, watch.CheckCompanions(), errChanged)
}
