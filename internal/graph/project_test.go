package graph_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/linattn/linattn/internal/graph"
	"github.com/linattn/linattn/internal/neural"
	"github.com/linattn/linattn/internal/simd"
	"github.com/linattn/linattn/internal/test/blockcheck"
)

func loaderAt(p neural.Precision) graph.Loader {
	return graph.NewLoader(blockcheck.Source{}, graph.Options{Kernels: simd.Fastest(), Precision: p})
}

// project returns the projection of one fixed token.
func project(w *graph.Projection, rows, cols int) []float32 {
	x, y := make([]float32, cols), make([]float32, rows)
	for i := range x {
		x[i] = 1 - 0.07*float32(i)
	}
	w.Multiply(simd.AsView(simd.RowOf(y)), simd.AsView(simd.RowOf(x)), 1)
	return y
}

func TestExactRowsKeepTheBitsOfFloat32(t *testing.T) {
	const narrowRows, exactRows, cols = 8, 4, 40
	stack := graph.Dense("w", narrowRows+exactRows, cols).WithBias(true)
	stack.ExactRows = exactRows
	want := project(loaderAt(neural.Float32).Projection(stack), stack.Rows(), cols)
	got := project(loaderAt(neural.Int8).Projection(stack), stack.Rows(), cols)

	require.Equal(t, want[narrowRows:], got[narrowRows:])
	require.NotEqual(t, want[:narrowRows], got[:narrowRows])
	require.InDeltaSlice(t, want, got, 0.3)
}

func TestFusedExpertsAreDividedWhereverBandsEnd(t *testing.T) {
	const count, rows, cols = 4, 3, 6
	l := loaderAt(neural.Float32)
	var got []float32
	for _, w := range l.Projections("w.weight", count, rows, cols) {
		got = append(got, project(w, rows, cols)...)
	}
	require.Equal(t, project(l.Projection(graph.Dense("w", count*rows, cols)), count*rows, cols), got)
}

func TestABlockThatLacksItsCarryIsRefused(t *testing.T) {
	l := loaderAt(neural.Float32)
	l.Under("layers.1.").Carried("first values")
	require.ErrorContains(t, l.Err(), "layers.1. needs the first values of an earlier layer")
}

func TestStatesHaveALimit(t *testing.T) {
	l := loaderAt(neural.Float32)
	for range 8 {
		require.NoError(t, l.Err())
		l.Recurrence(graph.Operator{Rule: graph.GLA, Heads: 64, KeyWidth: 1024, ValueWidth: 1024})
	}
	require.ErrorContains(t, l.Err(), "a request would take over 2 GB")
}
