package simd

import "github.com/linattn/linattn/internal/simd/abi"

// The kernels here relate the tokens of one tile. A matrix of weights has a row
// for each token that writes and a column for each that reads: w[j][i] says how
// much token j counts for token i. It holds nothing of use where j > i.
//
// Row t of the matrix a holds token t's decay for each key dimension, so the decay
// from token j to a later token i is the cumulative product a[j+1]⊙…⊙a[i]: never
// above 1, and exactly 0 across a reset.

// Quad is the multiple of rows that [Set.Scores] and [Set.DecayedScores]
// take. A row's results do not depend on later rows, so the padding may hold anything.
const Quad = abi.Quad

// Scores sets w[j][i] to the dot product of x[i] with k[j].
func (set Set) Scores(w, x, k Mat) { set.scores(w, x, k) }

func scoresGo(w, x, k Mat) {
	for i := range x.Rows {
		for j := range i + 1 {
			*w.at(j, i) = dotGo(x.Row(i), k.Row(j))
		}
	}
}

// DecayedScores sets w[j][i] to the dot product of x[i] with a key decayed from j to i. w is for the
// keys of the first write, and the scores of each further write lie below it. It leaves in dst what
// [Set.CumulativeProduct] would make of x.
func (set Set) DecayedScores(w, dst, x, a Mat, keys []Mat) {
	scoresOf := func(write int) Mat { return w.RowRange(write*w.Rows, w.Rows) }
	// Two writes share the work of decaying x.
	n := 0
	for ; n+1 < len(keys); n += 2 {
		set.decayedScores2(dst, x, a, scoresOf(n), keys[n], scoresOf(n+1), keys[n+1])
	}
	if n < len(keys) {
		set.decayedScores1(dst, x, a, scoresOf(n), keys[n])
	}
}

func decayedScores1Go(dst, x, a, w, k Mat) {
	for i := range x.Rows {
		query := x.RowRange(i, 1)
		for j := i; j >= 0; j-- {
			*w.at(j, i) = dotGo(query.Row(0), k.Row(j))
			productGo(dst.RowRange(i, 1), query, a.RowRange(j, 1))
			query = dst.RowRange(i, 1)
		}
	}
}

func decayedScores2Go(dst, x, a, w, k, w2, k2 Mat) {
	decayedScores1Go(dst, x, a, w, k)
	decayedScores1Go(dst, x, a, w2, k2)
}
