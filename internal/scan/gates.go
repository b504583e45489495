package scan

import (
	"github.com/linattn/linattn/decay"
	"github.com/linattn/linattn/internal/simd"
)

// gates has the decays of a tile, with a column for each gate of a token: one, or
// one for each key.
//
// A decay for each key has to go onto the queries and keys, inside their dot
// products. One for the whole token can wait, and scale those products afterwards.
// That is cheaper, and lets heads share them. Nothing else tells the two apart.
//
// Every exponent is a sum of gates, never a difference, so none is positive and
// none loses small gates beside a large one.
type gates struct {
	scalar bool

	// Row i of between is the decay that comes before the sweep's token i, and row Len
	// the one after the last. Forwards that last one is 1, and backwards the first is.
	between simd.Mat
	table   simd.Mat // for scalar gates, [j][i] is between[j]·…·between[i]

	// These two rows are set only if the state has a pending decay.
	pending simd.Mat // from the stored state to the start of the tile
	across  simd.Mat // from there to its end

	spans               []float32 // the memory of pending, across and between
	buffer, tableBuffer simd.Buffer
}

func (g *gates) resize(width int) {
	const rows = 2 + TileSize + 1
	g.scalar, g.spans = width == 1, g.buffer.Floats(rows*width)
	all := simd.MatOf(g.spans, rows, width, width)
	g.pending, g.across, g.between = all.Top(1), all.RowRange(1, 1), all.RowRange(2, TileSize+1)
	g.table = simd.MatOf(g.tableBuffer.Floats((TileSize+1)*simd.TableCols), TileSize+1, simd.TableCols, simd.TableCols)
}

// loadGates computes the tile's decays, and adds its gates to the state's pending decay.
func (t *Tile) loadGates() {
	g, s, width := &t.gates, &t.head.state, t.job.GateWidth
	first, neutral := 0, t.Len
	if t.direction == backwards {
		first, neutral = 1, 0
	}
	tokens := g.between.RowRange(first, t.Len)
	t.load(tokens, G, &t.head.rows[G], 1, t.head.gamma)
	if s.decayPending {
		copy(g.pending.Row(0), s.logDecay.Row(0))
		clear(g.across.Row(0))
		simd.AddRows(g.across, tokens)
		decay.Pairwise(g.spans[:2*width], g.spans[:2*width])
	}
	simd.AddRows(s.logDecay, tokens)

	spans := g.spans[(2+first)*width:][:t.Len*width]
	decay.Pairwise(spans, spans)
	if ones := g.between.RowRange(neutral, 1); g.scalar {
		ones.Row(0)[0] = 1
		simd.PairwiseDecays(g.table, g.between.Top(t.Len+1))
	} else {
		simd.Fill(ones, 1)
	}
}

// sinceStart splits the decay from the start of the tile to each token. It returns x
// with the part that must go onto it, in spare if there is one, and the part that
// can go onto the rows of a product with it.
func (g *gates) sinceStart(spare, x simd.Mat) (decayed, rows simd.Mat) {
	if g.scalar {
		return x, g.table.Columns(0, x.Rows).Column()
	}
	simd.CumulativeProduct(spare.Top(x.Rows), x, g.between)
	return spare.Top(x.Rows), simd.Ones(x.Rows)
}

// toEnd sets dst to the keys, each decayed from its token to the end of the tile.
func (g *gates) toEnd(dst, keys simd.Mat) {
	if n := keys.Rows; g.scalar {
		simd.ScaleRows(dst, g.table.RowRange(1, n).Columns(n, 1), keys)
	} else {
		simd.CumulativeProduct(dst.Reverse(), keys.Reverse(), g.between.RowRange(1, n).Reverse())
	}
}

// scores sets w[j][i] to the dot product of x[i] with keys[j] decayed from j to i.
// The keys are those of the tile's nth write. Under a gate for each key, it leaves
// spare as sinceStart would.
func (g *gates) scores(w, spare simd.Mat, x, keys *Keys, n int) {
	if g.scalar {
		simd.Product(w, x.dots(keys, n), g.table.RowRange(1, x.Rows))
		return
	}
	spare = spare.Top(x.Rows)
	simd.Copy(spare, x.Mat)
	simd.DecayedScores(w, padded(spare), padded(keys.Mat), g.between)
}

// addKeys sets dst = diag(rows)·dst, and adds to dst[i] the sum over j < i of w[j][i]
// times keys[j] decayed from j to i. rows is from sinceStart, or ones. The diagonal
// of w must be zero, and w is overwritten.
func (g *gates) addKeys(dst, rows, w, keys simd.Mat) {
	if g.scalar {
		simd.Product(w, w, g.table.RowRange(1, dst.Rows))
		simd.Causal(dst, rows, dst, w, keys)
	} else {
		simd.AddDecayedKeys(padded(dst), w, padded(keys), g.between)
	}
}

// scaleKeys sets each row of dst to that of x times a row of decays.
func scaleKeys(dst, x, decays simd.Mat) {
	// A long chunk has too many rows for one call.
	for i := 0; i < x.Rows; i += TileSize {
		n := min(TileSize, x.Rows-i)
		if decays.Cols == 1 {
			simd.ScaleRows(dst.RowRange(i, n), decays.Repeat(n), x.RowRange(i, n))
		} else {
			simd.Product(dst.RowRange(i, n), x.RowRange(i, n), decays.Repeat(n))
		}
	}
}
