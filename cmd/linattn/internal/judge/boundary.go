package judge

// The patterns in this file are read from where a result is wrong. A fault in a kernel's structure
// recurs, so each must show everywhere that it would, and nowhere else.

import (
	"fmt"
	"slices"

	"github.com/linattn/linattn/cmd/linattn/internal/dump"
	"github.com/linattn/linattn/internal/check/measure"
	"github.com/linattn/linattn/internal/check/rules"
	"github.com/linattn/linattn/internal/rule"
)

// tokenStretches returns the stretches that are not empty, if the result has tokens.
func (e *evidence) tokenStretches(v *Verdict) []stretch {
	if !v.HasTokens() {
		return nil
	}
	return filter(e.stretches(v), func(s stretch) bool { return s.length > 0 })
}

// ifOutputAgrees makes a pattern fit only if the output is right, or has that pattern too. Among many
// results that are wrong for another reason, one can have it by chance.
func ifOutputAgrees(fits pattern) pattern {
	return func(e *evidence, v *Verdict) string {
		if o := e.wrongResult(dump.Operand(rule.O)); o != nil && fits(e, o) == "" {
			return ""
		}
		return fits(e, v)
	}
}

// ifFinite makes a pattern fit only a result with no NaN or Inf. One of those spreads over its whole
// chunk, and so starts at a boundary wherever it arose.
func ifFinite(fits pattern) pattern {
	return func(e *evidence, v *Verdict) string {
		if v.GotNonFinite > 0 {
			return ""
		}
		return fits(e, v)
	}
}

// neverWritten fits if every wrong row of every result is 0. A fault in the arithmetic can leave
// zeros too, but it also spoils other results.
func (e *evidence) neverWritten(v *Verdict) string {
	if !e.onlyZerosAreWrong() {
		return ""
	}
	// What acts only on the old state, as a gate does, also has a gradient of 0 where that state is lost.
	// Steep gates hide all else of such a loss.
	actsOnOldState := v.ID == rule.G || e.p.Rule == rules.DPLR && (v.ID == rule.Own || v.ID == rule.Own+1)
	mayHaveLostState := actsOnOldState && every(e.stretches(v), stretch.hasAtMostOneWrong)
	switch {
	case mayHaveLostState:
		return ""
	case v.table.Squares == 0:
		return "every element is 0, as if the result was never written"
	}
	return "the wrong part is all 0, as if it was never written"
}

func (e *evidence) onlyZerosAreWrong() bool {
	return every(e.first.wrong(), (*Verdict).wrongRowsAreZero)
}

func (v *Verdict) wrongRowsAreZero() bool {
	for head, excesses := range v.Map.Excess {
		for position, excess := range excesses {
			row := v.table.Row(head, position)
			isZero := row.Error == row.Norm && measure.Finite(excess) // exactly, since 0 - x is exact
			if excess > 1 && !isZero {
				return false
			}
		}
	}
	return true
}

// chunksThatTestACarry is how many whole chunks must be right to show that the state is carried
// rightly. The first may start from zeros, so a fault in the state's decay shows only in the third.
const chunksThatTestACarry = 3

// partialChunk fits if every whole chunk is right, and every partial one is wrong from its start and
// in most of its tokens.
func (e *evidence) partialChunk(v *Verdict) string {
	// The carried state's share of dg can be faint in whole chunks, whose gates add up to more.
	if e.onlyGatesAreWrong() {
		return ""
	}
	stretches := e.tokenStretches(v)
	for _, chunk := range slices.Backward(e.chunks()) {
		fits := func(s stretch) bool {
			tail := s.length % chunk
			if s.isRight() {
				return tail == 0
			}
			return s.firstWrong() == s.length-tail && 2*len(s.wrong) > tail
		}
		// Without a whole chunk that is right, any error would fit.
		followsWholeChunk := func(s stretch) bool { return !s.isRight() && s.length > chunk }
		if !every(stretches, fits) || !slices.ContainsFunc(stretches, followsWholeChunk) {
			continue
		}
		carriesRightly := func(s stretch) bool { return s.length >= chunksThatTestACarry*chunk }
		if slices.ContainsFunc(e.first.wrong(), showsCarriedState) && !slices.ContainsFunc(stretches, carriesRightly) {
			return fmt.Sprintf("the error starts with the last partial chunk of %d: either that chunk is wrong, "+
				"or the state is carried wrongly into it. A sequence of more than %d tokens would tell which",
				chunk, chunksThatTestACarry*chunk)
		}
		return fmt.Sprintf("the error lies in the last partial chunk of %d, and whole chunks are right", chunk)
	}
	return ""
}

// showsCarriedState reports whether a result would show a state that is carried wrongly from earlier
// tokens to later ones. The output and the gradient at the queries are both reads of that state.
func showsCarriedState(v *Verdict) bool { return v.ID == rule.O || v.ID == rule.Q }

// showsCarriedGradient is the same for the gradient at the state, which is carried the other way.
// The gradients at the keys and at the values are both reads of it, so neither may be right.
func (e *evidence) showsCarriedGradient(v *Verdict) bool {
	eitherIsRight := e.rightResult(dump.Gradient(rule.K)) || e.rightResult(dump.Gradient(rule.V))
	return (v.ID == rule.K || v.ID == rule.V) && !eitherIsRight
}

// sequenceBoundary fits if the sequence that is computed first is right, and every other is wrong
// from where it meets its neighbour.
func (e *evidence) sequenceBoundary(v *Verdict) string {
	stretches := e.tokenStretches(v)
	var which string
	var wrongAtEdge func(stretch) bool
	switch {
	case showsCarriedState(v):
		which = "first"
		wrongAtEdge = func(s stretch) bool { return s.length > 1 && s.wrongAt(0) }
	case e.showsCarriedGradient(v):
		which = "last"
		wrongAtEdge = func(s stretch) bool { return s.length > 1 && s.wrongAt(s.length-1) }
		slices.Reverse(stretches)
	default:
		return ""
	}
	if len(stretches) < 2 || !stretches[0].isRight() || !every(stretches[1:], wrongAtEdge) {
		return ""
	}
	return fmt.Sprintf("the error starts at each sequence boundary: all but the %[1]s sequence are wrong "+
		"at their %[1]s token, as if a state or a key crossed over", which)
}

// chunkBoundary fits if the chunk that takes no state from another is right, and the token that takes
// one over is wrong at every boundary.
func (e *evidence) chunkBoundary(v *Verdict) string {
	stretches := e.tokenStretches(v)
	// One wrong token can lie at a boundary by chance.
	if !e.p.Rule.Has(rule.State) || every(stretches, stretch.hasAtMostOneWrong) {
		return ""
	}
	for _, chunk := range slices.Backward(e.chunks()) {
		forwards := func(s stretch) bool {
			boundaries := multiples(chunk, s.length)[1:]
			return every(boundaries, s.wrongAt) && (s.isRight() || s.firstWrong() == chunk)
		}
		backwards := func(s stretch) bool {
			starts := multiples(chunk, s.length)
			wrongJustBefore := func(boundary int) bool { return s.wrongAt(boundary - 1) }
			return every(starts[1:], wrongJustBefore) && (s.isRight() || s.lastWrong()+1 == slices.Max(starts))
		}
		fitsForwards := showsCarriedState(v) && every(stretches, forwards)
		fitsBackwards := e.showsCarriedGradient(v) && every(stretches, backwards)
		if fitsForwards || fitsBackwards {
			return fmt.Sprintf("the error starts at each chunk boundary (a multiple of %d), "+
				"as if the state was carried wrongly", chunk)
		}
	}
	return ""
}
