package simd_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/linattn/linattn/internal/simd"
	"github.com/linattn/linattn/internal/test/testkit"
)

// newStep returns a step of one write or two, and expects its results. With a single gate it
// works in place.
func newStep(r *rig, rows, cols, gates int) *simd.Step {
	writes := 1 + r.random.IntN(2)
	o, dst, src := r.poisoned(1, cols), r.poisoned(rows, cols), r.values(rows, cols)
	if gates == 1 {
		dst = src
	}
	decay, q := r.decays(2, gates), r.values(1, rows)
	k, v := r.values(writes, rows), r.values(writes, cols)
	state := func(i, j int) float64 {
		written := sum(writes, func(w int) float64 { return k.was(w, i) * v.was(w, j) })
		return (decay.was(0, i%gates)+decay.was(1, i%gates))*src.was(i, j) + written
	}
	dst.expect(state)
	o.expect(func(_, j int) float64 {
		return sum(rows, func(i int) float64 { return q.was(0, i) * state(i, j) })
	})
	return &simd.Step{
		Dst: dst.Mat, Src: src.Mat, Decay: decay.Mat,
		Keys: k.Mat, Values: v.Mat,
		Query: q.Mat, Output: o.Mat,
	}
}

// newRead returns a read, and expects its result.
func newRead(r *rig, rows, cols int) *simd.Read {
	result, x, state := r.poisoned(1, cols), r.values(1, rows), r.values(rows, cols)
	result.expect(func(_, j int) float64 {
		return sum(rows, func(i int) float64 { return x.was(0, i) * state.was(i, j) })
	})
	return &simd.Read{Result: result.Mat, Query: x.Mat, State: state.Mat}
}

func TestStep(t *testing.T) {
	sweep(t, []int{1, 4, 30}, func(r *rig, rows, cols int) {
		for _, gates := range []int{1, rows} {
			r.set.Step(newStep(r, rows, cols, gates), nil)
			r.set.Step(newStep(r, rows, cols, gates), newRead(r, rows, cols))
		}
	})
}

// A head is read by Mul if it is the first of its task, and otherwise within a step. Its bits must
// not depend on which, even if the state takes several bands.
func TestStepReadsAsMulDoes(t *testing.T) {
	const rows, cols = 203, 171
	testkit.EachSet(t, func(t *testing.T, set simd.Set) {
		r := newRig(t, set, 1, true)
		read := newRead(r, rows, cols)
		set.Step(newStep(r, rows, cols, rows), read)

		want := make([]float32, cols)
		mul := simd.Multiplier{Kernels: set}
		mul.Mul(simd.RowOf(want), read.Query, read.State)
		require.Equal(t, want, read.Result.Row(0))
	})
}
