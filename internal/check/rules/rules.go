// Package rules lists the rules for the float64 reference, the command, the benchmarks and the
// tests. Each entry joins a rule's declaration to its oracle, and to what else those need to know.
package rules

import (
	"math/rand/v2"
	"slices"

	_ "github.com/linattn/linattn/delta" // Each rule's package declares it.
	_ "github.com/linattn/linattn/deltaformer"
	_ "github.com/linattn/linattn/dplr"
	_ "github.com/linattn/linattn/gla"
	_ "github.com/linattn/linattn/gsa"
	"github.com/linattn/linattn/internal/check/oracle"
	"github.com/linattn/linattn/internal/rule"
	_ "github.com/linattn/linattn/oja"
	_ "github.com/linattn/linattn/softmax"
)

// The rules.
var (
	GLA = register("gla", Entry{
		Oracle:    oracle.GLA,
		UsualGate: "gamma",
		Products:  Products{Forward: 2, Both: 7},
		LinearInV: true,
		OnlyAdds:  true,
	})
	Delta = register("delta", Entry{
		Oracle:    oracle.Delta,
		UsualGate: "token",
		Products:  Products{Forward: 3, Both: 11},
		Draw:      drawDelta,
		LinearInV: true,
	})
	DPLR = register("dplr", Entry{
		Oracle:    oracle.DPLR,
		UsualGate: "key",
		Products:  Products{Forward: 4, Both: 14},
		Draw:      drawDPLR,
		LinearInV: true,
	})
	Oja = register("oja", Entry{
		Oracle:    oracle.Oja,
		UsualGate: "key",
		Products:  Products{Forward: 3, Both: 11},
		Draw:      drawOja,
	})
	GSA = register("gsa", Entry{
		Oracle:    oracle.GSA,
		UsualGate: "key",
		Products:  Products{Forward: 2, Both: 7},
		Draw:      drawGSA,
	})
	ABC = register("abc", Entry{
		Oracle:       oracle.ABC,
		UsualGate:    "none",
		Products:     Products{Forward: 2, Both: 7},
		Draw:         drawABC,
		OwnInScratch: 2,
	})
	Softmax = register("softmax", Entry{
		Oracle:    oracle.Softmax,
		UsualGate: "none",
		Products:  Products{Forward: 2, Both: 7},
		LinearInV: true,
	})
	DeltaFormer = register("deltaformer", Entry{
		Oracle:    oracle.DeltaFormer,
		UsualGate: "none",
		Products:  Products{Forward: 2, Both: 9},
		Draw:      drawBeta,
		LinearInV: true,
	})
)

// An Entry is what the checks need to know of a rule, beyond its declaration.
type Entry struct {
	Oracle oracle.Oracle

	// UsualGate is the kind of gate that the rule's models have, as package synth names it.
	UsualGate string

	// Products is what the benchmarks credit the rule with.
	Products Products

	// Draw, if not nil, completes a call from package synth. By then it has its gates, and normal
	// draws for Q, K, V, the state, and an own vector whose width is the rule's own. Draw adds the
	// other inputs, and changes any that are illegal or would let the state grow without bound.
	Draw func(r *rand.Rand, in *Args)

	// LinearInV says that the outputs are a linear function of V and the initial state together.
	LinearInV bool

	// OnlyAdds says that nothing is ever subtracted, so that positive inputs cannot cancel.
	OnlyAdds bool

	// OwnInScratch is how many float32 tensors, shaped like its first own vector, the rule computes
	// for the whole call before it starts.
	OwnInScratch int
}

// Products is the least number of products with the state that a token needs. For a rule that
// keeps every key instead, it counts the products over all the pairs of a query and a key that it sees.
type Products struct {
	Forward int
	Both    int // the forward pass and the backward pass together
}

// Args has the inputs of any rule in float32, or the gradients at them.
type Args = rule.Args[float32, float32]

// All has every rule, in the order of the list above.
var All []*rule.Rule

// WithState returns the rules that keep a state, in the same order.
func WithState() []*rule.Rule {
	return slices.DeleteFunc(slices.Clone(All), func(r *rule.Rule) bool { return !r.Has(rule.State) })
}

var entries = map[*rule.Rule]Entry{}

func register(name string, e Entry) *rule.Rule {
	r := rule.Named(name)
	oracle.Register(r, e.Oracle)
	entries[r] = e
	All = append(All, r)
	return r
}

// Of returns a rule's entry.
func Of(r *rule.Rule) Entry { return entries[r] }
