package rule

import (
	"github.com/linattn/linattn/internal/operand"
	"github.com/linattn/linattn/tensor"
)

// A Problem is the arguments of one call, with their element types hidden.
// [Problem.Check] fills in its dimensions.
type Problem struct {
	Rule              *Rule
	Values, Gradients [IDs]operand.Operand
	Offsets           []int
	KeyOffsets        []int   // of K and V, or nil if they are Offsets
	Scale             float64 // Check replaces 0 with the default
	NormEpsilon       float64

	// Pooled says that State is a pool with any number of slots, and that Q is needed only for O.
	Pooled bool

	B, T, K, V int
	Tk         int // tokens of K and V, which is T unless the rule takes a cache
	N          int // sequences
	H          int // states for each sequence
	Hq, Hk, Ho int // heads of Q, K and O
	GateWidth  int // gates for each token and head
}

// absent describes an operand that a rule lacks, so that a call which has one can be refused.
var absent = &Description{valueName: "an input", gradientName: "a gradient"}

func (p *Problem) describe(id ID) *Description {
	if !p.Rule.Has(id) {
		return absent
	}
	return p.Rule.Operands[id]
}

// BindInputs starts p afresh from a call's inputs.
func BindInputs[E, F tensor.Float](p *Problem, in *Args[E, F]) {
	*p = Problem{Rule: in.Rule, Scale: in.Scale, NormEpsilon: in.NormEpsilon}
	p.Offsets, p.KeyOffsets = in.Offsets, in.KeyOffsets
	bindArgs(&p.Values, in, func(id ID) string { return p.describe(id).valueName })
}

// BindOutputs adds the destinations of a forward pass.
func BindOutputs[E, F tensor.Float](p *Problem, dst Results[E, F]) {
	operand.Bind(&p.Values[O], p.describe(O).valueName, dst.O)
	operand.Bind(&p.Values[FinalState], p.describe(FinalState).valueName, dst.State)
}

// BindGradients adds the destinations of a backward pass, and the gradients at the outputs.
func BindGradients[E, F tensor.Float](p *Problem, dst *Args[E, F], grad Results[E, F]) {
	name := func(id ID) string { return p.describe(id).gradientName }
	bindArgs(&p.Gradients, dst, name)
	operand.Bind(&p.Gradients[O], name(O), grad.O)
	operand.Bind(&p.Gradients[FinalState], name(FinalState), grad.State)
}

func bindArgs[E, F tensor.Float](operands *[IDs]operand.Operand, a *Args[E, F], name func(ID) string) {
	for id := range Vectors {
		operand.Bind(&operands[id], name(id), *a.Vector(id))
	}
	for id := Vectors; id < Inputs; id++ {
		operand.Bind(&operands[id], name(id), *a.Other(id))
	}
}

// Sequence returns the nth sequence.
func (p *Problem) Sequence(n int) operand.Sequence {
	if p.Offsets == nil {
		return operand.Sequence{Batch: n, Len: p.T}
	}
	return packed(p.Offsets, n)
}

// KeySequence returns the tokens that the nth sequence has in K and V.
func (p *Problem) KeySequence(n int) operand.Sequence {
	switch {
	case p.Offsets == nil:
		return operand.Sequence{Batch: n, Len: p.Tk}
	case p.KeyOffsets == nil:
		return p.Sequence(n)
	}
	return packed(p.KeyOffsets, n)
}

func packed(offsets []int, n int) operand.Sequence {
	start, end := offsets[n], offsets[n+1]
	return operand.Sequence{Start: start, Len: end - start}
}

// Readers returns how many output heads read each state. The readers of state h are the
// output heads from h times that number on.
func (p *Problem) Readers() int { return p.Ho / p.H }

// QueryHead returns the head of Q behind an output head.
func (p *Problem) QueryHead(output int) int { return output / (p.Ho / p.Hq) }

// KeyHead returns the head of K that writes a state.
func (p *Problem) KeyHead(state int) int { return state / (p.H / p.Hk) }

// Heads returns the number of heads in an operand that has tokens.
func (p *Problem) Heads(id ID) int { return p.Rule.Operands[id].Heads().Length(p) }

// Width returns the number of elements for each token and head, in an operand that has tokens.
func (p *Problem) Width(id ID) int {
	axes := p.Rule.Operands[id].Axes
	switch {
	case id == G:
		return p.GateWidth
	case len(axes) < operand.MaxRank:
		return 1
	}
	return axes[3].Length(p)
}

// Shape returns the shape that the call's dimensions give an operand, with all its axes.
func (p *Problem) Shape(id ID) []int {
	var shape []int
	for _, axis := range p.Rule.Operands[id].Axes {
		shape = append(shape, axis.Length(p))
	}
	return shape
}
