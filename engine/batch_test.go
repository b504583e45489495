package engine

import (
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/linattn/linattn/model"
)

func TestDrawingKeepsToTheModelsWorkers(t *testing.T) {
	for asked, want := range map[int]int{0: min(4, runtime.GOMAXPROCS(0)), 1: 1} {
		m, err := model.Load("../cmd/linattn/testdata/chat", model.Options{Workers: asked})
		require.NoError(t, err)
		b := newBatch(m, 1)
		b.parts = make([]part, 200_000/m.Vocabulary())
		require.Equal(t, want, b.drawingWorkers())
	}
}
