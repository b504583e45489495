package scan

import "github.com/linattn/linattn/internal/simd"

// Keys is a window's rows of vectors that write to the state or read from it, so queries are
// Keys too. Neighbouring heads that share them load them once. With one gate for each token,
// those heads share their dot products as well. The zero value is ready.
type Keys struct {
	simd.Mat
	stream  Stream
	serial  int        // the number of the load that filled them
	dots    []products // with the keys of each write
	borrows bool       // whether they have ever pointed into the caller's memory
	buffer  simd.Buffer
}

// A Loader returns the window's rows of a stream as Keys.
type Loader interface {
	Load(w *Window, s Stream) *Keys
}

// products has the dot products of one Keys with another, before any decay.
type products struct {
	serials [2]int // of the two
	buffer  simd.Buffer
}

// A keyCache numbers the loads of a worker's Keys, to tell which are still current.
type keyCache struct {
	loads     int
	expired   int // the loads up to this one were of earlier tokens
	borrowers []*Keys
}

func (c *keyCache) expire() { c.expired = c.loads }

// forget drops every reference to the caller's memory.
func (c *keyCache) forget() {
	for _, k := range c.borrowers {
		k.Mat = simd.Mat{}
	}
}

// Claim makes k stand for the window's rows of a stream, and reports whether the caller must
// fill it. If not, the previous head shares the stream and has already done so. No heads share a
// stream of scratch, so that must always be filled.
func (k *Keys) Claim(w *Window, s Stream) (mustFill bool) {
	current := k.serial > w.keyCache.expired && k.stream == s
	if current && w.job.sharesWithPrevious(s, w.head.index) {
		return false
	}
	w.keyCache.loads++
	k.serial = w.keyCache.loads
	k.stream = s
	k.Mat = w.Scratch(&k.buffer, s)
	return true
}

// sharesWithPrevious reports whether a head has the same rows of a stream as the head before it.
func (j *job) sharesWithPrevious(s Stream, head int) bool {
	group := j.layouts[s.plain()].group
	return group > 1 && head%group != 0
}

// Load makes k the window's rows of a stream, and returns it.
func (k *Keys) Load(w *Window, s Stream) *Keys {
	if k.Claim(w, s) && !k.borrow(w, s) {
		w.Load(k.Mat, s)
	}
	return k
}

// borrow points k into the caller's memory, and reports whether it could. The kernels may read
// a whole tile of rows, and a copy is faster if several heads will use it.
func (k *Keys) borrow(w *Window, s Stream) bool {
	if w.Len < TileSize || w.job.layouts[s.plain()].group > 1 {
		return false
	}
	rows, ok := w.readable(s)
	if !ok {
		return false
	}
	k.Mat = rows
	if !k.borrows {
		k.borrows = true
		w.keyCache.borrowers = append(w.keyCache.borrowers, k)
	}
	return true
}

// dotsWith returns the dot products of k with the keys of the tile's nth write.
func (k *Keys) dotsWith(kernels simd.Set, keys *Keys, n int) simd.Mat {
	for len(k.dots) <= n {
		k.dots = append(k.dots, products{})
	}
	cached := &k.dots[n]
	dots := cached.buffer.Mat(TileSize, TileSize)
	serials := [2]int{k.serial, keys.serial}
	if cached.serials != serials {
		cached.serials = serials
		kernels.Scores(dots, padded(k.Mat), padded(keys.Mat))
	}
	return dots
}

// padded returns m with the spare rows that the kernels for pairs of tokens need.
func padded(m simd.Mat) simd.Mat { return m.Top((m.Rows + simd.Quad - 1) / simd.Quad * simd.Quad) }

// ByReader has a T for each of a state's readers. The zero value is ready.
type ByReader[T any] struct{ all []*T }

// Of returns the T of one reader.
func (b *ByReader[T]) Of(reader int) *T {
	if reader >= len(b.all) {
		b.all = resized(b.all, reader+1)
	}
	return b.all[reader]
}
