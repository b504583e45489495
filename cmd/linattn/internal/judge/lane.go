package judge

import (
	"math"
	"slices"

	"github.com/linattn/linattn/cmd/linattn/internal/dump"
)

// A lane is some heads of one sequence. It is cut into pieces, each of which hands its state on to
// the next. Lanes are independent of each other.
type lane struct {
	sequence int
	heads    span
	tokens   []span // of each piece

	states        []*wide   // before each piece, kept if the backward pass will need them
	gammaGradient []float64 // the lane's share of the gradient at Gamma
}

const (
	// probeTokens is the length of the very first piece. Most false hypotheses fail within it.
	probeTokens = 32

	// laneElements is about the most elements that the states of a lane have together.
	laneElements = 1 << 19

	// laneHeads is the most heads that a lane has, unless its groups call for more.
	laneHeads = 64
)

// planLanes cuts a problem into lanes, and those into pieces.
func planLanes(p *dump.Problem, v variation) []*lane {
	heads := headsInLane(p)
	if v.mixesHeads {
		heads = p.H
	}
	var lanes []*lane
	for n := range p.N {
		sequence := p.Sequence(n)
		for first := 0; first < p.H; first += heads {
			starts := pieceStarts(p, sequence.Len, len(lanes))
			if v.recut != nil {
				starts = v.recut(sequence, starts)
			}
			lanes = append(lanes, &lane{
				sequence: n,
				heads:    span{first, min(first+heads, p.H)},
				tokens:   spansFrom(starts, sequence.Len),
				states:   make([]*wide, len(starts)),
			})
		}
	}
	return lanes
}

// headsInLane returns a number of heads that splits no group of them.
func headsInLane(p *dump.Problem) int {
	heads := 1 // a lane that is not cut into pieces is all in float64 at once
	if dump.HoldsStates(p.Rule) {
		heads = min(max(laneElements/(p.K*p.V), 1), laneHeads)
	}
	sharingKeys, sharingQueries := p.H/p.Hk, p.Ho/p.Hq
	for heads < p.H && (heads%sharingKeys != 0 || heads%sharingQueries != 0) {
		heads++
	}
	return heads
}

// pieceStarts returns the first token of each piece, in the nth lane.
func pieceStarts(p *dump.Problem, tokens, n int) []int {
	starts := []int{0}
	if !dump.HoldsStates(p.Rule) {
		return starts
	}
	// This length balances the memory of one piece against that of the states before them all.
	stateInTokens := float64(p.K*p.V) / float64(p.K+p.V)
	length := int(max(2*probeTokens, 2*stateInTokens, math.Sqrt(float64(p.B*p.T)*stateInTokens)/2))
	second := length
	if n == 0 {
		second = probeTokens
	}
	for start := second; start < tokens; start += length {
		starts = append(starts, start)
	}
	return starts
}

// spansFrom returns the spans that have these starts, where the last one stops at end.
func spansFrom(starts []int, end int) []span {
	spans := make([]span, len(starts))
	for i, start := range slices.Backward(starts) {
		spans[i] = span{start, end}
		end = start
	}
	return spans
}

// multiples returns 0, and each other multiple of a step that is less than end.
func multiples(step, end int) []int {
	all := []int{0}
	for i := range (end - 1) / step {
		all = append(all, (i+1)*step)
	}
	return all
}
