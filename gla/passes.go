package gla

import (
	"github.com/linattn/linattn/internal/scan"
	"github.com/linattn/linattn/internal/simd"
)

var operator = scan.Operator{
	Forward: scan.Pass{
		New:  func() scan.Tiler { return new(forward) },
		Uses: []scan.Stream{scan.O, scan.Q, scan.V, scan.K},
	},
	Keys: scan.Pass{
		New:  func() scan.Tiler { return new(keyGradients) },
		Uses: []scan.Stream{scan.DV, scan.DK, scan.V, scan.K, scan.DO, scan.Q},
		For:  []scan.Stream{scan.DK, scan.DV, scan.DG},
	},
	Queries: scan.Pass{
		New:  func() scan.Tiler { return new(queryGradients) },
		Uses: []scan.Stream{scan.DQ, scan.Q, scan.DO, scan.V, scan.K},
		For:  []scan.Stream{scan.DQ, scan.DG},
	},
	Memory: 0.04,
}

// forward computes
//
//	Sₜ = diag(aₜ)·Sₜ₋₁ + kₜvₜᵀ        oₜ = scale·Sₜᵀqₜ
type forward struct{ q, k scan.Keys }

func (p *forward) Tile(t *scan.Tile) {
	t.Load(t.Write(t.LoadKeys(&p.k, scan.K)), scan.V)
	for r := range t.Readers() {
		t.StoreRead(scan.O.Of(r), t.LoadKeys(&p.q, scan.Q.Of(r)), t.Scale())
	}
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
		t.LoadScaled(t.Write(t.LoadKeys(p.q.Of(r), scan.Q.Of(r))), scan.DO.Of(r), t.Scale())
	}
	k := t.LoadKeys(&p.k, scan.K)
	t.StoreGradient(scan.DK, k.Mat, scan.V, 1)
	t.StoreRead(scan.DV, k, 1)
}

// queryGradients computes dqₜ = Sₜ(scale·doₜ).
type queryGradients struct {
	k scan.Keys
	q simd.Buffer
}

func (p *queryGradients) Tile(t *scan.Tile) {
	t.Load(t.Write(t.LoadKeys(&p.k, scan.K)), scan.V)
	for r := range t.Readers() {
		t.StoreGradient(scan.DQ.Of(r), t.Rows(&p.q, scan.Q.Of(r)), scan.DO.Of(r), t.Scale())
	}
}
