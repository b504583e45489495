package scan

import "github.com/linattn/linattn/internal/simd"

// Keys is a tile of vectors of width K that write to the state or read from it.
// Neighbouring heads that share them load them once, and under scalar gates share
// their dot products too. The zero value is ready.
type Keys struct {
	simd.Mat
	buffer   simd.Buffer
	stream   Stream
	load     int // the Tile's count when they were filled
	products []products
	borrows  bool // it has pointed into the caller's memory
}

// products has the dot products of one Keys with another, before any decay.
type products struct {
	loads  [2]int // of the two
	buffer simd.Buffer
}

// Claim makes k stand for the tile's rows of a stream, and reports whether the
// caller must fill it. If not, the head before this one did.
func (t *Tile) Claim(k *Keys, s Stream) (empty bool) {
	if k.load > t.earlier && k.stream == s && t.head.index%t.job.groups[s.first()] > 0 {
		return false
	}
	t.loads++
	k.Mat, k.stream, k.load = t.Scratch(&k.buffer, s), s, t.loads
	return true
}

// LoadKeys makes k the tile's rows of a stream, and returns it.
func (t *Tile) LoadKeys(k *Keys, s Stream) *Keys {
	if !t.Claim(k, s) {
		return k
	}
	// A copy pays for itself only if several heads use it.
	if row, n := t.span(s); n == TileSize && t.job.groups[s.first()] == 1 {
		if m, ok := t.head.rows[s].Readable(row, n); ok {
			if k.Mat = t.inTime(m); !k.borrows {
				k.borrows, t.borrowers = true, append(t.borrowers, k)
			}
			return k
		}
	}
	t.Load(k.Mat, s)
	return k
}

// dots returns the products of k with the keys of the tile's nth write.
func (k *Keys) dots(keys *Keys, n int) simd.Mat {
	if n >= len(k.products) {
		k.products = append(k.products, make([]products, n+1-len(k.products))...)
	}
	p := &k.products[n]
	w := p.buffer.Mat(TileSize, TileSize)
	if loads := [2]int{k.load, keys.load}; p.loads != loads {
		p.loads = loads
		simd.Scores(w, padded(k.Mat), padded(keys.Mat))
	}
	return w
}

// padded returns m with the spare rows that the kernels for pairs of tokens need.
func padded(m simd.Mat) simd.Mat { return m.Top((m.Rows + simd.Quad - 1) &^ (simd.Quad - 1)) }

// ByReader has a T for each of a state's readers. The zero value is ready.
type ByReader[T any] struct{ all []*T }

// Of returns one reader's.
func (b *ByReader[T]) Of(reader int) *T {
	if reader >= len(b.all) {
		b.all = grown(b.all, reader+1)
	}
	return b.all[reader]
}
