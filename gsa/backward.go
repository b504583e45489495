package gsa

import (
	"github.com/linattn/linattn/internal/scan"
	"github.com/linattn/linattn/internal/simd"
)

// readerGradients goes forwards, and takes each output's gradient back through its softmax:
//
//	dpₜ = Bₜdoₜ        dzₜ = pₜ⊙(dpₜ - ⟨pₜ, dpₜ⟩)        dqₜ = scale·Aₜᵀdzₜ
//
// It stores p and dz for the next sweep. It also counts the readers' terms of the gates' gradient,
// p⊙dp′ + dz⊙z′, where a prime marks the share that came from earlier tokens.
type readerGradients struct {
	s, dz    scan.Keys
	softmax  softmax
	earlierZ simd.Buffer
}

func (p *readerGradients) Tile(t *scan.Tile) {
	slotKeys, slotValues := parts(t)
	writeTokens(t, &p.s)
	for r := range t.Readers() {
		z, earlierZ := p.softmax.scores(t.Window), t.Scratch(&p.earlierZ, streamS)
		q := t.WholeTile(scan.Q.Of(r), t.Scale())
		t.Kernels.Copy(earlierZ, slotKeys.ReadEarlierTransposed(z, q, scan.AfterWrites))
		weights := p.softmax.weigh(t.Window, z).Mat

		p.dz.Claim(t.Window, streamDZ)
		do := t.WholeTile(scan.DO.Of(r), 1)
		earlierDP := slotValues.ReadEarlierTransposed(p.dz.Mat, do, scan.AfterWrites)
		p.softmax.gradient(t.Window, p.dz.Mat, weights)

		t.AddGateTerms(weights, earlierDP)
		t.AddGateTerms(p.dz.Mat, earlierZ)
		t.Store(streamP.Of(r), weights)
		t.Store(streamDZ.Of(r), p.dz.Mat)
		slotKeys.StoreRead(scan.DQ.Of(r), &p.dz, t.Scale())
	}
}

// writeGradients computes, backwards in time,
//
//	dAₜ = Dₜ₊₁·dAₜ₊₁ + dzₜ(scale·qₜ)ᵀ        dBₜ = Dₜ₊₁·dBₜ₊₁ + pₜdoₜᵀ
//	dsₜ = dAₜkₜ + dBₜvₜ        dkₜ = dAₜᵀsₜ        dvₜ = dBₜᵀsₜ
type writeGradients struct {
	dz, weights    scan.ByReader[scan.Keys]
	s              scan.Keys
	ds, fromValues simd.Buffer
}

func (p *writeGradients) Tile(t *scan.Tile) {
	slotKeys, slotValues := parts(t)
	for r := range t.Readers() {
		slotKeys.WriteStreams(p.dz.Of(r), streamDZ.Of(r), scan.Q.Of(r), t.Scale())
		slotValues.WriteStreams(p.weights.Of(r), streamP.Of(r), scan.DO.Of(r), 1)
	}
	s := p.s.Load(t.Window, streamS)
	slotKeys.StoreRead(scan.DK, s, 1)
	slotValues.StoreRead(scan.DV, s, 1)
	if t.Wants(streamDS, scan.DG) {
		ds, fromValues := t.Target(&p.ds, streamDS), t.Scratch(&p.fromValues, streamDS)
		slotKeys.Gradient(ds, s.Mat, t.WholeTile(scan.K, 1), scan.AfterWrites)
		slotValues.Gradient(fromValues, s.Mat, t.WholeTile(scan.V, 1), scan.AfterWrites)
		t.Kernels.Add(ds, ds, fromValues)
		t.Store(streamDS, ds)
	}
}
