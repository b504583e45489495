package simd

import "github.com/linattn/linattn/internal/simd/abi"

// CumulativeProduct sets dst[i] = x[i]⊙a[0]⊙…⊙a[i]. dst may be x.
func (set Set) CumulativeProduct(dst, x, a Mat) { set.cumulativeProduct(dst, x, a) }

func cumulativeProductGo(dst, x, a Mat) {
	for c := range dst.Cols {
		running := float32(1)
		for i := range dst.Rows {
			running *= *a.at(i, c)
			*dst.at(i, c) = *x.at(i, c) * running
		}
	}
}

// TableCols is the width of the table that [PairwiseDecays] fills.
const TableCols = abi.TableCols

// staircase is ones and then zeros, so a window on it can start with any number of ones.
var staircase = func() (s [2 * TableCols]float32) {
	fillGo(RowOf(s[:TableCols]), 1)
	return s
}()

// PairwiseDecays sets table[j][i] to a[j]·…·a[i], or to 1 if j > i. a is a column whose elements
// lie in [0, 1]. The table has a row for each of them, and [TableCols] columns.
func (set Set) PairwiseDecays(table, a Mat) {
	// Each row of this matrix starts one element earlier, so it is 1 where j > i and 0 elsewhere.
	later := Mat{p: &staircase[TableCols], Rows: a.Rows, Cols: TableCols, Stride: -1}
	// The products grow from the last row up.
	set.pairwiseDecays(table.Top(a.Rows).Reverse(), a.Reverse(), later.Reverse())
}

func pairwiseDecaysGo(dst, a, later Mat) {
	for i := range TableCols {
		running := float32(1)
		for j := range dst.Rows {
			if *later.at(j, i) == 0 {
				running *= *a.at(j, 0)
			}
			*dst.at(j, i) = running
		}
	}
}

// RunningSum goes down the rows. It replaces x[i] with the row carry, and then adds the old
// x[i] - y[i] to carry. Where a[i] is 0 it writes 0·carry instead, which keeps a NaN. It adds the
// magnitude of all that it writes to the row mass.
func (set Set) RunningSum(x, y, a, carry, mass Mat) {
	if x.Cols == 1 {
		runningSumGo(x, y, a, carry, mass)
		return
	}
	set.runningSum(x, y, a, carry, mass)
}

func runningSumGo(x, y, a, carry, mass Mat) {
	for c := range x.Cols {
		sum, total := *carry.at(0, c), *mass.at(0, c)
		for i := range x.Rows {
			out := sum
			if *a.at(i, c) == 0 {
				out *= 0
			}
			sum += *x.at(i, c) - *y.at(i, c)
			total += abs(out)
			*x.at(i, c) = out
		}
		*carry.at(0, c), *mass.at(0, c) = sum, total
	}
}

// RemoveDrift goes down the rows. It adds rate·|x[i]| to the row drift, adds that to x[i] except
// where x[i] is 0, and adds the result to sum. rate and sum are rows too.
func (set Set) RemoveDrift(x, rate, drift, sum Mat) {
	if x.Cols == 1 {
		removeDriftGo(x, rate, drift, sum)
		return
	}
	// The rows may lie pages apart, and the kernel goes down them once for each strip of columns.
	const band = 16
	for i := 0; i < x.Rows; i += band {
		set.removeDrift(x.RowRange(i, min(band, x.Rows-i)), rate, drift, sum)
	}
}

func removeDriftGo(x, rate, drift, sum Mat) {
	for c := range x.Cols {
		change, total := *drift.at(0, c), *sum.at(0, c)
		for i := range x.Rows {
			element := x.at(i, c)
			if *element == 0 {
				continue
			}
			change += abs(*element) * *rate.at(0, c)
			*element += change
			total += *element
		}
		*drift.at(0, c), *sum.at(0, c) = change, total
	}
}
