package judge

import (
	"iter"

	"github.com/linattn/linattn/cmd/linattn/internal/dump"
	"github.com/linattn/linattn/internal/check/oracle"
	"github.com/linattn/linattn/internal/operand"
	"github.com/linattn/linattn/internal/rule"
	"github.com/linattn/linattn/tensor"
)

// A span is the indices from lo up to hi.
type span struct{ lo, hi int }

func (s span) len() int { return s.hi - s.lo }

// A piece is some tokens of one sequence in some of its heads, as a call of its own. Only the pieces
// in hand are ever in float64, which bounds the memory at any shape.
type piece struct {
	problem  *dump.Problem
	sequence int
	tokens   span // counted from the start of the sequence
	heads    span // of the values and states, in whole groups

	in   oracle.Args
	grad oracle.Results
	want map[dump.Role]*wide // the true results that this piece completes
}

// opening returns a piece with the first few tokens of a sequence in all its heads, with its inputs
// loaded. The output at those tokens depends on nothing else, whatever the rule.
func opening(p *dump.Problem, sequence, tokens int) *piece {
	first := &piece{
		problem:  p,
		sequence: sequence,
		tokens:   span{0, min(tokens, p.Sequence(sequence).Len)},
		heads:    span{0, p.H},
	}
	first.loadInputs(nil)
	return first
}

// longestSequence returns the number of the first sequence that no other is longer than.
func longestSequence(p *dump.Problem) int {
	longest := 0
	for n := range p.N {
		if p.Sequence(n).Len > p.Sequence(longest).Len {
			longest = n
		}
	}
	return longest
}

func (p *piece) isFirst() bool { return p.tokens.lo == 0 }
func (p *piece) isLast() bool  { return p.tokens.hi == p.problem.Sequence(p.sequence).Len }

// start returns the index along T of the piece's first token.
func (p *piece) start() int { return p.problem.Sequence(p.sequence).Start + p.tokens.lo }

// withTokens returns a piece of the same heads and sequence, with nothing loaded.
func (p *piece) withTokens(tokens span) *piece {
	return &piece{problem: p.problem, sequence: p.sequence, tokens: tokens, heads: p.heads}
}

// tokensIn returns the piece's tokens in an operand. Keys and values may have a cache in front.
func (p *piece) tokensIn(id rule.ID) operand.Sequence {
	whole := p.problem.Tokens(id, p.sequence)
	cached := whole.Len - p.problem.Sequence(p.sequence).Len
	return operand.Sequence{Batch: whole.Batch, Start: whole.Start + p.tokens.lo, Len: cached + p.tokens.len()}
}

// headsAmong returns the piece's heads in a tensor that has so many in all.
func (p *piece) headsAmong(total int) span {
	rescale := func(head int) int { return int(int64(head) * int64(total) / int64(p.problem.H)) }
	return span{rescale(p.heads.lo), rescale(p.heads.hi)}
}

// part returns a copy of the piece's part of a tensor, or nil for nil.
func (p *piece) part(role dump.Role, v dump.Values) *wide {
	if v == nil {
		return nil
	}
	switch {
	case role.IsState():
		v = v.Slice(0, p.sequence, p.sequence+1)
	case role.HasTokens():
		s := p.tokensIn(role.ID)
		v = v.Slice(0, s.Batch, s.Batch+1).Slice(1, s.Start, s.Start+s.Len)
	}
	heads := p.headsAmong(v.Shape()[role.HeadAxis()])
	return v.Slice(role.HeadAxis(), heads.lo, heads.hi).Wide()
}

// load returns a copy of the piece's part of an argument, or nil if there is none.
func (p *piece) load(role dump.Role) *wide { return p.part(role, p.problem.Argument(role)) }

// got returns a copy of the piece's part of one of the file's results.
func (p *piece) got(result dump.Tensor) *wide { return p.part(result.Role, result.Values) }

// truth returns what the piece's part of a result should be, or nil if it does not complete any.
func (p *piece) truth(result dump.Tensor) *wide {
	whole := p.want[result.Role]
	if whole == nil {
		return nil
	}
	return p.problem.Select(result.Field, dump.ValuesOf(whole)).Wide()
}

// loadInputs loads the inputs from the file. A piece that is not the first of its sequence starts
// from the state that is carried to it.
func (p *piece) loadInputs(carried *wide) {
	p.in = oracle.Args{Rule: p.problem.Rule, Scale: p.problem.Scale, NormEpsilon: p.problem.NormEpsilon}
	for id, field := range rule.Each(&p.in) {
		if id == rule.State && !p.isFirst() {
			*field = carried
		} else {
			*field = p.load(dump.Operand(id))
		}
	}
}

// loadGradients loads the gradients at the outputs. A piece that is not the last of its sequence
// takes that at its final state from the piece after it.
func (p *piece) loadGradients(carried *wide) {
	p.grad = oracle.Results{O: p.load(dump.Gradient(rule.O)), State: carried}
	if p.isLast() {
		p.grad.State = p.load(dump.Gradient(rule.FinalState))
	}
}

// runs yields each stretch of the piece's part of a result that is contiguous in the whole result
// too. It yields the stretch's offset in the whole, and its place in the part.
func (p *piece) runs(result dump.Tensor) iter.Seq2[int, span] {
	shape, headAxis := result.Values.Shape(), result.HeadAxis()
	heads := p.headsAmong(shape[headAxis])
	headSize := 1
	for _, length := range shape[headAxis+1:] {
		headSize *= length
	}

	// There is a run for each index of the axes before the heads, taken together.
	outer := span{0, 1}
	switch {
	case result.IsState():
		outer = span{p.sequence, p.sequence + 1}
	case result.HasTokens():
		s := p.tokensIn(result.ID)
		first := s.Batch*shape[1] + s.Start
		outer = span{first, first + s.Len}
	}
	return func(yield func(int, span) bool) {
		length := heads.len() * headSize
		for i := range outer.len() {
			offset := ((outer.lo+i)*shape[headAxis] + heads.lo) * headSize
			if !yield(offset, span{i * length, (i + 1) * length}) {
				return
			}
		}
	}
}

// computeOutputs runs the oracle forward, and sets want.
func (p *piece) computeOutputs() error {
	out, err := new(oracle.Meter).Forward(p.in)
	p.want = map[dump.Role]*wide{dump.Operand(rule.O): out.O, dump.Operand(rule.FinalState): out.State}
	return err
}

// computeGradients runs the oracle backward, and sets want.
func (p *piece) computeGradients() error {
	in := p.in
	if in.Gamma != nil && in.G == nil {
		// The gradient at Gamma is judged by its terms, which are the gradient at a G of zeros.
		in.G = tensor.New[float64](in.V.Shape()[:3]...)
	}
	gradients, err := new(oracle.Meter).Backward(in, p.grad)
	p.want = map[dump.Role]*wide{}
	for id, gradient := range rule.Each(&gradients) {
		p.want[dump.Gradient(id)] = *gradient
	}
	return err
}
