package judge

// The hypotheses in this file are that the kernel is right, and that a flag is missing or wrong.

import (
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/linattn/linattn/cmd/linattn/internal/dump"
	"github.com/linattn/linattn/internal/check/rules"
	"github.com/linattn/linattn/internal/rule"
)

// flagAdvice returns the hypothesis that every result is right if the file is read in another way.
func flagAdvice(cause string, reread func(*dump.Options)) hypothesis {
	return hypothesis{cause: cause, claims: everythingBut(), reread: reread}
}

// otherLayouts proposes the other order of the states' axes, of the tokens', and of both.
func (c *Case) otherLayouts() []hypothesis {
	states := "the states are transposed, [N,H,V,K]: try -v-first"
	if c.ValueFirst {
		states = "the states are [N,H,K,V]: leave out -v-first"
	}
	tokens := "the tensors are [B,H,T,·]: try -head-first"
	if c.HeadFirst {
		tokens = "the tensors are [B,T,H,·]: leave out -head-first"
	}
	flipStates := func(opt *dump.Options) { opt.ValueFirst = !opt.ValueFirst }
	flipTokens := func(opt *dump.Options) { opt.HeadFirst = !opt.HeadFirst }
	return []hypothesis{
		flagAdvice(states, flipStates),
		flagAdvice(tokens, flipTokens),
		flagAdvice(tokens+", and "+states, func(opt *dump.Options) {
			flipTokens(opt)
			flipStates(opt)
		}),
	}
}

// usualEpsilon is the ε of most kernels that normalise their queries and keys.
const usualEpsilon = 1e-6

// otherNorms proposes each common norm of the queries and keys, and none.
func (e *evidence) otherNorms() []hypothesis {
	if e.hasCause() {
		return nil // a smaller ε could pass a kernel that was found to add it outside the root
	}
	var all []hypothesis
	for _, epsilon := range []float64{usualEpsilon, 1e-5, 1e-12, 0} {
		if epsilon == e.NormEpsilon {
			continue
		}
		cause := "the kernel does not normalise q and k: leave out -norm-eps"
		if epsilon > 0 {
			cause = fmt.Sprintf("the kernel normalises q and k: try -norm-eps 1e%.0f", math.Log10(epsilon))
		}
		all = append(all, flagAdvice(cause, func(opt *dump.Options) { opt.NormEpsilon = epsilon }))
	}
	return all
}

// otherRules proposes each rule but the one that has been tried, which may be nil. Several rules
// agree on a very short sequence, so those that use more of the file's names come first.
func (c *Case) otherRules(tried *rule.Rule) []hypothesis {
	var all []hypothesis
	unused := map[string]int{}
	for _, r := range rules.All {
		cause := fmt.Sprintf("the results are those of the rule %v: try -rule %v", r, r)
		h := flagAdvice(cause, func(opt *dump.Options) { opt.Rule = r })
		p, ok := c.reading(h)
		if r != tried && ok && c.isWorthATrial(p) {
			all = append(all, h)
			unused[cause] = len(p.Unused)
		}
	}
	slices.SortStableFunc(all, func(a, b hypothesis) int { return unused[a.cause] - unused[b.cause] })
	return all
}

// isWorthATrial keeps a long dump from being replayed under a rule that does not fit it. A trial
// gives up after its first piece, but for a rule with no state that is a whole sequence, and takes
// time in proportion to the square of its length.
func (c *Case) isWorthATrial(p *dump.Problem) bool {
	const shortSequence = 1024
	longest := longestSequence(p)
	o := p.Tensor(dump.Operand(rule.O))
	switch {
	case dump.HoldsStates(p.Rule):
		return true
	case o.Values == nil:
		return p.KeySequence(longest).Len <= shortSequence
	}
	first := opening(p, longest, probeTokens)
	return first.computeOutputs() == nil && distance(first.got(o), first.truth(o)) <= 2*c.tolerance(p, o)
}

// distance returns the relative L2 error of a whole tensor.
func distance(got, want *wide) float64 {
	return floats.Distance(got.Data(), want.Data(), 2) / floats.Norm(want.Data(), 2)
}
