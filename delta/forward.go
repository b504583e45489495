package delta

import (
	"github.com/linattn/linattn/internal/scan"
	"github.com/linattn/linattn/internal/simd"
)

var operator = scan.Operator{
	Forward: scan.Pass{
		New:  func() scan.Tiler { return new(forward) },
		Uses: []scan.Stream{scan.O, scan.Q, scan.V, scan.K, scan.Beta},
	},
	Values: scan.Pass{
		New:  func() scan.Tiler { return new(residuals) },
		Uses: []scan.Stream{scan.Solved, scan.V, scan.K, scan.Beta},
		For:  []scan.Stream{scan.DQ, scan.DK, scan.DBeta, scan.DG},
	},
	Keys: scan.Pass{
		New:  func() scan.Tiler { return new(keyGradients) },
		Uses: []scan.Stream{scan.PartOfDK, scan.SolvedKeys, scan.DV, scan.Solved, scan.K, scan.DO, scan.Q, scan.Beta},
		For:  []scan.Stream{scan.DK, scan.DV, scan.DBeta, scan.DG},
	},
	Queries: scan.Pass{
		New:  func() scan.Tiler { return new(queryGradients) },
		Uses: []scan.Stream{scan.DK, scan.PartOfDK, scan.SolvedKeys, scan.DQ, scan.Q, scan.DO, scan.Solved, scan.K, scan.Beta},
		For:  []scan.Stream{scan.DQ, scan.DK, scan.DG},
	},
	LongestChunk: 256,
	Memory:       0.3,
}

// A correction is the write that makes this the delta rule. It reads the state at
// a key, and writes -β times what it found back to the same key.
type correction struct {
	k         normed
	minusBeta simd.Mat // a column
	betas     [scan.TileSize]float32
	r, v      simd.Buffer
}

func (c *correction) load(t *scan.Tile) *scan.Keys {
	if c.minusBeta = simd.ColumnOf(c.betas[:t.Len]); t.Has(scan.Beta) {
		t.LoadScaled(c.minusBeta, scan.Beta, -1)
	} else {
		simd.Fill(c.minusBeta, -1)
	}
	return c.k.load(t, scan.K)
}

// write takes r, the reads without the tile's own corrections. It adds those by
// forward substitution, and writes and returns -β·r.
func (c *correction) write(t *scan.Tile, r simd.Mat) simd.Mat {
	k := &c.k.Keys
	if t.Len > 1 {
		w := t.Scores(k, k)
		simd.ScaleRows(w, c.minusBeta, w)
		simd.Substitute(r, w.Columns(1, t.Len-1))
	}
	values := t.Write(k)
	simd.ScaleRows(values, c.minusBeta, r)
	return values
}

// advance writes a tile's tokens, and returns their residuals:
//
//	rₜ = S′ₜᵀkₜ - vₜ        uₜ = -βₜrₜ        Sₜ = S′ₜ + kₜuₜᵀ
func (c *correction) advance(t *scan.Tile) simd.Mat {
	r := t.Scratch(&c.r, scan.V)
	t.Read(r, c.load(t), 1)
	simd.Subtract(r, r, t.Rows(&c.v, scan.V))
	c.write(t, r)
	return r
}

// forward computes oₜ = scale·Sₜᵀqₜ.
type forward struct {
	correction
	q normed
}

func (p *forward) Tile(t *scan.Tile) {
	p.advance(t)
	for r := range t.Readers() {
		t.StoreRead(scan.O.Of(r), p.q.load(t, scan.Q.Of(r)), t.Scale())
	}
}
