//go:build !race

// The race detector makes sync.Pool drop what it is given.

package gla_test

import (
	"cmp"
	"runtime"
	"runtime/debug"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/linattn/linattn/gla"
	"github.com/linattn/linattn/internal/synth"
	"github.com/linattn/linattn/tensor"
)

// allocated returns what a call allocates, with the collector held off.
func allocated(t *testing.T, call func() error) (objects, bytes uint64) {
	defer debug.SetGCPercent(debug.SetGCPercent(-1))
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	err := call()
	runtime.ReadMemStats(&after)
	require.NoError(t, err)
	return after.Mallocs - before.Mallocs, after.TotalAlloc - before.TotalAlloc
}

func TestWarmCallsDoNotAllocate(t *testing.T) {
	withProcs(t, 2)
	for name, s := range arrangements {
		s.Gate, s.State = synth.GammaKey, true
		in, grad := synth.As[tensor.BFloat16](s.Make())
		out, d := destinations(in)
		for workers, most := range map[int]uint64{1: 0, 2: 8} {
			opt, fewest := gla.Options{Workers: workers}, most+1
			// The runtime allocates now and then on its own account.
			for range 10 {
				objects, _ := allocated(t, func() error { return cmp.Or(gla.ForwardInto(out, in, opt), gla.BackwardInto(d, in, grad, opt)) })
				fewest = min(fewest, objects)
			}
			require.LessOrEqual(t, fewest, most, name)
		}
	}
}

func TestScratchIsSmall(t *testing.T) {
	if testing.Short() {
		t.Skip("long")
	}
	withProcs(t, 2)
	scratch := func(call func() error) float64 {
		runtime.GC() // two collections empty the pool
		runtime.GC()
		_, bytes := allocated(t, call)
		return float64(bytes)
	}
	x := zeros(1, 8192, 16, 128)
	in, opt := inputs{Q: x, K: x, V: x, G: zeros(1, 8192, 16)}, gla.Options{Workers: 2}
	state, d := zeros(1, 16, 128, 128), gradients{G: zeros(1, 8192, 16)}

	short := scratch(func() error { return gla.ForwardInto(outputs{State: state}, tokens(in, 0, 256), opt) })
	require.InEpsilon(t, short, scratch(func() error { return gla.ForwardInto(outputs{State: state}, in, opt) }), 0.02)
	qkvBytes := float64(3 * 4 * len(x.Data()))
	require.Less(t, scratch(func() error { return gla.BackwardInto(d, in, outputs{O: x}, opt) }), 0.05*qkvBytes)
}
