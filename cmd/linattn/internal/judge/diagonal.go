package judge

import (
	"gonum.org/v1/gonum/floats"

	"github.com/linattn/linattn/cmd/linattn/internal/dump"
	"github.com/linattn/linattn/internal/check/oracle"
	"github.com/linattn/linattn/internal/rule"
)

// A misread is a causal mask that is off by one. What that adds to the output at a token is a read
// of the states before and after one update, as [oracle.Meter.Straddle] describes.
type misread struct {
	cause   string
	ahead   int // 0 for the token's own update, and 1 for the next token's
	weights func(decay float64) (before, after float64)
}

const (
	missingDiagonal = "the diagonal is missing: a token does not see its own key and value"
	doubledDiagonal = "the diagonal is counted twice"
	leakedDiagonal  = "the mask leaks one diagonal: a token sees the next one's key and value"
)

var misreads = []misread{
	// The token sees the old state decayed, or else not even decayed.
	{cause: missingDiagonal, weights: withoutWrite},
	{cause: missingDiagonal, weights: withoutUpdate},

	{cause: doubledDiagonal, weights: withWrite},

	// The decay back from the next token is clamped at 1, or is not, or the next gate leaks as well.
	{cause: leakedDiagonal, ahead: 1, weights: withWrite},
	{cause: leakedDiagonal, ahead: 1, weights: withUndecayedWrite},
	{cause: leakedDiagonal, ahead: 1, weights: withUpdate},
}

// These add or take away a whole update, which is the state after it minus the state before it, or
// only what the update writes, which is the state after it minus the decayed state before it.

func withUpdate(float64) (before, after float64)               { return -1, 1 }
func withoutUpdate(float64) (before, after float64)            { return 1, -1 }
func withWrite(decay float64) (before, after float64)          { return -decay, 1 }
func withoutWrite(decay float64) (before, after float64)       { return decay, -1 }
func withUndecayedWrite(decay float64) (before, after float64) { return -1, 1 / decay }

// misreadDiagonal proposes each misread, for the rules whose state decays along its keys. A mask has
// no part in the final state, so a wrong one of those points to something else.
func (e *evidence) misreadDiagonal() []hypothesis {
	if e.p.Rule.Operands[rule.G] != rule.KeyGates || e.wrongResult(dump.Operand(rule.FinalState)) != nil {
		return nil
	}
	smallestChunk := e.chunks()[0]
	var all []hypothesis
	for _, m := range misreads {
		all = append(all, hypothesis{
			cause:     m.cause,
			claims:    only(dump.Operand(rule.O)),
			variation: variation{amend: func(p *piece) { m.addTo(p, smallestChunk) }},
		})
	}
	return all
}

// addTo adds the misread to a piece's output.
func (m misread) addTo(p *piece, chunk int) {
	tokens := p.tokens
	if !p.isLast() {
		tokens.hi += m.ahead
	}
	longer := p.withTokens(tokens)
	longer.loadInputs(p.in.State)
	extra, err := new(oracle.Meter).Straddle(longer.in, m.ahead, m.weights)
	if err != nil {
		return // the output stays as it is, and so the hypothesis fails
	}

	o := p.problem.Tensor(dump.Operand(rule.O))
	got, want := p.got(o), p.want[o.Role]
	for token := range p.tokens.len() {
		// The last token of a chunk has no next one to see. The chunks may be larger than was
		// assumed, so such a token gets whichever output is nearer to the kernel's.
		mayEndChunk := m.ahead > 0 && (p.tokens.lo+token+1)%chunk == 0
		for head := range want.Dim(2) {
			kernel, plain, changed := row(got, token, head), row(want, token, head), row(extra, token, head)
			floats.Add(changed, plain)
			if !mayEndChunk || floats.Distance(kernel, changed, 2) < floats.Distance(kernel, plain, 2) {
				copy(plain, changed)
			}
		}
	}
}
