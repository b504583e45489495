package judge

// The hypotheses in this file are slips in how a kernel loads, carries or stores its state.

import (
	"fmt"
	"slices"

	"github.com/linattn/linattn/cmd/linattn/internal/dump"
	"github.com/linattn/linattn/internal/operand"
	"github.com/linattn/linattn/internal/rule"
)

// ignoredState leaves out the gradient at the initial state, which such a kernel need not write.
func (e *evidence) ignoredState() []hypothesis {
	if !e.p.Has(rule.State) {
		return nil
	}
	return []hypothesis{{
		cause:  "the kernel ignores the initial state, and starts from zeros",
		claims: eachPassBut(rule.State),
		variation: variation{edit: func(p *piece) {
			if p.isFirst() {
				p.in.State = nil
			}
		}},
	}}
}

// transposedState proposes that one square result is transposed. If the file has no initial state to
// disagree with it, -v-first is the better advice.
func (e *evidence) transposedState() []hypothesis {
	if !e.p.Has(rule.State) {
		return nil
	}
	if shape := e.p.Shape(rule.State); shape[2] != shape[3] {
		return nil
	}
	var all []hypothesis
	for _, role := range []dump.Role{dump.Operand(rule.FinalState), dump.Gradient(rule.State)} {
		all = append(all, hypothesis{
			cause:  "it is transposed, unlike the initial state",
			claims: only(role),
			variation: variation{amend: func(p *piece) {
				if state := p.want[role]; state != nil {
					p.want[role] = state.Permute(0, 1, 3, 2).Contiguous()
				}
			}},
		})
	}
	return all
}

// shortestPeriod is the least chunk size of real kernels. Most other faults show within fewer tokens,
// and a replay in pieces that short would be slow.
const shortestPeriod = 16

// zeroedState proposes that the kernel loses its state where the error begins, as one does that
// works on shards of the tokens and hands no state from one to the next.
func (e *evidence) zeroedState() []hypothesis {
	if !dump.HoldsStates(e.p.Rule) || e.hasCause() {
		return nil
	}
	var all []hypothesis
	for _, at := range e.breaks() {
		once := func(s operand.Sequence, token int) bool { return s.Start+token == at.alongT }
		cause := fmt.Sprintf("the state is zeroed before token %d, as between two shards", at.alongT)
		all = append(all, zeroedAt(cause, once))

		period := at.inSequence
		if shortestPeriod <= period && period < e.p.T-period {
			periodic := func(_ operand.Sequence, token int) bool { return token%period == 0 }
			cause := fmt.Sprintf("the state is zeroed every %d tokens, as if it was never carried on", period)
			all = append(all, zeroedAt(cause, periodic))
		}
	}
	return all
}

// A stateBreak is a token inside a sequence, before which the state may have been lost.
type stateBreak struct{ inSequence, alongT int }

// breaks returns the first wrong token of a result that depends on earlier tokens, and the token
// after the last wrong one of a result that depends on later ones. A lost state spoils more than one
// token, unless the sequence ends there.
func (e *evidence) breaks() []stateBreak {
	var breaks []stateBreak
	for _, v := range e.first.wrong() {
		if !slices.Contains([]rule.ID{rule.O, rule.Q, rule.K, rule.V}, v.ID) {
			continue
		}
		stretches := e.stretches(v)
		n := slices.IndexFunc(stretches, func(s stretch) bool { return !s.isRight() })
		if n < 0 {
			continue
		}
		s := stretches[n]
		token := s.firstWrong()
		spreads := token == s.length-1 || s.wrongAt(token+1)
		if !showsCarriedState(v) {
			token = s.lastWrong() + 1
			spreads = token == 1 || s.wrongAt(token-2)
		}
		found := stateBreak{inSequence: token, alongT: e.p.Sequence(n).Start + token}
		if spreads && 0 < token && token < s.length && !slices.Contains(breaks, found) {
			breaks = append(breaks, found)
		}
	}
	return breaks
}

// zeroedAt returns the hypothesis that the state is zeroed before some tokens of each sequence. It
// starts a piece at each of them, and gives that piece no state.
func zeroedAt(cause string, isZeroed func(s operand.Sequence, token int) bool) hypothesis {
	recut := func(s operand.Sequence, starts []int) []int {
		for token := 1; token < s.Len; token++ {
			if isZeroed(s, token) {
				starts = append(starts, token)
			}
		}
		slices.Sort(starts)
		return slices.Compact(starts)
	}
	edit := func(p *piece) {
		if !p.isFirst() && isZeroed(p.problem.Sequence(p.sequence), p.tokens.lo) {
			p.in.State = nil
		}
	}
	return hypothesis{cause: cause, claims: eachPassBut(), variation: variation{recut: recut, edit: edit}}
}

// skippedTail proposes that the final state was stored before the last partial chunk. Of chunk sizes
// that put that chunk in the same place, it names the largest.
func (e *evidence) skippedTail() []hypothesis {
	var all []hypothesis
	var previous []int
	for _, chunk := range slices.Backward(e.chunks()) {
		tails := make([]int, e.p.N) // where the partial chunk of each sequence starts
		someTailFollowsAChunk := false
		for n := range tails {
			length := e.p.Sequence(n).Len
			tails[n] = length - length%chunk
			if 0 < tails[n] && tails[n] < length {
				someTailFollowsAChunk = true
			}
		}
		if !someTailFollowsAChunk || slices.Equal(tails, previous) {
			continue
		}
		previous = tails
		all = append(all, hypothesis{
			cause:     fmt.Sprintf("the state was not updated by the last partial chunk of %d", chunk),
			claims:    only(dump.Operand(rule.FinalState)),
			variation: variation{edit: func(p *piece) { dropTokensFrom(p, tails[p.sequence]) }},
		})
	}
	return all
}

// dropTokensFrom takes the tokens from end onwards out of a piece's inputs.
func dropTokensFrom(p *piece, end int) {
	end = min(max(end, p.tokens.lo), p.tokens.hi)
	kept := p.withTokens(span{p.tokens.lo, end})
	kept.loadInputs(p.in.State)
	p.in = kept.in
}
