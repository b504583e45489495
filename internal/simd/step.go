package simd

// Step sets dst = diag(decay)·src + kᵀ·v and then o = q·dst, in one pass over the
// state. q, k, v and o are single rows, and dst may be src. The decay is in the
// two parts that [ExpParts] gives, with a column for each row of dst or one for all.
func Step(o, dst, src, decay, q, k, v Mat) {
	raceRead(src)
	raceWrite(dst)
	clear(o.Row(0))
	step(o, dst, src, perRow(decay), q, k, v)
}

func stepGo(o, dst, src Mat, decay factor, q, k, v Mat) {
	for i := range dst.Rows {
		high, low, q, k := *decay.at(i, 0), *decay.at(i, 1), *q.at(0, i), *k.at(0, i)
		out, state, old, v := o.Row(0), dst.Row(i), src.Row(i), v.Row(0)
		for j := range state {
			// The small terms meet first, so a decay too close to 1 for a float32 still counts.
			state[j] = high*old[j] + (low*old[j] + k*v[j])
			out[j] += q * state[j]
		}
	}
}
