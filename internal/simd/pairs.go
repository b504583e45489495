package simd

// The kernels here relate the tokens of one tile. Row t of the matrix a holds
// token t's decay for each key dimension, so the decay from token j to a later
// token i is the running product a[j+1]⊙…⊙a[i]: never above 1, and exactly 0
// across a reset.

// Quad is the multiple of rows that [Scores] and [Mix] take. A row's results do
// not depend on later rows, so the padding may hold anything.
const Quad = 4

// Scores sets w[j][i] to the dot product of x[i] with k[j] decayed from j to i,
// or to 0 if j > i. It leaves x as [Fade] would.
func Scores(w, x, k, a Mat) { scores(w, x, k, a) }

func scoresGo(w, x, k, a Mat) {
	for i := range x.Rows {
		for j := i + 1; j < x.Rows; j++ {
			*w.at(j, i) = 0
		}
		for j := i; j >= 0; j-- {
			var sum float32
			query, key, decay := x.Row(i), k.Row(j)[:x.Cols], a.Row(j)[:x.Cols]
			for c, q := range query {
				sum += q * key[c]
				query[c] = q * decay[c]
			}
			*w.at(j, i) = sum
		}
	}
}

// Mix adds to dst[i] the sum, over j < i, of w[j][i] times k[j] decayed from j to i.
func Mix(dst, w, k, a Mat) { mix(dst, w, k, a) }

func mixGo(dst, w, k, a Mat) {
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

// Fade multiplies x[i] by a[0]⊙…⊙a[i].
func Fade(x, a Mat) { fade(x, a) }

func fadeGo(x, a Mat) {
	for c := range x.Cols {
		running := float32(1)
		for i := range x.Rows {
			running *= *a.at(i, c)
			*x.at(i, c) *= running
		}
	}
}

// Unwind replaces each row of x with the row carry, and then subtracts that old
// row from carry. Where a is 0, carry is first multiplied by 0.
func Unwind(x, a, carry Mat) { unwind(x, a, carry) }

func unwindGo(x, a, carry Mat) {
	for i := range x.Rows {
		row, decay, carry := x.Row(i), a.Row(i), carry.Row(0)
		for c, term := range row {
			if decay[c] == 0 {
				carry[c] *= 0
			}
			row[c], carry[c] = carry[c], carry[c]-term
		}
	}
}
