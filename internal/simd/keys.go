package simd

// OwnKeys is what finishes a transposed read x of the state before a tile, with the keys of the
// tile's own writes. Weights and Keys have a row for each write of a token, and then those of the
// next token. There may be no writes.
type OwnKeys struct {
	Weights, Keys Mat
	Writes        int
}

// SumKeys sets x[i] to what token i reads of earlier tokens, and c[i] to all that it reads:
//
//	x[i] = s[i]·x[i] + Σ Weights[j][i]·Keys[j] over the writes j of earlier tokens
//	c[i] = x[i] + the same sum over the token's own writes
//
// s is a column.
func (set Set) SumKeys(c, x, s Mat, own *OwnKeys) {
	set.sumKeys(c, x, own.Weights, own.Keys, own.Writes, s)
}

// SumDecayedKeys is [Set.SumKeys] with ones for s, and with each key decayed from its token to
// token i. Row t of a has token t's decays.
func (set Set) SumDecayedKeys(c, x, a Mat, own *OwnKeys) {
	set.sumDecayedKeys(c, x, own.Weights, own.Keys, own.Writes, a)
}

func sumKeysGo(c, x, w, v Mat, writes int, s Mat) {
	hornerGo(c, x, s, &OwnKeys{Weights: w, Keys: v, Writes: writes}, func(Mat, int) {})
}

func sumDecayedKeysGo(c, x, w, v Mat, writes int, a Mat) {
	decay := func(sum Mat, token int) { productGo(sum, sum, a.RowRange(token, 1)) }
	hornerGo(c, x, Ones(c.Rows), &OwnKeys{Weights: w, Keys: v, Writes: writes}, decay)
}

// hornerGo adds a token's keys to each sum, takes the sum to the next token with decay, and so on.
func hornerGo(c, x, s Mat, own *OwnKeys, decay func(sum Mat, token int)) {
	for i := range c.Rows {
		sum := c.RowRange(i, 1)
		addKeys := func(token int) {
			for j := token * own.Writes; j < (token+1)*own.Writes; j++ {
				addScaledGo(sum, sum, own.Weights.RowRange(j, 1).Columns(i, 1), own.Keys.RowRange(j, 1))
			}
		}
		clear(c.Row(i))
		for token := range i {
			addKeys(token)
			decay(sum, token+1)
		}
		addScaledGo(sum, sum, s.RowRange(i, 1), x.RowRange(i, 1))
		copy(x.Row(i), c.Row(i))
		addKeys(i)
	}
}
