package gla

import (
	"github.com/linattn/linattn/internal/operand"
	"github.com/linattn/linattn/internal/rule"
	"github.com/linattn/linattn/internal/scan"
	"github.com/linattn/linattn/internal/simd"
)

var declaration = rule.Register(&rule.Rule{
	Name: "gla",
	Operands: rule.Operands{
		rule.Q:          rule.Queries,
		rule.K:          rule.Keys,
		rule.V:          rule.Values,
		rule.G:          rule.KeyGates,
		rule.Gamma:      {Name: "Gamma", DumpName: "g_gamma", Axes: []*rule.Axis{rule.ValueHeads}, Legal: operand.Gates},
		rule.State:      rule.InitialStates,
		rule.O:          rule.Outputs,
		rule.FinalState: rule.FinalStates,
	},
	Engine: &operator,
})

var operator = scan.Operator{
	Outputs: scan.Sweep{
		New:    func() scan.Tiler { return new(outputs) },
		Writes: 1,
		Uses:   []scan.Stream{scan.O, scan.Q, scan.V, scan.K},
	},
	NewStepper: func() scan.Stepper { return new(step) },
	Keys: scan.Sweep{
		New:             func() scan.Tiler { return new(keyGradients) },
		WritesPerReader: 1,
		Uses:            []scan.Stream{scan.DV, scan.DK, scan.V, scan.K, scan.DO, scan.Q},
		For:             []scan.Stream{scan.DK, scan.DV, scan.DG},
	},
	Queries: scan.Sweep{
		New:    func() scan.Tiler { return new(queryGradients) },
		Writes: 1,
		Uses:   []scan.Stream{scan.DQ, scan.Q, scan.DO, scan.V, scan.K},
		For:    []scan.Stream{scan.DQ, scan.DG},
	},
	SplitsByColumns: true,
	Memory:          0.04,
}

// outputs computes
//
//	Sₜ = diag(aₜ)·Sₜ₋₁ + kₜvₜᵀ        oₜ = scale·Sₜᵀqₜ
type outputs struct{ q, k scan.Keys }

func (p *outputs) Tile(t *scan.Tile) {
	t.WriteStreams(&p.k, scan.K, scan.V, 1)
	t.StoreOutputs(&p.q)
}

// step computes the same for a single token.
type step struct {
	q    scan.Keys
	k, v simd.Buffer
}

func (p *step) Step(s *scan.Step) {
	s.Finish(scan.Writes{Keys: s.Rows(&p.k, scan.K), Values: s.Rows(&p.v, scan.V)}, &p.q)
}

// keyGradients computes, backwards in time,
//
//	dSₜ = diag(aₜ₊₁)·dSₜ₊₁ + qₜ(scale·doₜ)ᵀ        dkₜ = dSₜvₜ        dvₜ = dSₜᵀkₜ
type keyGradients struct {
	q scan.ByReader[scan.Keys]
	k scan.Keys
}

func (p *keyGradients) Tile(t *scan.Tile) {
	for r := range t.Readers() {
		t.WriteStreams(p.q.Of(r), scan.Q.Of(r), scan.DO.Of(r), t.Scale())
	}
	k := p.k.Load(t.Window, scan.K)
	t.StoreGradient(scan.DK, k.Mat, scan.V, 1)
	t.StoreRead(scan.DV, k, 1)
}

// queryGradients computes dqₜ = Sₜ(scale·doₜ).
type queryGradients struct {
	k scan.Keys
	q simd.Buffer
}

func (p *queryGradients) Tile(t *scan.Tile) {
	t.WriteStreams(&p.k, scan.K, scan.V, 1)
	for r := range t.Readers() {
		q := t.Rows(&p.q, scan.Q.Of(r))
		t.StoreGradient(scan.DQ.Of(r), q, scan.DO.Of(r), t.Scale())
	}
}
