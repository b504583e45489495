package judge

import (
	"fmt"
	"iter"
	"math"
	"slices"

	"github.com/linattn/linattn/internal/check/measure"
	"github.com/linattn/linattn/internal/check/verify"
	"github.com/linattn/linattn/internal/operand"
)

const (
	// expRange is the logarithm of the largest float32.
	expRange = 88.72
	// nearRange is where a product with the exponential may start to overflow.
	nearRange = expRange - 4
)

// A slope is one state's gates within one chunk.
type slope struct {
	sequence, head int
	lo, hi         int       // the chunk's tokens, within the sequence
	sums           []float64 // for each key, or one for all
	near, past     int       // the first tokens where a sum passes nearRange and expRange, or hi
}

// slopes yields every chunk of every state, in the order of time. It reuses their memory.
func (e *evidence) slopes(chunk int) iter.Seq[*slope] {
	return func(yield func(*slope) bool) {
		s := slope{sums: make([]float64, e.p.GateWidth)}
		for s.sequence = range e.p.N {
			whole := e.p.Sequence(s.sequence)
			for s.lo = 0; s.lo < whole.Len; s.lo = s.hi {
				s.hi = s.lo + min(chunk, whole.Len-s.lo)
				p := piece{Sequence: operand.Sequence{Batch: whole.Batch, Start: whole.Start + s.lo, Len: s.hi - s.lo}, problem: e.p, heads: span{0, e.p.H}}
				g, gamma := p.load("g"), p.load("g_gamma")
				for s.head = range e.p.H {
					if s.sum(g, gamma); !yield(&s) {
						return
					}
				}
			}
		}
	}
}

func (s *slope) sum(g, gamma *wide) {
	clear(s.sums)
	s.near, s.past = s.hi, s.hi
	for token := s.lo; token < s.hi; token++ {
		for c := 0; gamma != nil && c < len(s.sums); c++ {
			s.sums[c] += gamma.Data()[s.head]
		}
		if g != nil {
			for c, gate := range row(g, token-s.lo, s.head) {
				s.sums[c] += gate
			}
		}
		lowest := slices.Min(s.sums)
		if lowest < -nearRange {
			s.near = min(s.near, token)
		}
		if lowest < -expRange {
			s.past = min(s.past, token)
		}
	}
}

// steepest returns the largest size that a sum of gates can have within a chunk.
func (e *evidence) steepest() (size float64) {
	for s := range e.slopes(slices.Max(e.chunks())) {
		size = max(size, -slices.Min(s.sums))
	}
	return size
}

// overflow fits if, at one chunk size, every result's NaNs and Infs lie just where
// the gates pass the range of exp.
func (e *evidence) overflow(v *Verdict) string {
	if v.GotNonFinite == 0 {
		return ""
	}
	if e.overflowCause == nil {
		e.overflowCause = new(e.findOverflow())
	}
	return *e.overflowCause
}

func (e *evidence) findOverflow() string {
	broken := slices.DeleteFunc(e.first.wrong(), func(v *Verdict) bool { return v.GotNonFinite == 0 })
	// A right output shows that no whole chunk broke the state.
	if o := e.first.verdict(verify.O); o != nil && o.Right() && len(broken) == 1 && broken[0].name == verify.FinalState && e.paddedTail(broken[0]) != "" {
		return ""
	}
	for _, chunk := range e.chunks() {
		var steep []slope
		var heads []int
		var lowest float64
		for s := range e.slopes(chunk) {
			if s.near < s.hi {
				steep, heads, lowest = append(steep, *s), append(heads, s.head), min(lowest, slices.Min(s.sums))
				steep[len(steep)-1].sums = slices.Clone(s.sums)
			}
		}
		if slices.ContainsFunc(broken, func(v *Verdict) bool { return !e.overflowFits(v, steep) }) {
			continue
		}
		slices.Sort(heads)
		if heads = slices.Compact(heads); math.IsInf(lowest, -1) {
			return fmt.Sprintf("gates of -Inf in %s: the difference of two running sums of them is NaN", list("head", heads))
		}
		return fmt.Sprintf("overflow in %s: the gates sum to %.4g within a chunk of %d, and float32 ends at exp(%v)", list("head", heads), lowest, chunk, expRange)
	}
	return ""
}

// overflowFits reports whether the steep chunks account for a result's NaNs and Infs,
// and each that is past the range has left some.
func (e *evidence) overflowFits(v *Verdict, steep []slope) bool {
	type place struct{ sequence, head int }
	covered := map[place][]slope{}
	for _, s := range steep {
		if v.name == verify.DGamma {
			s.sequence = 0
		}
		// A result has one head for each group of states, or several for each state.
		first := s.head * v.table.Heads / e.p.H
		for h := first; h < max((s.head+1)*v.table.Heads/e.p.H, first+1); h++ {
			covered[place{s.sequence, h}] = append(covered[place{s.sequence, h}], s)
		}
	}
	for n, span := range e.columns(v) {
		for h := range v.table.Heads {
			broken := make([]bool, span.hi-span.lo)
			for i := range broken {
				broken[i] = !measure.Finite(v.table.Row(h, span.lo+i).Error)
			}
			if !e.slopesFit(v.name, broken, covered[place{n, h}]) {
				return false
			}
		}
	}
	return true
}

// slopesFit is overflowFits for one head of one sequence, given which rows are not finite.
func (e *evidence) slopesFit(name string, broken []bool, steep []slope) bool {
	first := slices.Index(broken, true)
	if first < 0 {
		// The initial state's gradient can be clear of chunks that are not the first.
		return name == verify.DState || !slices.ContainsFunc(steep, func(s slope) bool { return s.past < s.hi })
	}
	switch {
	case name == verify.FinalState:
		// Each key that overflows breaks its own row.
		for _, s := range steep {
			for c, isBroken := range broken {
				if s.sums[c%len(s.sums)] < -expRange && !isBroken {
					return false
				}
			}
		}
	case name == verify.O:
		// A mask that multiplies spreads a NaN to the chunk's start, and one that selects does not.
		if !slices.ContainsFunc(steep, func(s slope) bool { return first == s.lo || s.near <= first && first <= min(s.past, s.hi-1) }) {
			return false
		}
		fallthrough
	case name != verify.DGamma && name != verify.DState:
		if slices.ContainsFunc(steep, func(s slope) bool { return s.past < s.hi && !slices.Contains(broken[s.lo:s.hi], true) }) {
			return false
		}
	}
	return len(steep) > 0
}
