package call

import (
	"iter"
	"slices"

	"github.com/linattn/linattn/tensor"
)

// A Rule is a way to update the state. Each has a package of its name.
type Rule int

// The rules.
const (
	GLA Rule = iota
	Delta
	DPLR
)

// Rules lists them all.
var Rules = []Rule{GLA, Delta, DPLR}

// String returns the name of the rule's package.
func (r Rule) String() string { return [...]string{"gla", "delta", "dplr"}[r] }

// An ID names an operand of some rule.
type ID int

// The inputs, and then the outputs.
const (
	Q ID = iota
	K
	V
	A
	B
	Beta
	G
	Gamma
	State
	O
	FinalState
	IDs // their number

	Inputs = O // the number of inputs
)

// A description is a row of the table of operands.
type description struct {
	name, gradientName string // in errors
	dumpName           string // as flash-linear-attention spells it
	axes               string
	rules              []Rule // those that have it, or nil for all
	required           bool
}

var table = [IDs]description{
	Q:          {"Q", "dst.Q", "q", "[B T Hq K]", nil, true},
	K:          {"K", "dst.K", "k", "[B T Hk K]", nil, true},
	V:          {"V", "dst.V", "v", "[B T H V]", nil, true},
	A:          {"A", "dst.A", "a", "[B T Hk K]", []Rule{DPLR}, true},
	B:          {"B", "dst.B", "b", "[B T Hk K]", []Rule{DPLR}, true},
	Beta:       {"Beta", "dst.Beta", "beta", "[B T H]", []Rule{Delta}, false},
	G:          {"G", "dst.G", "g", "[B T H]", nil, false},
	Gamma:      {"Gamma", "dst.Gamma", "g_gamma", "[H]", []Rule{GLA}, false},
	State:      {"State", "dst.State", "initial_state", "[N H K V]", nil, false},
	O:          {"dst.O", "grad.O", "o", "[B T max(Hq,H) V]", nil, false},
	FinalState: {"dst.State", "grad.State", "final_state", "[N H K V]", nil, false},
}

// String returns the operand's name in a dump. Its gradient's has a "d" in front.
func (id ID) String() string { return table[id].dumpName }

// Has reports whether an operand belongs to the rule.
func (r Rule) Has(id ID) bool { return table[id].rules == nil || slices.Contains(table[id].rules, r) }

// Args has the inputs of any rule, with the token's vectors stored as E and all
// else as F. Its tensors alone can also hold the gradients at those inputs.
type Args[E, F tensor.Float] struct {
	Rule                  Rule
	Q, K, V, A, B         *tensor.Tensor[E]
	Beta, G, Gamma, State *tensor.Tensor[F]
	Offsets               []int
	Scale, NormEpsilon    float64
}

// Results has the outputs of any rule, or the gradients at them.
type Results[E, F tensor.Float] struct {
	O     *tensor.Tensor[E]
	State *tensor.Tensor[F]
}

// Fields returns the tensors in the order of their IDs.
func (a *Args[E, F]) Fields() (vectors [Beta]**tensor.Tensor[E], others [Inputs - Beta]**tensor.Tensor[F]) {
	return [...]**tensor.Tensor[E]{&a.Q, &a.K, &a.V, &a.A, &a.B}, [...]**tensor.Tensor[F]{&a.Beta, &a.G, &a.Gamma, &a.State}
}

// Each yields every tensor of a, nil or not, with its ID.
func Each[E tensor.Float](a *Args[E, E]) iter.Seq2[ID, **tensor.Tensor[E]] {
	return func(yield func(ID, **tensor.Tensor[E]) bool) {
		vectors, others := a.Fields()
		for id, t := range append(vectors[:], others[:]...) {
			if !yield(ID(id), t) {
				return
			}
		}
	}
}

// Map returns a with each tensor that is not nil replaced by a function of it.
func Map[E2, F2, E, F tensor.Float](a Args[E, F], vector func(*tensor.Tensor[E]) *tensor.Tensor[E2], other func(*tensor.Tensor[F]) *tensor.Tensor[F2]) Args[E2, F2] {
	mapped := Args[E2, F2]{Rule: a.Rule, Offsets: a.Offsets, Scale: a.Scale, NormEpsilon: a.NormEpsilon}
	vectors, others := a.Fields()
	mappedVectors, mappedOthers := mapped.Fields()
	for i, t := range vectors {
		if *t != nil {
			*mappedVectors[i] = vector(*t)
		}
	}
	for i, t := range others {
		if *t != nil {
			*mappedOthers[i] = other(*t)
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
	return Results[E, F]{tensor.New[E](p.B, p.T, p.Ho, p.V), tensor.New[F](p.N, p.H, p.K, p.V)}
}
