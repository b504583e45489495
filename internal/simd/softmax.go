package simd

// These kernels are the parts of a softmax down each column of a matrix, and of its gradient. The
// matrix must have a row, and each slice has an element for each of its columns.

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

// AddDeviations adds factors[j]·Σᵢ w[i][j]·(x[i][j] - means[j]) to sums[j].
func (set Set) AddDeviations(sums, factors []float32, w, x Mat, means []float32) {
	set.addDeviations(RowOf(sums), RowOf(factors), w, x, RowOf(means))
}

func addDeviationsGo(sums, factors, w, x, means Mat) {
	for j, mean := range means.Row(0)[:x.Cols] {
		var sum float32
		for i := range x.Rows {
			sum += *w.at(i, j) * (*x.at(i, j) - mean)
		}
		*sums.at(0, j) += *factors.at(0, j) * sum
	}
}

// WeighDeviations sets dst[i][j] = w[i][j]·(x[i][j] - means[j] - corrections[j]), and subtracts
// in that order.
func (set Set) WeighDeviations(dst, w, x Mat, means, corrections []float32) {
	set.weighDeviations(dst, w, x, RowOf(means), RowOf(corrections))
}

func weighDeviationsGo(dst, w, x, means, corrections Mat) {
	for i := range x.Rows {
		for j, value := range x.Row(i) {
			*dst.at(i, j) = *w.at(i, j) * (value - *means.at(0, j) - *corrections.at(0, j))
		}
	}
}

// Blend sets sum = diag(keep)·sum + diag(take)·x, where keep and take are columns. It is Kahan's
// summation: lost carries what rounding has taken from the sum into the next call.
func (set Set) Blend(sum, lost, keep, take, x Mat) { set.blend(sum, lost, keep, take, x) }

func blendGo(sum, lost, keep, take, x Mat) {
	for i := range sum.Rows {
		sums, losses := sum.Row(i), lost.Row(i)
		keep, take := *keep.at(i, 0), *take.at(i, 0)
		for j, value := range x.Row(i) {
			kept := float32(keep * sums[j]) // The conversion forbids a fused multiply-add.
			added := keep*losses[j] + take*value
			sums[j] = kept + added
			losses[j] = added + (kept - sums[j])
		}
	}
}
