package graph

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestInterleavedRowsAreRegroupedWhereverBandsEnd(t *testing.T) {
	part := Interleaved("w", 2, 1, 3, 2)
	for bandRows := 1; bandRows <= part.rows(); bandRows++ {
		stacked := make([]int, part.rows())
		for first := 0; first < part.rows(); first += bandRows {
			end := min(first+bandRows, part.rows())
			for r := range part.runs(first, end) {
				require.LessOrEqual(t, r.from+r.rows, end)
				for i := range r.rows {
					stacked[r.to+i] = r.from + i
				}
			}
		}
		require.Equal(t, []int{0, 6, 1, 2, 3, 7, 8, 9, 4, 5, 10, 11}, stacked)
	}
}
