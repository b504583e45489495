package judge

// The hypotheses in this file are that the gates were saved in another form.

import (
	"fmt"
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/linattn/linattn/internal/checkpoint/safetensors"
	"github.com/linattn/linattn/internal/rule"
	"github.com/linattn/linattn/tensor"
)

func (c *Case) gateForm(cause string, edit func(*piece)) hypothesis {
	return hypothesis{cause: cause, options: c.Options, variation: variation{edit: edit}, claims: allButGateGradients}
}

// illegalGates returns the forms that make gates positive.
func (c *Case) illegalGates() []hypothesis {
	p, err := c.File.Problem(c.Options)
	if err != nil {
		return nil
	}
	g, gamma := p.HasIllegalGate(rule.G), p.HasIllegalGate(rule.Gamma)
	if !g && !gamma {
		return nil
	}
	undo := func(f func(float64) float64) func(*piece) {
		return func(p *piece) {
			if g {
				update(p.in.G, f)
			}
			if gamma {
				update(p.in.Gamma, f)
			}
		}
	}
	return []hypothesis{
		c.gateForm("the gates were saved as positive slopes. Save their negatives", undo(func(g float64) float64 { return -g })),
		c.gateForm("the gate was saved as exp(g). Save its logarithm", undo(math.Log)),
	}
}

// gateForms returns the forms that leave gates legal.
func (e *evidence) gateForms() (all []hypothesis) {
	g := e.p.Tensors["g"]
	if g.Values != nil || e.p.Input(rule.Gamma) != nil {
		all = append(all, e.gateForm("the kernel takes the gates in base 2. Save them times ln 2", fromBase2))
		// That cannot be what puts a bfloat16 kernel past its tolerance.
		if e.p.Tensors["v"].Type != safetensors.BF16 {
			all = append(all, e.gateForm("the kernel rounds the gates to bfloat16. Save them in that type", toBFloat16))
		}
	}
	if g.Values == nil {
		return all
	}
	// The difference of two running sums has the rounding of the largest.
	var largest float64
	g.Values.All(func(g float64) bool {
		largest = max(largest, -g)
		return true
	})
	slack := min(largest*roundoff[g.Type], tolerances[safetensors.BF16])
	add := func(extent string, restarts func(p *piece, token int) bool) {
		const advice = ". Save each token's own log decay"
		natural := e.gateForm(g.Name+" was saved as a running sum"+extent+advice, func(p *piece) { fromRunningSum(p, restarts, slack) })
		binary := e.gateForm(g.Name+" was saved as a running sum"+extent+", in base 2"+advice, func(p *piece) {
			fromRunningSum(p, restarts, slack)
			fromBase2(p)
		})
		natural.slack, binary.slack = slack, slack
		all = append(all, natural, binary)
	}
	add("", func(p *piece, token int) bool { return p.before+token == 0 })
	if e.p.N > e.p.B {
		add(" across the sequences", func(p *piece, token int) bool { return p.Start+token == 0 })
	}
	for _, chunk := range e.chunks() {
		if chunk < e.p.T {
			add(fmt.Sprint(" within chunks of ", chunk), func(p *piece, token int) bool { return (p.before+token)%chunk == 0 })
		}
	}
	return all
}

// roundoff has the largest relative error of rounding to each type.
var roundoff = map[safetensors.Type]float64{
	safetensors.F64: 0x1p-53, safetensors.F32: 0x1p-24, safetensors.F16: 0x1p-11, safetensors.BF16: 0x1p-8,
}

func updateGates(p *piece, f func(float64) float64) {
	update(p.in.G, f)
	update(p.in.Gamma, f)
}

func fromBase2(p *piece) { updateGates(p, func(g float64) float64 { return g * math.Ln2 }) }

func toBFloat16(p *piece) {
	updateGates(p, func(g float64) float64 { return float64(tensor.NewBFloat16(float32(g)).Float32()) })
}

// fromRunningSum takes differences. Gates that were not a running sum give a positive
// one at once, which the oracle refuses before it does any work.
func fromRunningSum(p *piece, restarts func(p *piece, token int) bool, slack float64) {
	gates, width := p.in.G.Data(), p.in.G.Stride(1)
	for token := p.Len - 1; token >= 0; token-- {
		switch own := gates[token*width:][:width]; {
		case restarts(p, token):
		case token > 0:
			floats.Sub(own, gates[(token-1)*width:][:width])
		default:
			previous := *p
			previous.Start, previous.Len = p.Start-1, 1
			floats.Sub(own, previous.load("g").Data())
		}
	}
	// A parallel scan can round a sum upwards.
	update(p.in.G, func(g float64) float64 {
		if g <= 4*slack {
			return min(g, 0)
		}
		return g
	})
}
