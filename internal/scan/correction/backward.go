package correction

import (
	"github.com/linattn/linattn/internal/scan"
	"github.com/linattn/linattn/internal/simd"
)

// Once u and w are known, the backward pass is that of gated linear attention with u for the
// values and one more reader. That reader is k. The gradient at its read is -w, and it reads
// before its own token's write.

// ValuesSweep returns the first sweep of the backward pass. It stores the residuals r, from which
// the other sweeps get u = -β·r.
func ValuesSweep(roles Roles) scan.Sweep {
	return scan.Sweep{
		New:    func() scan.Tiler { return &storeResiduals{Correction{Roles: roles}} },
		Writes: 1,
		Uses:   []scan.Stream{residuals, roles.Value, roles.Key, scan.Beta},
		For:    []scan.Stream{scan.DQ, roles.Key.Gradient(), scan.DBeta, scan.DG},
	}
}

type storeResiduals struct{ Correction }

func (p *storeResiduals) Tile(t *scan.Tile) { t.Store(residuals, p.Advance(t)) }

// KeysSweep returns the second sweep, which is itself a delta rule, backwards in time:
//
//	dSₜ += qₜ(scale·doₜ)ᵀ        duₜ = dSₜᵀkₜ        wₜ = βₜduₜ        dS′ₜ = dSₜ - kₜwₜᵀ
//	dvₜ = wₜ        dβₜ = -⟨duₜ, rₜ⟩
//
// For the third sweep it stores -w, and dSₜuₜ as the first part of dkₜ. The correction's write,
// -kₜwₜᵀ, is the token's last, so that read comes before it.
func KeysSweep(roles Roles) scan.Sweep {
	dKey, dValue := roles.Key.Gradient(), roles.Value.Gradient()
	return scan.Sweep{
		New:             func() scan.Tiler { return &keyGradients{Correction: Correction{Roles: roles}} },
		Writes:          1,
		WritesPerReader: 1,
		Uses:            []scan.Stream{partOfDK, minusW, dValue, residuals, roles.Key, roles.AtRead, roles.Query, scan.Beta},
		For:             []scan.Stream{dKey, dValue, scan.DBeta, scan.DG},
	}
}

type keyGradients struct {
	Correction
	q                    scan.ByReader[Normed]
	du, u, dk, dv, dBeta simd.Buffer
}

func (p *keyGradients) Tile(t *scan.Tile) {
	for r := range t.Readers() {
		t.WriteStreams(p.q.Of(r), p.Query.Of(r), p.AtRead.Of(r), t.Scale())
	}
	x := p.load(t.Window)
	du := t.Scratch(&p.du, p.Value)
	weights := t.ReadBeforeWrite(du, x.k, x.k)
	written := x.solveAndWrite(t, du, weights) // this is -w

	if dValue := p.Value.Gradient(); t.Wants(dValue) {
		dv := t.Target(&p.dv, dValue)
		t.Kernels.Scale(dv, written, -1)
		t.Store(dValue, dv)
	}
	if t.Wants(scan.DBeta) {
		dBeta := p.dBeta.Floats(t.Len)
		minusDots(t.Kernels, dBeta, du, t.Rows(&p.rBuffer, residuals))
		t.Store(scan.DBeta, simd.ColumnOf(dBeta))
	}
	if t.Wants(p.Key.Gradient(), scan.DG) {
		u := t.Scratch(&p.u, p.Value)
		t.Kernels.ScaleRows(u, x.minusBeta, t.Rows(&p.rBuffer, residuals))
		dk := t.Target(&p.dk, partOfDK)
		t.Gradient(dk, x.k.Mat, u, scan.BeforeLastWrite)
		t.Store(partOfDK, dk)
		t.Store(minusW, written)
	}
}

// QueriesSweep returns the third sweep. It makes the writes again, lets a rule's own readers
// compute their gradients, and then finishes the keys':
//
//	dkₜ = dSₜuₜ - S′ₜwₜ
func QueriesSweep(roles Roles, newReaders func() scan.Tiler) scan.Sweep {
	dKey := roles.Key.Gradient()
	return scan.Sweep{
		New: func() scan.Tiler {
			return &queryGradients{Correction: Correction{Roles: roles}, readers: newReaders()}
		},
		Writes: 1,
		Uses:   []scan.Stream{dKey, partOfDK, minusW, scan.DQ, scan.Q, scan.DO, residuals, roles.Key, scan.Beta},
		For:    []scan.Stream{scan.DQ, dKey, scan.DG},
	}
}

type queryGradients struct {
	Correction
	readers  scan.Tiler
	dk, part simd.Buffer
}

func (p *queryGradients) Tile(t *scan.Tile) {
	x := p.load(t.Window)
	u := t.Write(x.k)
	t.Kernels.ScaleRows(u, x.minusBeta, t.Rows(&p.rBuffer, residuals))

	if t.Wants(scan.DQ, scan.DG) {
		p.readers.Tile(t)
	}
	if dKey := p.Key.Gradient(); t.Wants(dKey, scan.DG) {
		dk := t.Scratch(&p.dk, dKey)
		t.Gradient(dk, x.k.Mat, t.WholeTile(minusW, 1), scan.BeforeLastWrite)
		t.Kernels.Add(dk, dk, t.Rows(&p.part, partOfDK))
		p.k.StoreGradient(t.Window, dKey, dk)
	}
}
