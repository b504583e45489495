//go:build !race

// The race detector makes sync.Pool drop what it is given, and so allocate.

package layer_test

import (
	"math/rand/v2"
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/linattn/linattn/gla"
	"github.com/linattn/linattn/internal/check/random"
	"github.com/linattn/linattn/internal/check/synth"
	"github.com/linattn/linattn/layer"
	"github.com/linattn/linattn/pool"
	"github.com/linattn/linattn/tensor"
)

var oneWorker = gla.Options{Workers: 1}

func TestWarmStepAllocatesNothing(t *testing.T) {
	eachFixture(t, func(f fixture) {
		states := f.NewStates(2)
		x, y := f.x.Slice(0, 0, 2), tensor.New[float32](2, f.Hidden())
		offsets, swap := []int{0, 1, 2}, pool.Route{From: []int{0, 1}, To: []int{1, 0}}
		var err error
		require.Zero(f, testing.AllocsPerRun(10, func() { err = f.Serve(y, x, offsets, states, swap, oneWorker) }))
		require.NoError(f, err)
	})
}

// memory returns the statistics once the pools of scratch have been emptied.
func memory() (stats runtime.MemStats) {
	runtime.GC()
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return stats
}

func TestScratchDoesNotGrowWithThePrompt(t *testing.T) {
	if testing.Short() {
		t.Skip("long")
	}
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1)) // each core has its own pools of scratch
	f := open(t, "testdata/qwen3_next")
	allocated := func(tokens int) float64 {
		x, states := tensor.New[float32](tokens, f.Hidden()), f.NewStates(1)
		before := memory().TotalAlloc
		require.NoError(t, f.Serve(x, x, nil, states, inPlace, oneWorker))
		return float64(memory().TotalAlloc - before)
	}
	require.Less(t, allocated(16<<10), 1.5*allocated(1<<10))
}

func TestLayerHoldsLittleMoreThanItsWeights(t *testing.T) {
	if testing.Short() {
		t.Skip("long")
	}
	dir := t.TempDir()
	size, err := synth.WriteQwenLayer(dir)
	require.NoError(t, err)
	before := memory()
	l, err := layer.Load(dir, 0)
	require.NoError(t, err)
	after := memory()
	require.InDelta(t, 1, (float64(after.HeapAlloc)-float64(before.HeapAlloc))/float64(size), 0.1)
	require.Less(t, float64(after.TotalAlloc-before.TotalAlloc)/float64(size), 1.25, "all that loading allocates")

	// This is the layer that package bench times. Its prefill and its steps take different kernels.
	x := random.Fill(rand.New(rand.NewPCG(1, 1)), (*rand.Rand).NormFloat64, 200, l.Hidden())
	whole, err := l.Forward(x, gla.Options{})
	require.NoError(t, err)
	f := fixture{T: t, Layer: l, x: x, want: tensor.Convert[float64](whole)}
	states := l.NewStates(1)
	for token := range 40 {
		f.serve(states, inPlace, span{token, token + 1})
	}
	f.serve(states, inPlace, span{40, 200})
}
