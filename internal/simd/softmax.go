package simd

// These kernels take a softmax down each column of a matrix, which must have a row.

// ColumnMax sets dst[j] to the largest element in column j of x. A column with a NaN may give
// NaN, or any of its elements.
func (set Set) ColumnMax(dst []float32, x Mat) { set.columnMax(RowOf(dst), x) }

func columnMaxGo(dst, x Mat) {
	largest := dst.Row(0)
	copy(largest, x.Row(0))
	for i := 1; i < x.Rows; i++ {
		for j, value := range x.Row(i) {
			if value > largest[j] {
				largest[j] = value
			}
		}
	}
}

// ExpColumns sets x[i][j] to the exponential of x[i][j] - shifts[j], as [Set.Exp] computes it,
// and sums[j] to the sum of column j.
func (set Set) ExpColumns(x Mat, shifts, sums []float32) {
	set.expColumns(x, RowOf(shifts), RowOf(sums), &expConstants)
}

func expColumnsGo(x, shifts, sums Mat, table *expTable) {
	clear(sums.Row(0))
	for i := range x.Rows {
		row := x.RowRange(i, 1)
		addScaledGo(row, row, Mat{p: &minusOne, Rows: 1, Cols: 1}, shifts)
		expGo(row, row, table)
		addScaledGo(sums, sums, Ones(1), row)
	}
}
