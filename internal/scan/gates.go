package scan

import "github.com/linattn/linattn/internal/simd"

// gates has the decays of one head during one tile. Its rows have a column for each gate of a
// token: a single one, or one for each row of the state.
//
// A decay for each row has to go onto the queries and keys, inside their dot products. One for
// the whole token can wait, and scale those products afterwards. That is cheaper, and lets heads
// share the products. Nothing else tells the two kinds apart.
//
// Every exponent is a sum of gates, never a difference. So none is positive, and none loses
// small gates beside a large one.
type gates struct {
	kernels simd.Set
	scalar  bool // whether a token has a single gate

	// Row i of between is the decay that comes just before the sweep's token i, and one more row
	// has the decay after the last token. A token's decay comes before its writes in time. So in
	// a sweep forwards the last row is 1, and in a sweep backwards the first is.
	between simd.Mat

	// For scalar gates, table[j][i] is between[j]·…·between[i].
	table simd.Mat

	// These two rows are loaded only if the state has a pending decay.
	pending simd.Mat // the decay from the stored state to the start of the tile
	across  simd.Mat // the decay from the start of the tile to its end
	spans   simd.Mat // both of them

	keys []simd.Mat // of the writes that are being scored

	betweenBuffer, tableBuffer, spanBuffer simd.Buffer
}

// resize readies g for tokens with so many gates.
func (g *gates) resize(kernels simd.Set, width int) {
	g.kernels = kernels
	g.scalar = width == 1
	g.between = dense(&g.betweenBuffer, TileSize+1, width)
	g.table = dense(&g.tableBuffer, TileSize+1, simd.TableCols)
	g.spans = dense(&g.spanBuffer, 2, width)
	g.pending = g.spans.RowRange(0, 1)
	g.across = g.spans.RowRange(1, 1)
}

// dense returns a matrix in b that has no gaps between its rows.
func dense(b *simd.Buffer, rows, cols int) simd.Mat {
	return simd.MatOf(b.Floats(rows*cols), rows, cols, cols)
}

// load computes the decays of a window, and adds its gates to the pending decay of each part of
// a state. That decay is the same in all of them.
func (g *gates) load(w *Window, parts []*state) {
	firstRow, rowOfOnes := 0, w.Len
	if w.direction == backwards {
		firstRow, rowOfOnes = 1, 0
	}
	decays := g.between.RowRange(firstRow, w.Len)
	logDecays := w.logDecays(decays)

	if parts[0].decayPending {
		copy(g.pending.Row(0), parts[0].logDecay.Row(0))
		clear(g.across.Row(0))
		g.kernels.AddRows(g.across, logDecays)
		g.kernels.ExpRows(g.spans, g.spans)
	}
	g.kernels.Decays(decays, parts[0].logDecay, logDecays)
	for _, s := range parts[1:] {
		copy(s.logDecay.Row(0), parts[0].logDecay.Row(0))
	}

	g.kernels.Fill(g.between.RowRange(rowOfOnes, 1), 1)
	if g.scalar {
		g.kernels.PairwiseDecays(g.table, g.between.Top(w.Len+1))
	}
}

// decayed is a vector for each token, times the decay from the start of the tile to that token.
// A decay for each row of the state is already in the vectors. A single decay is left in
// rowFactors, a column that must scale the rows of any product with them.
type decayed struct{ vectors, rowFactors simd.Mat }

// sinceStart decays each row of x from the start of the tile to its token. It may put the
// vectors in spare, which may be x.
func (g *gates) sinceStart(spare, x simd.Mat) decayed {
	if g.scalar {
		return decayed{vectors: x, rowFactors: g.table.Columns(0, x.Rows).Column()}
	}
	g.kernels.CumulativeProduct(spare, x, g.between)
	return decayed{vectors: spare, rowFactors: simd.Ones(x.Rows)}
}

// toEnd sets dst to the keys, each decayed from its token to the end of the tile.
func (g *gates) toEnd(dst, keys simd.Mat) {
	n := keys.Rows
	if g.scalar {
		g.kernels.ScaleRows(dst, g.table.RowRange(1, n).Columns(n, 1), keys)
		return
	}
	later := g.between.RowRange(1, n)
	g.kernels.CumulativeProduct(dst.Reverse(), keys.Reverse(), later.Reverse())
}

// scores sets w[j][i] to the dot product of x[i] with a write's key decayed from j to i. The scores
// of the nth write start at row n·[TileSize] of w. It returns what [gates.sinceStart] would for x.
func (g *gates) scores(w, spare simd.Mat, x *Keys, writes []*Keys) decayed {
	if len(writes) == 0 {
		return g.sinceStart(spare, x.Mat)
	}
	if g.scalar {
		for n, keys := range writes {
			dots := x.dotsWith(g.kernels, keys, n)
			g.kernels.Product(scoresOf(w, n).Top(x.Rows), dots, g.table.RowRange(1, x.Rows))
		}
		return g.sinceStart(spare, x.Mat)
	}

	g.keys = g.keys[:0]
	for _, keys := range writes {
		g.keys = append(g.keys, keys.Mat)
	}
	g.kernels.DecayedScores(scoresOf(w, 0), spare, padded(x.Mat), g.between, g.keys)
	clear(g.keys) // they may point into the caller's memory
	return decayed{vectors: spare, rowFactors: simd.Ones(x.Rows)}
}

// scoresOf returns the scores of the nth write.
func scoresOf(w simd.Mat, n int) simd.Mat { return w.RowRange(n*TileSize, TileSize) }

// sumKeys finishes a transposed read of the state before the tile, as [simd.Set.SumKeys] does, with
// all the decays in between. It overwrites the weights.
func (g *gates) sumKeys(dst, read simd.Mat, own *simd.OwnKeys) {
	rowFactors := g.sinceStart(read, read).rowFactors
	if !g.scalar {
		g.kernels.SumDecayedKeys(dst, read, g.between, own)
		return
	}
	for n := range own.Writes {
		weights := own.Weights.EveryNth(n, own.Writes)
		g.kernels.Product(weights, weights, g.table.RowRange(1, dst.Rows))
	}
	g.kernels.SumKeys(dst, read, rowFactors, own)
}

// scaleKeys sets each row of dst to that of x times one row of decays, which may be one wide.
func scaleKeys(kernels simd.Set, dst, x, decays simd.Mat) {
	// A long chunk has too many rows for one call of a kernel.
	for i := 0; i < x.Rows; i += TileSize {
		n := min(TileSize, x.Rows-i)
		if decays.Cols == 1 {
			kernels.ScaleRows(dst.RowRange(i, n), decays.Repeat(n), x.RowRange(i, n))
		} else {
			kernels.Product(dst.RowRange(i, n), x.RowRange(i, n), decays.Repeat(n))
		}
	}
}
