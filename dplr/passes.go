package dplr

import (
	"github.com/linattn/linattn/internal/scan"
	"github.com/linattn/linattn/internal/simd"
)

// aₜ₊₁ reads Sₜ just as qₜ does, so these passes count it as token t's: a tile's rows of
// A and DA are those of the next tokens, and a lead token reads the initial state for
// the first. What it reads, uₜ₊₁, is a value that the next token writes.

var operator = scan.Operator{
	Forward: scan.Pass{
		New:  func() scan.Tiler { return new(forward) },
		Uses: []scan.Stream{scan.O, scan.Q, scan.B, scan.A, scan.V, scan.K},
	},
	Values: scan.Pass{
		New:  func() scan.Tiler { return new(values) },
		Uses: []scan.Stream{scan.Solved, scan.B, scan.A, scan.V, scan.K},
		For:  []scan.Stream{scan.DQ, scan.DA, scan.DB, scan.DG},
	},
	Keys: scan.Pass{
		New: func() scan.Tiler { return new(keyGradients) },
		Uses: []scan.Stream{
			scan.DB, scan.Solved, scan.DK, scan.V, scan.DV, scan.K, scan.SolvedKeys, scan.A, scan.B, scan.DO, scan.Q,
		},
		For: []scan.Stream{scan.DK, scan.DV, scan.DA, scan.DB, scan.DG},
	},
	Queries: scan.Pass{
		New:  func() scan.Tiler { return new(queryGradients) },
		Uses: []scan.Stream{scan.DA, scan.A, scan.SolvedKeys, scan.DQ, scan.Q, scan.DO, scan.Solved, scan.B, scan.V, scan.K},
		For:  []scan.Stream{scan.DQ, scan.DA, scan.DG},
	},
	Lead:         true,
	LongestChunk: 256,
	Memory:       0.3,
}

// feedBack reads the state with x, and writes what each token read with the next
// token's keys. It returns the values that it wrote.
func feedBack(t *scan.Tile, b *simd.Buffer, x, keys *scan.Keys) simd.Mat {
	reads := t.Scratch(b, scan.V).Top(1 + t.Len) // the previous tile's last, then this one's
	simd.Copy(reads.Top(1), t.Carry())
	t.Read(reads.RowRange(1, t.Len), x, 1)
	simd.Substitute(reads, t.Scores(x, keys))
	simd.Copy(t.Carry(), reads.RowRange(t.Len, 1))
	written := t.Write(keys)
	simd.Copy(written, reads)
	return written
}

// A transition writes a tile's tokens:
//
//	uₜ = Sₜ₋₁ᵀaₜ        Sₜ = diag(exp(gₜ))·Sₜ₋₁ + kₜvₜᵀ + bₜuₜᵀ
type transition struct {
	k, a, b scan.Keys
	u       simd.Buffer
}

// advance returns u.
func (p *transition) advance(t *scan.Tile) simd.Mat {
	t.Load(t.Write(t.LoadKeys(&p.k, scan.K)), scan.V)
	a, b := t.LoadKeys(&p.a, scan.A), t.LoadKeys(&p.b, scan.B)
	if !t.Single() {
		return feedBack(t, &p.u, a, b)
	}
	u := t.Write(b)
	t.ReadInitial(u, a)
	return u
}

// forward computes oₜ = scale·Sₜᵀqₜ.
type forward struct {
	transition
	q scan.Keys
}

func (p *forward) Tile(t *scan.Tile) {
	p.advance(t)
	for r := range t.Readers() {
		t.StoreRead(scan.O.Of(r), t.LoadKeys(&p.q, scan.Q.Of(r)), t.Scale())
	}
}

// values stores u for the other sweeps.
type values struct{ transition }

func (p *values) Tile(t *scan.Tile) { t.Store(scan.Solved, p.advance(t)) }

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
		t.LoadScaled(t.Write(t.LoadKeys(p.q.Of(r), scan.Q.Of(r))), scan.DO.Of(r), t.Scale())
	}
	k, a, b := t.LoadKeys(&p.k, scan.K), t.LoadKeys(&p.a, scan.A), t.LoadKeys(&p.b, scan.B)
	t.Store(scan.SolvedKeys, feedBack(t, &p.du, b, a))
	t.StoreRead(scan.DV, k, 1)
	t.StoreGradient(scan.DK, k.Mat, scan.V, 1)
	t.StoreGradient(scan.DB, b.Mat, scan.Solved, 1)
}

// queryGradients computes
//
//	dqₜ = Sₜ(scale·doₜ)        daₜ₊₁ = Sₜduₜ₊₁
type queryGradients struct {
	k, b scan.Keys
	x    simd.Buffer
}

func (p *queryGradients) Tile(t *scan.Tile) {
	t.Load(t.Write(t.LoadKeys(&p.k, scan.K)), scan.V)
	t.Load(t.Write(t.LoadKeys(&p.b, scan.B)), scan.Solved)
	for r := range t.Readers() {
		t.StoreGradient(scan.DQ.Of(r), t.Rows(&p.x, scan.Q.Of(r)), scan.DO.Of(r), t.Scale())
	}
	t.StoreGradient(scan.DA, t.Rows(&p.x, scan.A), scan.SolvedKeys, 1)
}
