package graph

import (
	"cmp"
	"math"
	"slices"

	"github.com/linattn/linattn/internal/simd"
	"github.com/linattn/linattn/internal/work"
)

// A Routing says which experts a token goes to, and how much each of them counts.
type Routing struct {
	// Active is how many experts a token goes to: those that it ranks highest.
	Active int

	// If there are Groups of neighbouring experts, a token chooses only from so many ActiveGroups: those
	// whose two best ranks have the largest sum.
	Groups, ActiveGroups int

	// An expert's weight is the token's affinity for it. With Normalise, that is divided by the sum of
	// the active experts'. Scale then multiplies it, unless that is 0.
	Normalise bool
	Scale     float64

	// BalanceLoss is the factor of the router's loss in training, or 0 for none. The affinities must then
	// be probabilities.
	BalanceLoss float64
}

// A router sends the tokens of a pass to their experts, and keeps its memory for the next layer.
type router struct {
	choices []choice // by token, and then from the highest rank down
	chosen  [][]int  // for each expert, the indices of the choices that go to it
	busy    []int    // the experts that have tokens, from the most down

	ranks, groupRanks []float32 // of one token
	groups            []choice
}

// A choice sends a token to an expert.
type choice struct {
	index  int
	weight float32 // the rank, until all of the token's choices are made
}

// route makes the choices of every token, and sorts them by expert.
func (r *router) route(routing *Routing, affinities, ranks simd.Mat) {
	r.choices = work.Grown(r.choices, ranks.Rows*routing.Active)[:ranks.Rows*routing.Active]
	for token := range ranks.Rows {
		choices := r.choices[token*routing.Active:][:routing.Active]
		chooseBest(choices, r.allowedRanks(routing, ranks.Row(token)))
		factor, _ := routing.factor(choices, affinities.Row(token))
		for i, c := range choices {
			choices[i].weight = float32(factor * float64(affinities.Row(token)[c.index]))
		}
	}

	r.chosen = work.Grown(r.chosen, ranks.Cols)
	for _, expert := range r.busy {
		r.chosen[expert] = r.chosen[expert][:0]
	}
	r.busy = r.busy[:0]
	for i, c := range r.choices {
		if len(r.chosen[c.index]) == 0 {
			r.busy = append(r.busy, c.index)
		}
		r.chosen[c.index] = append(r.chosen[c.index], i)
	}
	// The longest tasks go first, so that the workers finish at about the same time.
	slices.SortFunc(r.busy, func(a, b int) int { return cmp.Compare(len(r.chosen[b]), len(r.chosen[a])) })
}

// chooseBest fills in the choices with the highest ranks. Of equal ranks, the earlier wins.
func chooseBest(best []choice, ranks []float32) {
	for index, rank := range ranks {
		place := min(index, len(best))
		for place > 0 && rank > best[place-1].weight {
			place--
		}
		if place < len(best) {
			copy(best[place+1:], best[place:])
			best[place] = choice{index: index, weight: rank}
		}
	}
}

// allowedRanks returns a token's ranks, with -Inf for the experts outside its active groups.
func (r *router) allowedRanks(routing *Routing, ranks []float32) []float32 {
	if routing.ActiveGroups >= routing.Groups {
		return ranks
	}
	size := len(ranks) / routing.Groups
	r.groupRanks = r.groupRanks[:0]
	for group := range slices.Chunk(ranks, size) {
		var best [2]choice
		chooseBest(best[:], group)
		r.groupRanks = append(r.groupRanks, best[0].weight+best[1].weight)
	}
	r.groups = work.Grown(r.groups, routing.ActiveGroups)[:routing.ActiveGroups]
	chooseBest(r.groups, r.groupRanks)

	r.ranks = r.ranks[:0]
	for range ranks {
		r.ranks = append(r.ranks, float32(math.Inf(-1)))
	}
	for _, group := range r.groups {
		copy(r.ranks[group.index*size:][:size], ranks[group.index*size:])
	}
	return r.ranks
}

// factor returns what turns a token's affinities into weights, and the sum of those of its choices.
func (routing *Routing) factor(choices []choice, affinities []float32) (factor, total float64) {
	total = 1e-20 // as in transformers, for affinities that have all vanished
	for _, c := range choices {
		total += float64(affinities[c.index])
	}
	factor = cmp.Or(routing.Scale, 1)
	if routing.Normalise {
		factor /= total
	}
	return factor, total
}

// addGradient adds to the gradient of a token's affinities, given that of its choices' weights.
func (routing *Routing) addGradient(dAffinities, dWeights []float32, choices []choice, affinities []float32) {
	factor, total := routing.factor(choices, affinities)
	var dTotal float64
	if routing.Normalise {
		for i, c := range choices {
			dTotal -= float64(dWeights[i]) * float64(c.weight) / total
		}
	}
	for i, c := range choices {
		dAffinities[c.index] += float32(factor*float64(dWeights[i]) + dTotal)
	}
}
