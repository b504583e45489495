//go:build !race

// These tests watch memory that another goroutine is writing.

package suite

import (
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/linattn/linattn/decay"
	"github.com/linattn/linattn/internal/check/rules"
	"github.com/linattn/linattn/internal/rule"
)

// stopsMidway reports whether the world can be stopped after a call has written the
// start of dst and before it has written the end. One long call of assembly
// would hold up the collector until it was done.
func stopsMidway(dst []float32, run func()) bool {
	written := func(p *float32) bool { return atomic.LoadUint32((*uint32)(unsafe.Pointer(p))) != 0 }
	const tries = 20 // this goroutine may be kept waiting for a core
	for range tries {
		clear(dst)
		var running sync.WaitGroup
		running.Go(run)
		for !written(&dst[len(dst)/64]) {
			runtime.Gosched()
		}
		runtime.ReadMemStats(new(runtime.MemStats)) // which stops the world
		midway := !written(&dst[len(dst)-1])
		running.Wait()
		if midway {
			return true
		}
	}
	return false
}

func TestLongCallsCanBePreempted(t *testing.T) {
	if runtime.NumCPU() < 2 {
		t.Skip("needs two cores")
	}
	withProcs(t, 2)
	const keys, values = 1 << 16, 1 << 8
	state := zeros(1, 1, keys, values)
	ones := filled(1, 1, 1, keys, values)

	pairwise := func() { decay.Pairwise(state.Data(), ones.Data()) }
	require.True(t, stopsMidway(state.Data(), pairwise), "Pairwise")

	for name, length := range map[string]int{"a step": 1, "a copy of the state": 0} {
		k := zeros(1, length, 1, keys)
		in := inputs{Rule: rules.GLA, Q: k, K: k, V: zeros(1, length, 1, values), State: ones}
		forward := func() {
			assert.NoError(t, rule.ForwardInto(outputs{State: state}, in, rule.Options{Workers: 1}))
		}
		require.True(t, stopsMidway(state.Data(), forward), name)
	}
}
