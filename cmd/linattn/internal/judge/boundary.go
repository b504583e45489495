package judge

// The causes in this file are read from where a result is wrong. A fault in a kernel's
// structure recurs, so each must show everywhere that it would, and nowhere else.

import (
	"fmt"
	"math"
	"slices"

	"github.com/linattn/linattn/internal/check/measure"
	"github.com/linattn/linattn/internal/check/verify"
	"github.com/linattn/linattn/internal/rule"
)

// tokenStretches returns the sequences that have tokens, if the result has too.
func (e *evidence) tokenStretches(v *Verdict) []stretch {
	if v.Map.Axis != "token" {
		return nil
	}
	return slices.DeleteFunc(e.stretches(v), func(s stretch) bool { return s.length == 0 })
}

func every[T any](items []T, test func(T) bool) bool {
	return !slices.ContainsFunc(items, func(item T) bool { return !test(item) })
}

func (s stretch) right() bool { return len(s.wrong) == 0 }

func (s stretch) wrongAt(column int) bool {
	_, found := slices.BinarySearch(s.wrong, column)
	return found
}

// runsBackwards reports whether an error in a result spreads to earlier tokens.
func runsBackwards(v *Verdict) bool {
	return v.name != verify.O && v.name != verify.DQ && v.name != verify.DA
}

// neverWritten fits if every wrong row is 0, which makes its error its norm exactly.
func neverWritten(v *Verdict) string {
	if v.table.Squares == 0 {
		return "every element is 0, as if the result was never written"
	}
	for h, head := range v.Map.Excess {
		for column, excess := range head {
			if row := v.table.Row(h, column); excess > 1 && (row.Error != row.Norm || !measure.Finite(excess)) {
				return ""
			}
		}
	}
	return "the wrong part is all 0, as if it was never written"
}

// partialChunk fits if every whole chunk is right, and every partial one wrong from its start.
func (e *evidence) partialChunk(v *Verdict) string {
	stretches := e.tokenStretches(v)
	for _, chunk := range slices.Backward(e.chunks()) {
		fits := func(s stretch) bool {
			if s.right() {
				return s.length%chunk == 0
			}
			return s.wrong[0] == s.length/chunk*chunk && 2*len(s.wrong) > s.length%chunk
		}
		// Some whole chunk must be right, or any error would fit.
		if every(stretches, fits) && slices.ContainsFunc(stretches, func(s stretch) bool { return !s.right() && s.length > chunk }) {
			return fmt.Sprintf("the error lies in the last partial chunk of %d, and whole chunks are right", chunk)
		}
	}
	return ""
}

// paddedTail fits a final state that took Gamma for the padding of its last chunk too.
// Each row is then short by that decay, or is NaN where the decay's inverse is too large.
func (e *evidence) paddedTail(v *Verdict) string {
	if v.name != verify.FinalState || e.p.Input(rule.Gamma) == nil || v.table.Squares == 0 {
		return ""
	}
	gammas := e.p.Input(rule.Gamma).Wide().Data()
	fits := func(chunk int) bool {
		for n, span := range e.columns(v) {
			for h, gamma := range gammas {
				padding := gamma * float64((chunk-e.p.Sequence(n).Len%chunk)%chunk)
				for column := span.lo; column < span.hi; column++ {
					row := v.table.Row(h, column)
					shortfall := math.Abs(math.Sqrt(row.Error)+math.Expm1(padding)*math.Sqrt(row.Norm)) <= v.RowTolerance()*math.Sqrt(row.Norm)
					overflow := !measure.Finite(row.Error) && padding < -nearRange || v.Map.Excess[h][column] <= 1 && padding > -expRange
					if v.GotNonFinite == 0 && !shortfall || v.GotNonFinite > 0 && !overflow {
						return false
					}
				}
			}
		}
		return true
	}
	i := slices.IndexFunc(e.chunks(), fits)
	switch {
	case i < 0:
		return ""
	case v.GotNonFinite > 0:
		return fmt.Sprintf("overflow in the last partial chunk of %d: the gates of its padding sum past float32's exp(%v)", e.chunks()[i], expRange)
	}
	return fmt.Sprintf("the state decays through the padding of the last partial chunk of %d", e.chunks()[i])
}

// sequenceBoundary fits if the sequence that comes first is right, and every other is
// wrong from where it meets its neighbour.
func (e *evidence) sequenceBoundary(v *Verdict) string {
	stretches, which, edge := e.tokenStretches(v), "first", func(stretch) int { return 0 }
	if runsBackwards(v) {
		slices.Reverse(stretches)
		which, edge = "last", func(s stretch) int { return s.length - 1 }
	}
	if len(stretches) < 2 || !stretches[0].right() || !every(stretches[1:], func(s stretch) bool { return s.length > 1 && s.wrongAt(edge(s)) }) {
		return ""
	}
	return fmt.Sprintf("the error starts at each sequence boundary: all but the %s sequence are wrong at their %[1]s token, as if a state crossed over", which)
}

// chunkBoundary fits if the chunk that needs no state from another is right, and the
// token that takes over the state is wrong at every boundary.
func (e *evidence) chunkBoundary(v *Verdict) string {
	stretches := e.tokenStretches(v)
	if every(stretches, func(s stretch) bool { return len(s.wrong) < 2 }) {
		return "" // one token can lie at a boundary by chance
	}
	for _, chunk := range slices.Backward(e.chunks()) {
		forwards := func(s stretch) bool { return s.wrongAtEach(chunk, 0) && (s.right() || s.wrong[0] == chunk) }
		backwards := func(s stretch) bool {
			return s.wrongAtEach(chunk, -1) && (s.right() || s.wrong[len(s.wrong)-1]+1 == (s.length-1)/chunk*chunk)
		}
		if every(stretches, forwards) || runsBackwards(v) && every(stretches, backwards) {
			return fmt.Sprintf("the error starts at each chunk boundary (a multiple of %d), as if the state was carried wrongly", chunk)
		}
	}
	return ""
}

// wrongAtEach reports whether the token at an offset from every boundary is wrong.
func (s stretch) wrongAtEach(chunk, offset int) bool {
	for i := range (s.length - 1) / chunk {
		if !s.wrongAt((i+1)*chunk + offset) {
			return false
		}
	}
	return true
}
