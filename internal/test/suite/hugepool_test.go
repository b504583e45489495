//go:build linux && (amd64 || arm64)

package suite

import (
	"os"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/linattn/linattn/internal/check/synth"
	"github.com/linattn/linattn/internal/rule"
	"github.com/linattn/linattn/pool"
	"github.com/linattn/linattn/tensor"
)

// hugePool returns a pool of more than 2³¹ elements, whose slots are shaped like one state.
// Its pages are only mapped, and touching any slot but the last two is a fault.
func hugePool(t *testing.T, state *floats) *floats {
	const bytesPerElement = 4
	slotElements := len(state.Data())
	slots := 1<<31/slotElements + 8
	size := slots * slotElements * bytesPerElement
	memory, err := unix.Mmap(-1, 0, size, unix.PROT_NONE, unix.MAP_ANON|unix.MAP_PRIVATE|unix.MAP_NORESERVE)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, unix.Munmap(memory)) })

	lastTwo := size - 2*slotElements*bytesPerElement
	firstPage := lastTwo - lastTwo%os.Getpagesize()
	require.NoError(t, unix.Mprotect(memory[firstPage:], unix.PROT_READ|unix.PROT_WRITE))

	shape := state.Shape()
	shape[sequenceAxis] = slots
	elements := unsafe.Slice((*float32)(unsafe.Pointer(&memory[0])), slots*slotElements)
	states, err := tensor.FromSlice(elements, shape...)
	require.NoError(t, err)
	return states
}

func TestPoolPastTwoBillionElements(t *testing.T) {
	eachRuleInTurn(t, func(t *testing.T, op *rule.Rule) {
		skipWithout(t, op, rule.State)
		spec := synth.Spec{Rule: op, T: 3, H: 4, K: 128, V: 128, Gate: synth.Token, State: true, Norm: true}
		whole := draw(t, spec)
		states := hugePool(t, whole.in.State)
		to := states.Dim(sequenceAxis) - 1
		from := to - 1
		copy(at(states, sequenceAxis, from).Data(), whole.in.State.Data())

		for _, length := range []int{1, 3} {
			c := whole.tokens(0, length)
			want := c.forward().State
			served := c
			served.in.State = states
			served.serve(nil, pool.Route{From: []int{from}, To: []int{to}})
			c.requireSameBits("the last slot", want, at(states, sequenceAxis, to))
		}
	})
}
