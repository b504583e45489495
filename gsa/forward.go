package gsa

import (
	"github.com/linattn/linattn/internal/scan"
	"github.com/linattn/linattn/internal/simd"
)

// parts returns A and B.
func parts(t *scan.Tile) (slotKeys, slotValues *scan.Part) { return t.Parts[0], t.Parts[1] }

// writeTokens adds s·kᵀ to A and s·vᵀ to B, and loads s into the given Keys.
func writeTokens(t *scan.Tile, s *scan.Keys) {
	slotKeys, slotValues := parts(t)
	s.Load(t.Window, streamS)
	t.Load(slotKeys.Write(s), scan.K)
	t.Load(slotValues.Write(s), scan.V)
}

// outputs computes
//
//	zₜ = Aₜ(scale·qₜ)        pₜ = softmax(zₜ)        oₜ = Bₜᵀpₜ
type outputs struct {
	s       scan.Keys
	softmax softmax
}

func (p *outputs) Tile(t *scan.Tile) {
	slotKeys, slotValues := parts(t)
	writeTokens(t, &p.s)
	for r := range t.Readers() {
		z := p.softmax.scores(t.Window)
		slotKeys.ReadTransposed(z, t.WholeTile(scan.Q.Of(r), t.Scale()))
		slotValues.StoreRead(scan.O.Of(r), p.softmax.weigh(t.Window, z), 1)
	}
}

// step computes the same for a single token.
type step struct {
	softmax              softmax
	s, q, o, keyAndValue simd.Buffer
}

func (p *step) Step(s *scan.Step) {
	keyWidth, valueWidth := s.Width(scan.K), s.Width(scan.V)
	written := p.keyAndValue.Mat(s.Len, keyWidth+valueWidth)
	s.Load(written.Columns(0, keyWidth), scan.K)
	s.Load(written.Columns(keyWidth, valueWidth), scan.V)

	s.Update(scan.Writes{Keys: s.Rows(&p.s, streamS), Values: written}, func(state simd.Mat) {
		slotKeys, slotValues := state.Columns(0, keyWidth), state.Columns(keyWidth, valueWidth)
		for r := range s.Readers() {
			z := p.softmax.scores(s.Window)
			s.ReadTransposed(z, s.Rows(&p.q, scan.Q.Of(r)), slotKeys, s.Scale())
			o := s.Target(&p.o, scan.O.Of(r))
			s.Read(o, p.softmax.weigh(s.Window, z).Mat, slotValues)
			s.Store(scan.O.Of(r), o)
		}
	})
}
