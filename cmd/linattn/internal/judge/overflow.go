package judge

import (
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/linattn/linattn/cmd/linattn/internal/dump"
	"github.com/linattn/linattn/internal/check/measure"
	"github.com/linattn/linattn/internal/rule"
)

const (
	// expRange is the logarithm of the largest float32.
	expRange = 88.72

	// nearRange is where a product with the exponential may start to overflow.
	nearRange = expRange - 4
)

// overflow fits if, at one chunk size, every result's NaNs and Infs lie just where the sum of the
// gates passes the range of exp.
func (e *evidence) overflow(v *Verdict) string {
	if v.GotNonFinite == 0 {
		return ""
	}
	return e.overflowCause()
}

func (e *evidence) findOverflow() string {
	broken := filter(e.first.verdicts, func(v *Verdict) bool { return v.GotNonFinite > 0 })
	// A right output shows that no whole chunk broke the state, so its padding may have.
	if e.rightResult(dump.Operand(rule.O)) && len(broken) == 1 && e.paddedTail(broken[0]) != "" {
		return ""
	}
	for _, chunk := range e.chunks() {
		steep := e.steepChunks(chunk)
		if every(broken, func(v *Verdict) bool { return e.overflowFits(v, steep) }) {
			return describeOverflow(steep, chunk)
		}
	}
	return ""
}

func describeOverflow(steep []steepChunk, chunk int) string {
	var heads []int
	var lowest float64
	for _, s := range steep {
		heads = append(heads, s.head)
		lowest = min(lowest, slices.Min(s.sums))
	}
	if math.IsInf(lowest, -1) {
		return fmt.Sprintf("gates of -Inf in %s: the difference of two running sums of them is NaN",
			list("head", heads))
	}
	return fmt.Sprintf("overflow in %s: the gates sum to %.4g within a chunk of %d, and float32 ends at exp(%v)",
		list("head", heads), lowest, chunk, expRange)
}

// A steepChunk is one chunk of one head, whose gates sum to near the range of exp or past it.
type steepChunk struct {
	sequence, head int
	tokens         span      // counted from the start of the sequence
	sums           []float64 // of each of a token's gates, over the whole chunk

	// These are the first tokens at which a sum passes nearRange and expRange, or else tokens.hi.
	near, past int
}

// mustOverflow reports whether a sum is past the range, and not just near it.
func (s steepChunk) mustOverflow() bool { return s.past < s.tokens.hi }

// steepChunks returns every steep chunk, at one chunk size.
func (e *evidence) steepChunks(chunk int) []steepChunk {
	var steep []steepChunk
	for n := range e.p.N {
		length := e.p.Sequence(n).Len
		for _, tokens := range spansFrom(multiples(chunk, length), length) {
			p := &piece{problem: e.p, sequence: n, tokens: tokens, heads: span{0, e.p.H}}
			p.in.G = p.load(dump.Operand(rule.G))
			p.in.Gamma = p.load(dump.Operand(rule.Gamma))
			for head := range e.p.H {
				if s := sumGates(p, head); s.near < tokens.hi {
					steep = append(steep, s)
				}
			}
		}
	}
	return steep
}

// sumGates adds up one head's gates over a piece.
func sumGates(p *piece, head int) steepChunk {
	s := steepChunk{
		sequence: p.sequence,
		head:     head,
		tokens:   p.tokens,
		sums:     make([]float64, p.problem.GateWidth),
		near:     p.tokens.hi,
		past:     p.tokens.hi,
	}
	for token := p.tokens.lo; token < p.tokens.hi; token++ {
		if p.in.Gamma != nil {
			floats.AddConst(p.in.Gamma.At(head), s.sums)
		}
		if p.in.G != nil {
			floats.Add(s.sums, row(p.in.G, token-p.tokens.lo, head))
		}
		lowest := slices.Min(s.sums)
		if lowest < -nearRange {
			s.near = min(s.near, token)
		}
		if lowest < -expRange {
			s.past = min(s.past, token)
		}
	}
	return s
}

// overflowFits reports whether the steep chunks account for a result's NaNs and Infs, and whether
// each that must overflow has left some.
func (e *evidence) overflowFits(v *Verdict, steep []steepChunk) bool {
	type place struct{ sequence, head int }
	reaching := map[place][]steepChunk{}
	for _, s := range steep {
		if v.ID == rule.Gamma {
			s.sequence = 0 // it sums over the sequences
		}
		// A result has one head for each group of states, or several for each state.
		first := s.head * v.table.Heads / e.p.H
		end := max((s.head+1)*v.table.Heads/e.p.H, first+1)
		for head := first; head < end; head++ {
			at := place{s.sequence, head}
			reaching[at] = append(reaching[at], s)
		}
	}
	for n, positions := range e.positions(v) {
		for head := range v.table.Heads {
			broken := make([]bool, positions.len())
			for i := range broken {
				broken[i] = !measure.Finite(v.table.Row(head, positions.lo+i).Error)
			}
			if !e.overflowFitsHead(v, broken, reaching[place{n, head}]) {
				return false
			}
		}
	}
	return true
}

// overflowFitsHead is overflowFits for one head of one sequence, given which rows are not finite.
func (e *evidence) overflowFitsHead(v *Verdict, broken []bool, steep []steepChunk) bool {
	firstBroken := slices.Index(broken, true)
	if firstBroken < 0 {
		// The gradient at the initial state can be clear of any chunk but the first.
		return v.ID == rule.State || !slices.ContainsFunc(steep, steepChunk.mustOverflow)
	}
	if len(steep) == 0 {
		return false
	}

	breaksItsTokens := func(s steepChunk) bool {
		return !s.mustOverflow() || slices.Contains(broken[s.tokens.lo:s.tokens.hi], true)
	}
	// A mask that multiplies spreads a NaN to the chunk's start, and one that selects does not.
	startsTheBreak := func(s steepChunk) bool {
		return firstBroken == s.tokens.lo || s.near <= firstBroken && firstBroken <= min(s.past, s.tokens.hi-1)
	}
	switch {
	case v.ID == rule.O:
		return slices.ContainsFunc(steep, startsTheBreak) && every(steep, breaksItsTokens)
	case v.HasTokens():
		return every(steep, breaksItsTokens)
	case v.ID == rule.FinalState && e.gatesRunAlongRows(v):
		return every(steep, func(s steepChunk) bool { return s.breaksItsRows(broken) })
	}
	return true
}

// gatesRunAlongRows reports whether each row of a state has one gate.
func (e *evidence) gatesRunAlongRows(state *Verdict) bool {
	return e.p.GateWidth == 1 || state.Axes[2] == e.p.Rule.Operands[rule.G].Axes[3]
}

// breaksItsRows reports whether each gate that overflows has broken its own row of a state.
func (s steepChunk) breaksItsRows(broken []bool) bool {
	for i, isBroken := range broken {
		if s.sums[i%len(s.sums)] < -expRange && !isBroken {
			return false
		}
	}
	return true
}
