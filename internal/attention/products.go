package attention

import "github.com/linattn/linattn/internal/simd"

// The functions here relate a band to a panel, through a matrix of pairs that has a row for each
// key and a column for each query. They never multiply by a pair whose key is hidden from its
// query, since even a weight of 0 would pass on a NaN.

// terms is how many products are summed at a time. That keeps their factors in the L1 cache, and rounds less.
const terms = 64

// score sets dst to the dot products of a band's first keys with a panel's scaled queries.
func (w *worker) score(dst simd.Mat, p *panel, b *band) {
	if b.keyHalves.Absent() {
		w.multiplyPairs(inWholeVectors(dst), b.keys, inWholeVectors(p.scaled))
		return
	}
	// These are the same sums, with a key in each lane, since a few queries would not fill a vector.
	keys := b.keyHalves.asStored().Columns(0, dst.Rows)
	padded := dst.Columns(0, dst.Stride) // The kernel transposes only whole vectors, of up to 16 lanes.
	byQuery := w.spare.Mat(padded.Cols, bandKeys).Columns(0, dst.Rows)
	w.Kernels.Fill(byQuery, 0)
	for c := 0; c < keys.Rows; c += terms {
		n := min(terms, keys.Rows-c)
		w.UpdateFrom(byQuery.Top(p.size), simd.Ones(1), p.scaled.RowRange(c, n), keys.RowRange(c, n))
	}
	w.Kernels.Transpose(padded, byQuery)
}

// multiplyPairs sets dst to the dot product of each of the first rows of x with each column of y.
func (w *worker) multiplyPairs(dst, x, y simd.Mat) {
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
func (w *worker) sumOverKeys(dst simd.Mat, decays []float32, pairs simd.Mat, x simd.View, p *panel, band int) {
	for start := p.firstToSee(band); start < p.size; {
		// The queries from start up to end see the same keys.
		visible := p.visible(start, band)
		end := p.size
		if visible < p.visibleToAny(band) {
			end = p.firstToSee(band + visible)
		}
		n := end - start
		w.UpdateFrom(dst.RowRange(start, n), simd.RowOf(decays[start:end]), pairs.Columns(start, n), x.RowRange(0, visible))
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
