//go:build linux && (amd64 || arm64)

package suite

import (
	"testing"
	"unsafe"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/linattn/linattn/internal/check/synth"
	"github.com/linattn/linattn/internal/rule"
	"github.com/linattn/linattn/pool"
	"github.com/linattn/linattn/tensor"
)

// The pool's pages are mapped, and only those of the slots in use may be touched.
func TestPoolPastTwoBillionElements(t *testing.T) {
	const slots, slotBytes = 8200, 4 * 16 * 128 * 128
	memory, err := unix.Mmap(-1, 0, slots*slotBytes, unix.PROT_NONE, unix.MAP_ANON|unix.MAP_PRIVATE|unix.MAP_NORESERVE)
	require.NoError(t, err)
	defer func() { require.NoError(t, unix.Munmap(memory)) }()
	require.NoError(t, unix.Mprotect(memory[(slots-2)*slotBytes:], unix.PROT_READ|unix.PROT_WRITE))
	states, err := tensor.FromSlice(unsafe.Slice((*float32)(unsafe.Pointer(&memory[0])), len(memory)/4), slots, 16, 128, 128)
	require.NoError(t, err)

	eachRule(t, func(t *testing.T, op *rule.Rule) {
		in, _ := synth.Spec{Rule: op, T: 3, H: 16, K: 128, V: 128, Gate: synth.Token, State: true, Norm: true}.Make()
		for _, length := range []int{1, 3} {
			in := tokens(in, 0, length)
			want := forward(t, in, rule.Options{})
			copy(states.Slice(0, slots-2, slots-1).Data(), in.State.Data())
			in.State = states
			require.NoError(t, rule.Serve(nil, in, pool.Route{From: []int{slots - 2}, To: []int{slots - 1}}, rule.Options{}))
			requireSameBits(t, want.State, states.Slice(0, slots-1, slots))
		}
	})
}
