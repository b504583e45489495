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

// staircase is ones and then zeros, so a window on it has as many ones as is wanted.
var staircase = func() (s [2 * TableCols]float32) {
	fillGo(RowOf(s[:TableCols]), 1)
	return s
}()

// PairwiseDecays sets table[j][i] = a[j]·…·a[i] for the column a, whose elements
// lie in [0, 1], or to 1 if j > i. The table has a row for each of those, and
// [TableCols] columns.
func (set Set) PairwiseDecays(table, a Mat) {
	later := Mat{&staircase[TableCols], a.Rows, TableCols, -1} // 1 where j > i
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

// RunningSum replaces each row of x with the row carry, and then adds that old row,
// less y's, to carry. It writes 0·carry where a is 0, and adds the magnitude of all
// that it writes to the row mass.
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
			*x.at(i, c), sum, total = out, sum+(*x.at(i, c)-*y.at(i, c)), total+abs(out)
		}
		*carry.at(0, c), *mass.at(0, c) = sum, total
	}
}

// RemoveDrift adds rate·(|x[0]| + … + |x[i]|) to x[i], except where x[i] is 0, and
// adds the results to sum. rate and sum are rows.
func (set Set) RemoveDrift(x, rate, sum Mat) {
	if x.Cols == 1 {
		removeDriftGo(x, rate, sum)
		return
	}
	for c, step := 0, max(longestCall/x.Rows, 1); c < x.Cols; c += step {
		n := min(step, x.Cols-c)
		set.removeDrift(x.Columns(c, n), rate.Columns(c, n), sum.Columns(c, n))
	}
}

func removeDriftGo(x, rate, sum Mat) {
	for c := range x.Cols {
		drift, total := float32(0), *sum.at(0, c)
		for i := range x.Rows {
			if p := x.at(i, c); *p != 0 {
				drift += abs(*p) * *rate.at(0, c)
				*p += drift
				total += *p
			}
		}
		*sum.at(0, c) = total
	}
}
