package simd

// A Step is one token's work on a state, which goes over it once:
//
//	Dst = diag(Decay)·Src + Keysᵀ·Values        Output = Query·Dst
type Step struct {
	Dst, Src      Mat // may be the same
	Decay         Mat // the parts that [Set.ExpParts] gives, with a column for each row or one for all
	Keys, Values  Mat // one row each, or two
	Query, Output Mat // single rows
}

// A Read is the product Result = Query·State, whose Query and Result are single rows.
type Read struct{ Result, Query, State Mat }

// Step does a step. If r is not nil, it also does that read of another state of the same shape,
// in the same loop, so that the step's arithmetic hides the wait for the other state. The read
// gives the bits of [Multiplier.Mul].
func (set Set) Step(s *Step, r *Read) {
	raceRead(s.Src)
	raceWrite(s.Dst)
	clear(s.Output.Row(0))
	if r != nil {
		raceRead(r.State)
		clear(r.Result.Row(0))
	}

	// Each band of rows prefetches the next, which after the last is the next head's. The plain
	// Go product sums four rows at a time, so a band must not end among them.
	const bandFloats = 16 << 10
	band := max(bandFloats/s.Dst.Cols, 8) &^ 3
	for i := 0; i < s.Dst.Rows; i += band {
		n := min(band, s.Dst.Rows-i)
		dst, src := s.Dst.RowRange(i, n), s.Src.RowRange(i, n)
		q, k := s.Query.Columns(i, n), s.Keys.Columns(i, n)
		o, v := s.Output, s.Values
		decay := perRow(s.Decay).fromRow(i)
		ahead := floatSize * n * src.Stride
		var x, next Mat
		if r != nil {
			x, next = r.Query.Columns(i, n), r.State.RowRange(i, n)
		}
		switch {
		case r == nil && k.Rows == 1:
			set.step1(o, dst, src, decay, q, k, v, ahead)
		case r == nil:
			set.step2(o, dst, src, decay, q, k, v, ahead)
		case k.Rows == 1:
			set.step1AndRead(o, dst, src, decay, q, k, v, ahead, r.Result, x, next)
		default:
			set.step2AndRead(o, dst, src, decay, q, k, v, ahead, r.Result, x, next)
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

func step1AndReadGo(o, dst, src Mat, decay factor, q, k, v Mat, ahead int, r, x, next Mat) {
	step2AndReadGo(o, dst, src, decay, q, k, v, ahead, r, x, next)
}

func step2AndReadGo(o, dst, src Mat, decay factor, q, k, v Mat, ahead int, r, x, next Mat) {
	step2Go(o, dst, src, decay, q, k, v, ahead)
	for j := 0; j < r.Cols; j += goStrip {
		cols := min(goStrip, r.Cols-j)
		result := r.Columns(j, cols).Row(0)
		var sums tileSums
		copy(sums[0][:], result)
		accumulateGo(&sums, factor{p: x.p, across: 1}, next.Columns(j, cols))
		copy(result, sums[0][:])
	}
}
