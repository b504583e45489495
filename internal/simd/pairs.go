package simd

import "github.com/linattn/linattn/internal/simd/abi"

// The kernels here relate the tokens of one tile. A matrix of weights has a row
// for each token that writes and a column for each that reads: w[j][i] says how
// much token j counts for token i. It holds nothing of use where j > i.
//
// Row t of the matrix a holds token t's decay for each key dimension, so the decay
// from token j to a later token i is the cumulative product a[j+1]⊙…⊙a[i]: never
// above 1, and exactly 0 across a reset.

// Quad is the multiple of rows that [Scores], [DecayedScores] and [AddDecayedKeys]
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

// DecayedScores sets w[j][i] to the dot product of x[i] with k[j] decayed from j
// to i. It leaves in dst what [Set.CumulativeProduct] would make of x.
func (set Set) DecayedScores(w, dst, x, k, a Mat) { set.decayedScores(w, dst, x, k, a) }

func decayedScoresGo(w, dst, x, k, a Mat) {
	for i := range x.Rows {
		query := x.RowRange(i, 1)
		for j := i; j >= 0; j-- {
			*w.at(j, i) = dotGo(query.Row(0), k.Row(j))
			productGo(dst.RowRange(i, 1), query, a.RowRange(j, 1))
			query = dst.RowRange(i, 1)
		}
	}
}

// Causal sets c[i] = s[i]·x[i] + Σ w[j][i]·b[j] over j ≤ i, where s is a column.
// c may be x.
func (set Set) Causal(c, s, x, w, b Mat) { set.causal(c, s, x, w, b) }

// Substitute adds Σ w[j][i]·c[j] over j ≤ i to c[i+1], for one i after another:
// forward substitution in a triangular system with a unit diagonal.
func (set Set) Substitute(c, w Mat) {
	if c.Rows < 2 {
		return
	}
	// This is Causal on all rows but the first, with c itself for b.
	rest := c.RowRange(1, c.Rows-1)
	set.substitute(rest, Ones(rest.Rows), rest, w, c)
}

func substituteGo(c, s, x, w, b Mat) { causalGo(c, s, x, w, b) }

func causalGo(c, s, x, w, b Mat) {
	for col := 0; col < c.Cols; col += goStrip {
		cols := min(goStrip, c.Cols-col)
		for i := range c.Rows {
			var sums [goStrip]float32
			for j := range i + 1 {
				weight := *w.at(j, i)
				for n, value := range b.Row(j)[col : col+cols] {
					sums[n] += weight * value
				}
			}
			out, scale := c.Row(i)[col:col+cols], *s.at(i, 0)
			for n, value := range x.Row(i)[col : col+cols] {
				out[n] = scale*value + sums[n]
			}
		}
	}
}

// AddDecayedKeys adds to dst[i] the sum, over j < i, of w[j][i] times k[j] decayed
// from j to i.
func (set Set) AddDecayedKeys(dst, w, k, a Mat) { set.addDecayedKeys(dst, w, k, a) }

// addDecayedKeysGo follows Horner's rule: it adds a key, decays the sums, and goes on to the next key.
func addDecayedKeysGo(dst, w, k, a Mat) {
	for i := 0; i < dst.Rows; i += Quad {
		for c := range dst.Cols {
			var sums [Quad]float32
			for j := range i + Quad - 1 {
				key, decay := *k.at(j, c), *a.at(j+1, c)
				for r := max(j+1-i, 0); r < Quad; r++ {
					sums[r] = (sums[r] + *w.at(j, i+r)*key) * decay
				}
			}
			for r, sum := range sums {
				*dst.at(i+r, c) += sum
			}
		}
	}
}
