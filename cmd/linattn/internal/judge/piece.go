package judge

import (
	"iter"

	"github.com/linattn/linattn/cmd/linattn/internal/dump"
	"github.com/linattn/linattn/internal/check/oracle"
	"github.com/linattn/linattn/internal/check/verify"
	"github.com/linattn/linattn/internal/operand"
	"github.com/linattn/linattn/internal/rule"
	"github.com/linattn/linattn/tensor"
)

type wide = tensor.Tensor[float64]

// A span is the indices from lo up to hi.
type span struct{ lo, hi int }

// A piece is some tokens of one sequence in some of its states, as a call of its own.
// Only the pieces in hand are ever float64, which bounds the memory at any shape.
type piece struct {
	operand.Sequence
	problem  *dump.Problem
	sequence int
	heads    span // of the states, in whole groups
	before   int  // the sequence's tokens that come before it
	last     bool // none come after it

	in   oracle.Args
	grad oracle.Results
	want verify.Expected // the results that this piece completes
}

// headAxis returns the axis that counts heads, in an argument or a result.
func headAxis(name string, shape []int) int {
	switch {
	case len(shape) == 1:
		return 0
	case verify.IsState(name):
		return 1
	}
	return 2
}

// share returns the piece's heads, in a tensor that has so many.
func (p *piece) share(heads int) span {
	scale := func(h int) int { return int(int64(h) * int64(heads) / int64(p.problem.H)) }
	return span{scale(p.heads.lo), scale(p.heads.hi)}
}

// part returns the piece's part of a tensor that has the shape of the one so named.
func (p *piece) part(name string, v dump.Values) *wide {
	if v == nil {
		return nil
	}
	axis := headAxis(name, v.Shape())
	switch axis {
	case 1:
		v = v.Slice(0, p.sequence, p.sequence+1)
	case 2:
		v = v.Slice(0, p.Batch, p.Batch+1).Slice(1, p.Start, p.Start+p.Len)
	}
	heads := p.share(v.Shape()[axis])
	return v.Slice(axis, heads.lo, heads.hi).Wide()
}

// load returns the piece's part of one of the file's tensors.
func (p *piece) load(name string) *wide { return p.part(name, p.problem.Tensors[name].Values) }

// runs yields each unbroken run in the piece's part of a result, after its offset in the whole.
func (p *piece) runs(v *Verdict) iter.Seq2[int, span] {
	return func(yield func(int, span) bool) {
		shape := v.Values.Shape()
		axis, first, count := headAxis(v.name, shape), p.sequence, 1
		if axis == 2 {
			first, count = p.Batch*p.problem.T+p.Start, p.Len
		}
		heads, size := p.share(shape[axis]), p.want[v.name].Stride(axis)
		length := (heads.hi - heads.lo) * size
		for i := range count {
			if !yield(((first+i)*shape[axis]+heads.lo)*size, span{i * length, (i + 1) * length}) {
				return
			}
		}
	}
}

// loadInputs starts from a state, or from the file's if the piece comes first.
func (p *piece) loadInputs(state *wide) {
	p.in = oracle.Args{Rule: p.problem.Rule, Scale: p.problem.Scale, NormEpsilon: p.problem.NormEpsilon, State: state}
	for id, input := range rule.Each(&p.in) {
		if id != rule.State || p.before == 0 {
			*input = p.load(p.in.Rule.DumpName(id))
		}
	}
}

// row returns one head of one token, in a piece's part of a tensor.
func row(x *wide, token, head int) []float64 {
	return x.Data()[token*x.Stride(1)+head*x.Stride(2):][:x.Stride(2)]
}
