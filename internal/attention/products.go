package attention

import "github.com/linattn/linattn/internal/simd"

// The functions here relate a band to a panel, through a matrix of pairs that has a row for each
// key and a column for each query. They never multiply by a pair whose key is hidden from its
// query, since even a weight of 0 would pass on a NaN.

// multiplyPairs sets dst to the dot product of each of the first rows of x with each column of y.
// It sums 64 terms at a time, which keeps that part of y in the L1 cache and rounds less.
func (w *worker) multiplyPairs(dst, x, y simd.Mat) {
	const terms = 64
	x = x.Top(dst.Rows)
	for c := 0; c < y.Rows; c += terms {
		n := min(terms, y.Rows-c)
		if c == 0 {
			w.Mul(dst, x.Columns(c, n), y.RowRange(c, n))
		} else {
			w.AddMul(dst, x.Columns(c, n), y.RowRange(c, n))
		}
	}
}

// mask overwrites the pairs whose key is hidden from their query.
func mask(pairs simd.Mat, p *panel, band int, value float32) {
	for j := p.visibleToAll(band); j < pairs.Rows; j++ {
		hidden := pairs.Row(j)[:p.firstToSee(band+j)]
		for i := range hidden {
			hidden[i] = value
		}
	}
}

// sumOverKeys sets dst[i] = decays[i]·dst[i] + Σ pairs[j][i]·x[j], over the keys j that query i
// sees in a band. It leaves the queries that see none as they are.
func (w *worker) sumOverKeys(dst simd.Mat, decays []float32, pairs, x simd.Mat, p *panel, band int) {
	for start := p.firstToSee(band); start < p.size; {
		// The queries from start up to end see the same keys.
		visible := p.visible(start, band)
		end := p.size
		if visible < p.visibleToAny(band) {
			end = p.firstToSee(band + visible)
		}
		n := end - start
		w.Update(dst.RowRange(start, n), simd.RowOf(decays[start:end]), pairs.Columns(start, n), x.Top(visible))
		start = end
	}
}

// sumOverQueries adds Σ pairs[j][i]·x[i] to dst[j], over the queries i that see key j of a band.
func (w *worker) sumOverQueries(dst, pairs, x simd.Mat, p *panel, band int) {
	common := p.visibleToAll(band)
	if common > 0 {
		w.AddMul(dst.Top(common), pairs, x)
	}
	for j := common; j < pairs.Rows; j++ {
		w.sumFromQuery(dst, pairs, x, j, p.firstToSee(band+j))
	}
}

// sumFromQuery adds Σ pairs[j][i]·x[i] to dst[j] for one key j, over the queries i from start on.
func (w *worker) sumFromQuery(dst, pairs, x simd.Mat, j, start int) {
	n := x.Rows - start
	w.AddMul(dst.RowRange(j, 1), pairs.RowRange(j, 1).Columns(start, n), x.RowRange(start, n))
}
