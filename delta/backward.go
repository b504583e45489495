package delta

import (
	"github.com/linattn/linattn/internal/scan"
	"github.com/linattn/linattn/internal/simd"
)

// Once u and w are known, the backward pass is gla's with u for the values and one
// more reader: k, whose gradient is -w, and which reads before its own token's write.

// residuals stores rₜ, from which the other sweeps get uₜ = -βₜrₜ.
type residuals struct{ correction }

func (p *residuals) Tile(t *scan.Tile) { t.Store(scan.Solved, p.advance(t)) }

// keyGradients runs a delta rule backwards in time:
//
//	dSₜ += qₜ(scale·doₜ)ᵀ        duₜ = dSₜᵀkₜ        wₜ = βₜduₜ        dS′ₜ = dSₜ - kₜwₜᵀ
//	dvₜ = wₜ        dβₜ = -⟨duₜ, rₜ⟩
//
// It stores -w, and dSₜuₜ as the first part of dkₜ.
type keyGradients struct {
	correction
	q             scan.ByReader[normed]
	du, u, dk, dv simd.Buffer
	dBeta         [scan.TileSize]float32
}

func (p *keyGradients) Tile(t *scan.Tile) {
	for r := range t.Readers() {
		t.LoadScaled(t.Write(p.q.Of(r).load(t, scan.Q.Of(r))), scan.DO.Of(r), t.Scale())
	}
	k, du := p.load(t), t.Scratch(&p.du, scan.V)
	t.Read(du, k, 1)
	minusW := p.write(t, du)
	if t.Wants(scan.DV) {
		dv := t.Target(&p.dv, scan.DV)
		simd.Scale(dv, minusW, -1)
		t.Store(scan.DV, dv)
	}
	if t.Wants(scan.DBeta) {
		dBeta := p.dBeta[:t.Len]
		clear(dBeta)
		simd.AddDots(simd.ColumnOf(dBeta), du, t.Rows(&p.r, scan.Solved))
		negate(dBeta)
		t.Store(scan.DBeta, simd.ColumnOf(dBeta))
	}
	if t.Wants(scan.DK, scan.DG) {
		u, dk := t.Scratch(&p.u, scan.V), t.Target(&p.dk, scan.PartOfDK)
		simd.ScaleRows(u, p.minusBeta, t.Rows(&p.r, scan.Solved))
		t.Gradient(dk, k.Mat, u, scan.BeforeLastWrite)
		t.Store(scan.PartOfDK, dk)
		t.Store(scan.SolvedKeys, minusW)
	}
}

// queryGradients computes
//
//	dqₜ = Sₜ(scale·doₜ)        dkₜ = dSₜuₜ - S′ₜwₜ
type queryGradients struct {
	correction
	q          normed
	y, d, part simd.Buffer
}

func (p *queryGradients) Tile(t *scan.Tile) {
	k := p.load(t)
	simd.ScaleRows(t.Write(k), p.minusBeta, t.Rows(&p.r, scan.Solved))
	y, d := t.Scratch(&p.y, scan.V), t.Scratch(&p.d, scan.K)
	for r := 0; t.Wants(scan.DQ, scan.DG) && r < t.Readers(); r++ {
		t.LoadScaled(y, scan.DO.Of(r), t.Scale())
		t.Gradient(d, p.q.load(t, scan.Q.Of(r)).Mat, y, scan.AfterWrites)
		p.q.store(t, scan.DQ.Of(r), d)
	}
	if t.Wants(scan.DK, scan.DG) {
		t.Load(y, scan.SolvedKeys)
		t.Gradient(d, k.Mat, y, scan.BeforeLastWrite)
		simd.Add(d, d, t.Rows(&p.part, scan.PartOfDK))
		p.k.store(t, scan.DK, d)
	}
}
