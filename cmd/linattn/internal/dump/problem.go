package dump

import (
	"fmt"
	"slices"

	"github.com/linattn/linattn/decay"
	"github.com/linattn/linattn/gla"
	"github.com/linattn/linattn/internal/checkpoint/safetensors"
	"github.com/linattn/linattn/internal/operand"
	"github.com/linattn/linattn/internal/rule"
)

// A Tensor is one of a file's arguments or results.
type Tensor struct {
	Field  // whose Name is as the file spells it
	Type   safetensors.Type
	Values Values // with the axes in the operators' order
}

// A Problem is the call that a file describes, with its shapes checked.
type Problem struct {
	rule.Problem
	Layout
	Tensors     []Tensor // in the order of the rule's [Fields]
	Unused      []string // the names that mean nothing to the rule, sorted
	ScaleSource string   // says for people where the scale came from, if the file has one

	arguments map[Role]Values // each whole, even if the file has it in parts or only implies it
}

// Argument returns an input or the gradient at an output, or nil if there is none.
func (p *Problem) Argument(role Role) Values { return p.arguments[role] }

// Input returns an input, or nil if there is none.
func (p *Problem) Input(id rule.ID) Values { return p.arguments[Operand(id)] }

// Has reports whether the call has an input.
func (p *Problem) Has(id rule.ID) bool { return p.Input(id) != nil }

// HasOutputGradients reports whether there is a backward pass to run.
func (p *Problem) HasOutputGradients() bool {
	return p.Argument(Gradient(rule.O)) != nil || p.Argument(Gradient(rule.FinalState)) != nil
}

// Tensor returns the file's first tensor in a role, or the zero Tensor if it has none.
func (p *Problem) Tensor(role Role) Tensor {
	for _, t := range p.Tensors {
		if t.Role == role {
			return t
		}
	}
	return Tensor{}
}

// Results returns the file's outputs, and then its gradients at the inputs.
func (p *Problem) Results() []Tensor {
	return slices.DeleteFunc(slices.Clone(p.Tensors), func(t Tensor) bool { return !t.IsResult() })
}

// Tokens returns the tokens that the nth sequence has in an operand.
func (p *Problem) Tokens(id rule.ID, n int) operand.Sequence {
	if p.Rule.Operands[id].Axes[1] == rule.KeyTokens {
		return p.KeySequence(n)
	}
	return p.Sequence(n)
}

// HasIllegalGate reports whether G or Gamma is present, with an element that is positive or NaN.
func (p *Problem) HasIllegalGate(id rule.ID) bool {
	return p.Has(id) && !p.Input(id).All(operand.Gates.Contains)
}

// CheckValues returns an error with the position of the first illegal gate or β.
func (p *Problem) CheckValues() error {
	for _, id := range []rule.ID{rule.Gamma, rule.G} {
		if p.HasIllegalGate(id) {
			t := p.Tensor(Operand(id))
			asInFile := p.reorder(t.Role, t.Values)
			return fmt.Errorf("%s: %w", t.Name, decay.Validate(asInFile.Wide()))
		}
	}
	return p.Problem.CheckValues()
}

// Arguments returns the inputs and the gradients at the outputs, as an operator takes them.
func Arguments[E gla.Element](p *Problem) (in rule.Args[E, float32], grad rule.Results[E, float32]) {
	in = rule.Args[E, float32]{
		Rule:        p.Rule,
		Offsets:     p.Offsets,
		KeyOffsets:  p.KeyOffsets,
		Scale:       p.Scale,
		NormEpsilon: p.NormEpsilon,
	}
	for id := range rule.Vectors {
		*in.Vector(id) = as[E](p.Input(id))
	}
	for id := rule.Vectors; id < rule.Inputs; id++ {
		*in.Other(id) = as[float32](p.Input(id))
	}
	grad.O = as[E](p.Argument(Gradient(rule.O)))
	grad.State = as[float32](p.Argument(Gradient(rule.FinalState)))
	return in, grad
}
