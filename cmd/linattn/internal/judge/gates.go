package judge

// The hypotheses in this file are that the gates were saved in another form than the kernel uses.

import (
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/linattn/linattn/cmd/linattn/internal/dump"
	"github.com/linattn/linattn/internal/checkpoint/safetensors"
	"github.com/linattn/linattn/internal/rule"
)

// gateForm returns the hypothesis that the results are right once the gates are converted.
func gateForm(cause string, convert func(*piece)) hypothesis {
	return hypothesis{cause: cause, claims: everythingBut(rule.G, rule.Gamma), variation: variation{edit: convert}}
}

// illegalGates proposes the forms that make gates positive, so that the file cannot be used.
func (c *Case) illegalGates() []hypothesis {
	p, err := c.File.Problem(c.Options)
	if err != nil {
		return nil
	}
	illegal := filter([]rule.ID{rule.G, rule.Gamma}, p.HasIllegalGate)
	if len(illegal) == 0 {
		return nil
	}
	negate, takeLogarithm := changeInputs(times(-1), illegal...), changeInputs(math.Log, illegal...)
	return []hypothesis{
		gateForm("the gates were saved as positive slopes. Save their negatives", negate),
		gateForm("the gate was saved as exp(g). Save its logarithm", takeLogarithm),
	}
}

var fromBase2 = changeInputs(times(math.Ln2), rule.G, rule.Gamma)

func (e *evidence) gatesInBase2() []hypothesis {
	if !e.p.Has(rule.G) && !e.p.Has(rule.Gamma) {
		return nil
	}
	return []hypothesis{gateForm("the kernel takes the gates in base 2. If you mean it to, save them times ln 2", fromBase2)}
}

// A runningSum is a way of saving the sums of the gates in place of the gates.
type runningSum struct {
	extent   string                         // says in words where the sum starts again
	restarts func(p *piece, token int) bool // reports whether it does at one of a piece's tokens
}

// runningSums proposes each extent of running sum that the file allows, in each base.
func (e *evidence) runningSums() []hypothesis {
	g := e.p.Tensor(dump.Operand(rule.G))
	if g.Values == nil {
		return nil
	}
	sums := []runningSum{{"", func(p *piece, token int) bool { return p.tokens.lo+token == 0 }}}
	if packed := e.p.N > e.p.B; packed {
		restarts := func(p *piece, token int) bool { return p.start()+token == 0 }
		sums = append(sums, runningSum{" across the sequences", restarts})
	}
	for _, chunk := range e.chunks() {
		if chunk < e.p.T {
			restarts := func(p *piece, token int) bool { return (p.tokens.lo+token)%chunk == 0 }
			sums = append(sums, runningSum{fmt.Sprint(" within chunks of ", chunk), restarts})
		}
	}

	// The difference of two running sums has the rounding of the largest.
	rounding := min(largestMagnitude(g.Values)*roundoff[g.Type], tolerances[safetensors.BF16])
	var all []hypothesis
	for _, sum := range sums {
		const advice = ". Save each token's own log decay"
		cause := g.Name + " was saved as a running sum" + sum.extent
		natural := gateForm(cause+advice, func(p *piece) { sum.undo(p, rounding) })
		binary := gateForm(cause+", in base 2"+advice, func(p *piece) {
			sum.undo(p, rounding)
			fromBase2(p)
		})
		natural.retolerate = func(usual float64) float64 { return usual + rounding }
		binary.retolerate = natural.retolerate
		all = append(all, natural, binary)
	}
	return all
}

func largestMagnitude(v dump.Values) float64 {
	var largest float64
	v.All(func(x float64) bool {
		largest = max(largest, math.Abs(x))
		return true
	})
	return largest
}

// undo replaces a piece's sums by their differences. Gates that were not a running sum give a
// positive difference at once, which the oracle refuses before it does any work.
func (s runningSum) undo(p *piece, rounding float64) {
	sums := slices.Collect(slices.Chunk(p.in.G.Data(), p.in.G.Stride(1)))
	for token, own := range slices.Backward(sums) {
		switch {
		case s.restarts(p, token):
		case token > 0:
			floats.Sub(own, sums[token-1])
		default:
			previous := p.withTokens(span{p.tokens.lo - 1, p.tokens.lo})
			floats.Sub(own, previous.load(dump.Operand(rule.G)).Data())
		}
	}
	// A parallel scan can round a sum upwards, and so make a gate of 0 look positive.
	update(p.in.G, func(g float64) float64 {
		if g <= 4*rounding {
			return min(g, 0)
		}
		return g
	})
}
