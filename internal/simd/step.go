package simd

// Step sets dst = diag(decay)·src + kᵀ·v and then o = q·dst, in one pass over the
// state. q and o are single rows, k and v have one row or two, and dst may be src.
// The decay is in the parts that [ExpParts] gives, with a column for each row of
// dst or one for all.
func (set Set) Step(o, dst, src, decay, q, k, v Mat) {
	raceRead(src)
	raceWrite(dst)
	clear(o.Row(0))
	// Each block of rows prefetches the next, which after the last is the next head's.
	const blockFloats = 16 << 10
	blockRows := max(blockFloats/dst.Cols, 8)
	for i := 0; i < dst.Rows; i += blockRows {
		n := min(blockRows, dst.Rows-i)
		to, from := dst.RowRange(i, n), src.RowRange(i, n)
		decays := perRow(decay).fromRow(i)
		ahead := floatSize * n * src.Stride
		if k.Rows == 1 {
			set.step1(o, to, from, decays, q.Columns(i, n), k.Columns(i, n), v, ahead)
		} else {
			set.step2(o, to, from, decays, q.Columns(i, n), k.Columns(i, n), v, ahead)
		}
	}
}

func step1Go(o, dst, src Mat, decay factor, q, k, v Mat, ahead int) {
	step2Go(o, dst, src, decay, q, k, v, ahead)
}

// step2Go serves one write or two. With one, the last row of k and of v is also the first.
func step2Go(o, dst, src Mat, decay factor, q, k, v Mat, _ int) {
	out := o.Row(0)
	firstValue, lastValue := v.Row(0), v.Row(k.Rows-1)
	for i := range dst.Rows {
		high, low := *decay.at(i, 0), *decay.at(i, 1)
		firstKey, lastKey := *k.at(0, i), *k.at(k.Rows-1, i)
		query := *q.at(0, i)
		state, old := dst.Row(i), src.Row(i)
		for j := range state {
			write := firstKey * firstValue[j]
			if k.Rows > 1 {
				write += lastKey * lastValue[j]
			}
			// The small terms meet first, so a decay too close to 1 for a float32 still counts.
			state[j] = high*old[j] + (low*old[j] + write)
			out[j] += query * state[j]
		}
	}
}
