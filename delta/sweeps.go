package delta

import (
	"github.com/linattn/linattn/internal/rule"
	"github.com/linattn/linattn/internal/scan"
	"github.com/linattn/linattn/internal/scan/correction"
	"github.com/linattn/linattn/internal/simd"
)

var declaration = rule.Register(&rule.Rule{
	Name: "delta",
	Operands: rule.Operands{
		rule.Q:          rule.Queries,
		rule.K:          rule.Keys,
		rule.V:          rule.Values,
		rule.Beta:       rule.Betas,
		rule.G:          rule.KeyGates,
		rule.State:      rule.InitialStates,
		rule.O:          rule.Outputs,
		rule.FinalState: rule.FinalStates,
	},
	HasNorm: true,
	Engine:  &operator,
})

var roles = correction.Roles{Key: scan.K, Value: scan.V, Query: scan.Q, AtRead: scan.DO}

var operator = scan.Operator{
	Outputs: scan.Sweep{
		New:    func() scan.Tiler { return newOutputs() },
		Writes: 1,
		Uses:   []scan.Stream{scan.O, scan.Q, scan.V, scan.K, scan.Beta},
	},
	NewStepper:      func() scan.Stepper { return newOutputs() },
	Values:          correction.ValuesSweep(roles),
	Keys:            correction.KeysSweep(roles),
	Queries:         correction.QueriesSweep(roles, func() scan.Tiler { return new(queryGradients) }),
	Scratch:         correction.Scratch(rule.KeyWidth, rule.ValueWidth),
	SplitsByColumns: true,
	LongestChunk:    correction.LongestChunk,
	Memory:          0.3,
}

// outputs makes the delta rule's writes, and computes oₜ = scale·Sₜᵀqₜ.
type outputs struct {
	writes correction.Correction
	q      correction.Normed
}

func newOutputs() *outputs { return &outputs{writes: correction.Correction{Roles: roles}} }

func (p *outputs) Tile(t *scan.Tile) {
	p.writes.Advance(t)
	t.StoreOutputs(&p.q)
}

func (p *outputs) Step(s *scan.Step) { s.Finish(p.writes.StepWrites(s), &p.q) }

// queryGradients computes dqₜ = Sₜ(scale·doₜ), and takes it back through the norm.
type queryGradients struct {
	q  correction.Normed
	dq simd.Buffer
}

func (p *queryGradients) Tile(t *scan.Tile) {
	dq := t.Scratch(&p.dq, scan.DQ)
	for r := range t.Readers() {
		do := t.WholeTile(scan.DO.Of(r), t.Scale())
		q := p.q.Load(t.Window, scan.Q.Of(r))
		t.Gradient(dq, q.Mat, do, scan.AfterWrites)
		p.q.StoreGradient(t.Window, scan.DQ.Of(r), dq)
	}
}
