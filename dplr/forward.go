package dplr

import (
	"github.com/linattn/linattn/internal/scan"
	"github.com/linattn/linattn/internal/simd"
)

// feedBack reads the state with x at each token, and has the sweep's next token write what was
// read, with that token's keys. It returns the values that the tile's tokens wrote.
func feedBack(t *scan.Tile, b *simd.Buffer, x, keys *scan.Keys) simd.Mat {
	// The first row is the last read of the previous tile, and this tile's reads follow.
	reads := t.Scratch(b, scan.V).Top(1 + t.Len)
	t.Kernels.Copy(reads.Top(1), t.Carry())
	weights := t.ReadBeforeWrite(reads.RowRange(1, t.Len), x, keys)
	// Those reads lack the writes that the tile is about to make, which substitution adds.
	t.Kernels.Substitute(reads, weights)
	t.Kernels.Copy(t.Carry(), reads.RowRange(t.Len, 1))

	written := t.Write(keys)
	t.Kernels.Copy(written, reads)
	return written
}

// A transition makes the writes of a tile's tokens:
//
//	uₜ = Sₜ₋₁ᵀaₜ        Sₜ = diag(exp(gₜ))·Sₜ₋₁ + kₜvₜᵀ + bₜuₜᵀ
type transition struct {
	k, a, b scan.Keys
	u       simd.Buffer
}

// Lead reads the first token's u from the initial state.
func (p *transition) Lead(t *scan.Tile) { t.Read(t.Carry(), p.a.Load(t.Window, nextA), 1) }

// advance returns u.
func (p *transition) advance(t *scan.Tile) simd.Mat {
	t.WriteStreams(&p.k, scan.K, scan.V, 1)
	a, b := p.a.Load(t.Window, nextA), p.b.Load(t.Window, streamB)
	return feedBack(t, &p.u, a, b)
}

// outputs computes oₜ = scale·Sₜᵀqₜ.
type outputs struct {
	transition
	q scan.Keys
}

func (p *outputs) Tile(t *scan.Tile) {
	p.advance(t)
	t.StoreOutputs(&p.q)
}

// step computes the same for a single token.
type step struct {
	q          scan.Keys
	k, v, a, b simd.Buffer
}

func (p *step) Step(s *scan.Step) {
	writes := scan.Writes{
		Keys:     s.Rows(&p.k, scan.K),
		Values:   s.Rows(&p.v, scan.V),
		Feedback: scan.Feedback{Keys: s.Rows(&p.b, streamB), Probes: s.Rows(&p.a, streamA)},
	}
	s.Finish(writes, &p.q)
}
