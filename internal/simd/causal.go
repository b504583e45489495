package simd

// OwnWrites is what finishes a read x of the state before a tile, with the writes of the tile's own tokens:
//
//	c[i] = Scale·(Factors[i]·x[i] + Σ Weights[j][i]·Values[j] over j ≤ i)
//
// Factors is a column. Values has as many rows as c for each write, one write below the other, and
// there may be none. Weights is the first write's, and the kernels find those of each further write
// Weights.Rows further down.
type OwnWrites struct {
	Factors, Weights, Values Mat
	Scale                    float32
}

// Causal sets c to x, finished with the writes. c may be x.
func (set Set) Causal(c, x Mat, own *OwnWrites) {
	onlyScalesRows := own.Values.Rows == 0 && own.Scale == 1
	if onlyScalesRows && c.Rows <= fewRows {
		set.ScaleRows(c, own.Factors, x) // So few rows would not pay for the kernel's tiles.
		return
	}
	set.causal(c, x, own.Factors, own.Weights, own.Values, own.Scale)
}

// Substitute adds Σ w[j][i]·c[j] over j ≤ i to c[i+1], for one i after another:
// forward substitution in a triangular system with a unit diagonal.
func (set Set) Substitute(c, w Mat) {
	if c.Rows < 2 {
		return
	}
	// This is Causal on all rows but the first, with c itself for the values.
	rest := c.RowRange(1, c.Rows-1)
	set.substitute(rest, w, c.Top(rest.Rows))
}

func substituteGo(c, w, v Mat) { causalGo(c, c, Ones(c.Rows), w, v, 1) }

func causalGo(c, x, s, w, v Mat, scale float32) {
	for col := 0; col < c.Cols; col += goStrip {
		cols := min(goStrip, c.Cols-col)
		for i := range c.Rows {
			var sums [goStrip]float32
			for write := range v.Rows / c.Rows {
				for j := range i + 1 {
					weight := *w.at(write*w.Rows+j, i)
					for n, value := range v.Row(write*c.Rows + j)[col : col+cols] {
						sums[n] += weight * value
					}
				}
			}
			out, factor := c.Row(i)[col:col+cols], *s.at(i, 0)
			for n, value := range x.Row(i)[col : col+cols] {
				out[n] = scale * (factor*value + sums[n])
			}
		}
	}
}
