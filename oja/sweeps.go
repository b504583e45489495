package oja

import (
	"github.com/linattn/linattn/internal/operand"
	"github.com/linattn/linattn/internal/rule"
	"github.com/linattn/linattn/internal/scan"
	"github.com/linattn/linattn/internal/scan/correction"
	"github.com/linattn/linattn/internal/simd"
)

var declaration = rule.Register(&rule.Rule{
	Name: "oja",
	Operands: rule.Operands{
		rule.Q:    rule.Queries,
		rule.K:    rule.Keys,
		rule.V:    rule.Values,
		rule.Beta: rule.Betas,
		rule.G: {
			Name:             "GV",
			DumpName:         "gv",
			Axes:             rule.Values.Axes,
			OptionalLastAxis: true,
			Legal:            operand.Gates,
		},
		rule.State:      rule.InitialStates,
		rule.O:          rule.Outputs,
		rule.FinalState: rule.FinalStates,
	},
	Engine: &operator,
})

// The engine runs the delta rule on R = Sᵀ, with v for its keys and k for its values. The output
// is then the transposed read R·q. A loss sees it through doᵀ·R·q, so in the backward pass do takes
// the place of the delta rule's query, and q that of the gradient at its read.
var roles = correction.Roles{Key: scan.V, Value: scan.K, Query: scan.DO, AtRead: scan.Q}

var operator = scan.Operator{
	Outputs: scan.Sweep{
		New:    func() scan.Tiler { return newOutputs() },
		Writes: 1,
		Uses:   []scan.Stream{scan.O, scan.Q, scan.K, scan.V, scan.Beta},
	},
	NewStepper:   func() scan.Stepper { return newOutputs() },
	Values:       correction.ValuesSweep(roles),
	Keys:         correction.KeysSweep(roles),
	Queries:      correction.QueriesSweep(roles, func() scan.Tiler { return new(queryGradients) }),
	Scratch:      correction.Scratch(rule.ValueWidth, rule.KeyWidth),
	Transposed:   true,
	LongestChunk: correction.LongestChunk,
	Memory:       0.3,
}

// outputs makes the writes, and computes oₜ = Rₜ(scale·qₜ).
type outputs struct {
	writes correction.Correction
	q, o   simd.Buffer
}

func newOutputs() *outputs { return &outputs{writes: correction.Correction{Roles: roles}} }

func (p *outputs) Tile(t *scan.Tile) {
	p.writes.Advance(t)
	for r := range t.Readers() {
		o := t.Target(&p.o, scan.O.Of(r))
		t.ReadTransposed(o, t.WholeTile(scan.Q.Of(r), t.Scale()))
		t.Store(scan.O.Of(r), o)
	}
}

func (p *outputs) Step(s *scan.Step) {
	s.Update(p.writes.StepWrites(s), func(state simd.Mat) {
		for r := range s.Readers() {
			o := s.Target(&p.o, scan.O.Of(r))
			s.ReadTransposed(o, s.Rows(&p.q, scan.Q.Of(r)), state, s.Scale())
			s.Store(scan.O.Of(r), o)
		}
	})
}

// queryGradients computes dqₜ = scale·Rₜᵀdoₜ.
type queryGradients struct {
	do scan.Keys
	o  simd.Buffer
}

func (p *queryGradients) Tile(t *scan.Tile) {
	for r := range t.Readers() {
		do := p.do.Load(t.Window, scan.DO.Of(r))
		t.StoreRead(scan.DQ.Of(r), do, t.Scale())
		if t.Wants(scan.DG) {
			// The gates' gradient needs do⊙o, so the output is computed again.
			o := t.Scratch(&p.o, scan.O)
			t.Gradient(o, do.Mat, t.WholeTile(scan.Q.Of(r), t.Scale()), scan.AfterWrites)
		}
	}
}
