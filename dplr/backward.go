package dplr

import (
	"github.com/linattn/linattn/internal/scan"
	"github.com/linattn/linattn/internal/simd"
)

// values stores u for the other sweeps.
type values struct{ transition }

func (p *values) Tile(t *scan.Tile) { t.Store(streamU, p.advance(t)) }

// keyGradients runs the same kind of rule backwards in time, with a and b exchanged:
//
//	dSₜ = diag(exp(gₜ₊₁))·dSₜ₊₁ + qₜ(scale·doₜ)ᵀ + aₜ₊₁duₜ₊₁ᵀ
//	duₜ = dSₜᵀbₜ        dvₜ = dSₜᵀkₜ        dkₜ = dSₜvₜ        dbₜ = dSₜuₜ
type keyGradients struct {
	q       scan.ByReader[scan.Keys]
	k, a, b scan.Keys
	du      simd.Buffer
}

func (p *keyGradients) Tile(t *scan.Tile) {
	for r := range t.Readers() {
		t.WriteStreams(p.q.Of(r), scan.Q.Of(r), scan.DO.Of(r), t.Scale())
	}
	k := p.k.Load(t.Window, scan.K)
	a, b := p.a.Load(t.Window, nextA), p.b.Load(t.Window, streamB)
	t.Store(nextDU, feedBack(t, &p.du, b, a))
	t.StoreRead(scan.DV, k, 1)
	t.StoreGradient(scan.DK, k.Mat, scan.V, 1)
	t.StoreGradient(streamDB, b.Mat, streamU, 1)
}

// Lead adds the first token's a·duᵀ to the gradient at the initial state.
func (p *keyGradients) Lead(t *scan.Tile) {
	du := t.Write(p.a.Load(t.Window, nextA))
	t.Kernels.Copy(du, t.Carry())
	t.Store(nextDU, du)
}

// queryGradients computes
//
//	dqₜ = Sₜ(scale·doₜ)        daₜ₊₁ = Sₜduₜ₊₁
type queryGradients struct {
	k, b scan.Keys
	x    simd.Buffer
}

// Lead computes the first token's da, from the initial state.
func (p *queryGradients) Lead(t *scan.Tile) { p.storeNextDA(t) }

func (p *queryGradients) Tile(t *scan.Tile) {
	t.WriteStreams(&p.k, scan.K, scan.V, 1)
	t.WriteStreams(&p.b, streamB, streamU, 1)
	for r := range t.Readers() {
		q := t.Rows(&p.x, scan.Q.Of(r))
		t.StoreGradient(scan.DQ.Of(r), q, scan.DO.Of(r), t.Scale())
	}
	p.storeNextDA(t)
}

func (p *queryGradients) storeNextDA(t *scan.Tile) {
	t.StoreGradient(nextDA, t.Rows(&p.x, nextA), nextDU, 1)
}
