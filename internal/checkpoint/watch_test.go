package checkpoint

import (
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
