package simd

// Step sets dst = diag(decay)·src + kᵀ·v and then o = q·dst, in one pass over the
// state. q and o are single rows, k and v have one row or two, and dst may be src.
// The decay is in the parts that [ExpParts] gives, with a column for each row of
// dst or one for all.
func (set Set) Step(o, dst, src, decay, q, k, v Mat) {
	raceRead(src)
	raceWrite(dst)
	clear(o.Row(0))
	// Each block prefetches the next, which after the last is the next head's.
	const blockFloats = 16 << 10
	block, factors := max(blockFloats/dst.Cols, 8), perRow(decay)
	for i := 0; i < dst.Rows; i += block {
		n, decay := min(block, dst.Rows-i), factor{factors.at(i, 0), factors.down, factors.across}
		if k.Rows == 1 {
			set.step1(o, dst.RowRange(i, n), src.RowRange(i, n), decay, q.Columns(i, n), k.Columns(i, n), v, 4*n*src.Stride)
		} else {
			set.step2(o, dst.RowRange(i, n), src.RowRange(i, n), decay, q.Columns(i, n), k.Columns(i, n), v, 4*n*src.Stride)
		}
	}
}

func step1Go(o, dst, src Mat, decay factor, q, k, v Mat, ahead int) {
	step2Go(o, dst, src, decay, q, k, v, ahead)
}

func step2Go(o, dst, src Mat, decay factor, q, k, v Mat, _ int) {
	out, first, last := o.Row(0), v.Row(0), v.Row(k.Rows-1)
	for i := range dst.Rows {
		high, low, q, k0, k1 := *decay.at(i, 0), *decay.at(i, 1), *q.at(0, i), *k.at(0, i), *k.at(k.Rows-1, i)
		state, old := dst.Row(i), src.Row(i)
		for j := range state {
			write := k0 * first[j]
			if k.Rows > 1 {
				write += k1 * last[j]
			}
			// The small terms meet first, so a decay too close to 1 for a float32 still counts.
			state[j] = high*old[j] + (low*old[j] + write)
			out[j] += q * state[j]
		}
	}
}
