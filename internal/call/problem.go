package call

import "github.com/linattn/linattn/tensor"

// A Problem is the arguments of one call. [Problem.Check] fills in its dimensions.
type Problem struct {
	Rule              Rule
	Values, Gradients [IDs]Operand
	Offsets           []int
	Scale             float64 // Check replaces 0 with the default
	NormEpsilon       float64
	Pooled            bool // State is a pool with any number of slots, and Q is needed only for O

	B, T, K, V int
	N          int // sequences
	H          int // states for each sequence
	Hq, Hk, Ho int // heads of Q, K and O
	GateWidth  int // gates for each token and head: K, or else 1
}

// BindInputs starts p afresh from a call's inputs.
func BindInputs[E, F tensor.Float](p *Problem, in *Args[E, F]) {
	*p = Problem{Rule: in.Rule, Offsets: in.Offsets, Scale: in.Scale, NormEpsilon: in.NormEpsilon}
	bindArgs(&p.Values, in, func(id ID) string { return table[id].name })
}

// BindOutputs adds the destinations of a forward pass.
func BindOutputs[E, F tensor.Float](p *Problem, dst Results[E, F]) {
	Bind(&p.Values[O], table[O].name, dst.O)
	Bind(&p.Values[FinalState], table[FinalState].name, dst.State)
}

// BindGradients adds the destinations of a backward pass, and the gradients at the outputs.
func BindGradients[E, F tensor.Float](p *Problem, dst *Args[E, F], grad Results[E, F]) {
	bindArgs(&p.Gradients, dst, func(id ID) string { return table[id].gradientName })
	Bind(&p.Gradients[O], table[O].gradientName, grad.O)
	Bind(&p.Gradients[FinalState], table[FinalState].gradientName, grad.State)
}

func bindArgs[E, F tensor.Float](operands *[IDs]Operand, a *Args[E, F], name func(ID) string) {
	vectors, others := a.Fields()
	for id := range Beta {
		Bind(&operands[id], name(id), *vectors[id])
	}
	for id := Beta; id < Inputs; id++ {
		Bind(&operands[id], name(id), *others[id-Beta])
	}
}

// A Sequence is a run of tokens that share a state.
type Sequence struct{ Batch, Start, Len int }

// Sequence returns the nth sequence.
func (p *Problem) Sequence(n int) Sequence {
	if p.Offsets == nil {
		return Sequence{n, 0, p.T}
	}
	return Sequence{0, p.Offsets[n], p.Offsets[n+1] - p.Offsets[n]}
}

// Readers returns how many output heads read each state. Those of state h
// start at h times that.
func (p *Problem) Readers() int { return p.Ho / p.H }

// QueryHead returns the head of Q behind an output head.
func (p *Problem) QueryHead(output int) int { return output / (p.Ho / p.Hq) }

// KeyHead returns the head of K that writes a state.
func (p *Problem) KeyHead(state int) int { return state / (p.H / p.Hk) }

// Heads returns the number of heads in an operand that has a row for each token.
func (p *Problem) Heads(id ID) int {
	switch id {
	case Q:
		return p.Hq
	case K, A, B:
		return p.Hk
	case O:
		return p.Ho
	}
	return p.H
}
