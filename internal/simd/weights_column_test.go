package simd

import (
	"math"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestColumnReturnsWhatWasPacked(t *testing.T) {
	const rows, cols = 4*slabWords + 37, PanelCols + 3 // every encoding has a second slab, and a second panel
	data := make([]float32, cols*rows)
	for i := range data {
		data[i] = float32(math.Sin(float64(i * i)))
	}
	byColumn := MatOf(data, cols, rows, rows)

	for _, set := range Available() {
		balance := make([]float32, rows)
		for i := range balance {
			balance[i] = 1 + float32(i%3)/4
		}
		for name, c := range map[string]struct {
			*Weights
			tolerance float64
		}{
			"float32":  {NewWeights(Float32, rows, cols), 0},
			"float16":  {NewWeights(Float16, rows, cols), 0x1p-12},
			"bfloat16": {NewWeights(BFloat16, rows, cols), 0x1p-9},
			"pairs":    {NewBFloat16Weights(0, rows, cols), 0x1p-9},
			"8 bits":   {NewRoundedWeights(set, 0, 8, rows, cols, balance), 0.025},
			"6 bits":   {NewRoundedWeights(set, 0, 6, rows, cols, nil), 0.1},
			"4 bits":   {NewRoundedWeights(set, 0, 4, rows, cols, nil), 0.3},
		} {
			require.True(t, c.SetColumns(set, 0, AsView(byColumn).Transposed()))
			panels := MatOf(make([]float32, cols*rows), cols, rows, rows)
			for col := 0; col < cols; col += PanelCols {
				for first, outputs := range c.Outputs(set, col, new(Scratch)) {
					outputs.Load(set, panels.RowRange(col, outputs.Rows).Columns(first, outputs.Cols), 0)
				}
			}
			got := make([]float32, rows)
			for _, col := range []int{0, 5, cols - 1} {
				c.Column(set, got, col)
				require.InDeltaSlice(t, byColumn.Row(col), got, c.tolerance, "%s on %v", name, set)
				require.Equal(t, got, panels.Row(col), "a whole panel of %s on %v", name, set)
			}
		}
	}
}
