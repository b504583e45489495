package rule

import (
	"iter"

	"github.com/linattn/linattn/tensor"
)

// Args has the inputs of any rule, with the tokens' vectors stored as E and all else as F.
// Its tensors alone can also hold the gradients at those inputs.
type Args[E, F tensor.Float] struct {
	Rule *Rule

	Q, K, V *tensor.Tensor[E]
	Own     [Owned]*tensor.Tensor[E] // the rule's own vectors, in the order that it declares them

	Beta, G, Gamma, State *tensor.Tensor[F]

	Offsets, KeyOffsets []int
	Scale, NormEpsilon  float64
}

// Results has the outputs of any rule, or the gradients at them.
type Results[E, F tensor.Float] struct {
	O     *tensor.Tensor[E]
	State *tensor.Tensor[F]
}

// Vector returns the field for an ID below [Vectors].
func (a *Args[E, F]) Vector(id ID) **tensor.Tensor[E] {
	switch id {
	case Q:
		return &a.Q
	case K:
		return &a.K
	case V:
		return &a.V
	}
	return &a.Own[id-Own]
}

// Other returns the field for an ID from [Vectors] up to [Inputs].
func (a *Args[E, F]) Other(id ID) **tensor.Tensor[F] {
	switch id {
	case Beta:
		return &a.Beta
	case G:
		return &a.G
	case Gamma:
		return &a.Gamma
	case State:
		return &a.State
	}
	panic("rule: the ID is a vector's or an output's")
}

// Each yields every tensor field of a, nil or not, with its ID.
func Each[E tensor.Float](a *Args[E, E]) iter.Seq2[ID, **tensor.Tensor[E]] {
	return func(yield func(ID, **tensor.Tensor[E]) bool) {
		for id := range Inputs {
			field := a.Other
			if id < Vectors {
				field = a.Vector
			}
			if !yield(id, field(id)) {
				return
			}
		}
	}
}

// Map returns a with each tensor that is not nil replaced by a function of it. The tokens'
// vectors go through the first function, and the other inputs through the second.
func Map[E2, F2, E, F tensor.Float](
	a Args[E, F],
	mapVector func(*tensor.Tensor[E]) *tensor.Tensor[E2],
	mapOther func(*tensor.Tensor[F]) *tensor.Tensor[F2],
) Args[E2, F2] {
	mapped := Args[E2, F2]{Rule: a.Rule, Scale: a.Scale, NormEpsilon: a.NormEpsilon}
	mapped.Offsets, mapped.KeyOffsets = a.Offsets, a.KeyOffsets
	for id := range Vectors {
		if t := *a.Vector(id); t != nil {
			*mapped.Vector(id) = mapVector(t)
		}
	}
	for id := Vectors; id < Inputs; id++ {
		if t := *a.Other(id); t != nil {
			*mapped.Other(id) = mapOther(t)
		}
	}
	return mapped
}

// NewGradients returns zeros in the shape of each input that is not nil.
func NewGradients[E, F tensor.Float](in Args[E, F]) Args[E, F] {
	return Map(in, zerosLike, zerosLike)
}

func zerosLike[E tensor.Float](t *tensor.Tensor[E]) *tensor.Tensor[E] {
	return tensor.New[E](t.Shape()...)
}

// NewResults returns zeros in the shape of each output of a checked problem.
func NewResults[E, F tensor.Float](p *Problem) Results[E, F] {
	results := Results[E, F]{O: tensor.New[E](p.Shape(O)...)}
	if p.Rule.Has(FinalState) {
		results.State = tensor.New[F](p.Shape(FinalState)...)
	}
	return results
}
