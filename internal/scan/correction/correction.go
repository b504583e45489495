// Package correction has the part of a sweep that makes it a delta rule. A token reads the state
// at its key, and writes back a share β of the difference between its value and what it found:
//
//	S′ₜ = diag(aₜ)·Sₜ₋₁        rₜ = S′ₜᵀkₜ - vₜ        uₜ = -βₜrₜ        Sₜ = S′ₜ + kₜuₜᵀ
//
// A rule says which of its streams play the parts of k and v, and adds its own reads.
package correction

import (
	"github.com/linattn/linattn/internal/rule"
	"github.com/linattn/linattn/internal/scan"
	"github.com/linattn/linattn/internal/simd"
)

// Roles says which streams of a rule play which part.
type Roles struct {
	Key, Value scan.Stream

	// Each reader adds Query·(scale·AtRead)ᵀ to the gradient at the state.
	Query, AtRead scan.Stream
}

// These streams are the scratch that the sweeps of the backward pass store for later ones.
const (
	residuals = scan.Scratch + iota // r, from the Values sweep
	minusW                          // -w, from the Keys sweep
	partOfDK                        // from the Keys sweep
)

// Scratch describes those streams, given the widths of a key and of a value.
func Scratch(key, value *rule.Axis) []scan.ScratchStream {
	return []scan.ScratchStream{{Width: value}, {Width: value}, {Width: key}}
}

// LongestChunk is the longest chunk that keeps the promised accuracy.
const LongestChunk = 256

// A Correction makes the delta rule's writes. Only its Roles need setting.
type Correction struct {
	Roles

	k                            Normed
	betaBuffer, rBuffer, vBuffer simd.Buffer
}

// tokens is what a window's tokens need for their writes.
type tokens struct {
	k         *scan.Keys
	minusBeta simd.Mat // a column
}

func (c *Correction) load(w *scan.Window) tokens {
	minusBeta := simd.ColumnOf(c.betaBuffer.Floats(w.Len))
	if w.Has(scan.Beta) {
		w.LoadScaled(minusBeta, scan.Beta, -1)
	} else {
		w.Kernels.Fill(minusBeta, -1)
	}
	return tokens{k: c.k.Load(w, c.Key), minusBeta: minusBeta}
}

// solveAndWrite takes r as read without the tile's own corrections, and adds those to it by forward
// substitution, with the weights from that read. It then writes -β·r to the state, and returns those values.
func (x tokens) solveAndWrite(t *scan.Tile, r, weights simd.Mat) simd.Mat {
	if t.Len > 1 {
		t.Kernels.ScaleRows(weights, x.minusBeta, weights)
		t.Kernels.Substitute(r, weights.Columns(1, t.Len-1))
	}
	values := t.Write(x.k)
	t.Kernels.ScaleRows(values, x.minusBeta, r)
	return values
}

// Advance makes the writes of a tile's tokens, and returns their residuals r.
func (c *Correction) Advance(t *scan.Tile) simd.Mat {
	x := c.load(t.Window)
	r := t.Scratch(&c.rBuffer, c.Value)
	weights := t.ReadBeforeWrite(r, x.k, x.k)
	t.Kernels.Subtract(r, r, t.Rows(&c.vBuffer, c.Value))
	x.solveAndWrite(t, r, weights)
	return r
}

// StepWrites returns the write of a single token, whose value is u = -β·(S′ᵀk - v).
func (c *Correction) StepWrites(s *scan.Step) scan.Writes {
	x := c.load(s.Window)
	return scan.Writes{Feedback: scan.Feedback{
		Keys:    x.k.Mat,
		Probes:  s.Decayed(&c.rBuffer, x.k.Mat),
		Targets: s.Rows(&c.vBuffer, c.Value),
		Rates:   x.minusBeta,
	}}
}
