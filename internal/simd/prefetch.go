package simd

import (
	"slices"

	"github.com/linattn/linattn/internal/simd/abi"
)

// A queue lists memory for the matrix product to prefetch. It holds addresses,
// not pointers: they keep nothing alive, and prefetching a stale one is harmless.
type queue struct {
	current span // What remains of the span in progress.
	spans   []span
	left    int // spans[:left] are still to come, and the last goes first.
}

// A span is a range of addresses.
type span struct{ at, end uintptr }

// A Footprint is the memory under a view, or under several that lie side by side.
type Footprint struct {
	at, width, stride uintptr // In bytes.
	rows              int
}

// Footprint returns the memory under v. It is empty unless the rows are contiguous.
func (v *View) Footprint() Footprint {
	if v.Absent() || v.across != 1 {
		return Footprint{}
	}
	size := v.format.size()
	return Footprint{
		at:     uintptr(v.p),
		width:  uintptr(v.Cols * size),
		stride: uintptr(v.down * size),
		rows:   v.Rows,
	}
}

// Absorb makes f cover the other too, if that starts within it or just to its right, and reports
// whether f now does.
func (f *Footprint) Absorb(other Footprint) bool {
	if other.rows == 0 {
		return true
	}
	// If the other starts to the left, this wraps around to a large number.
	offset := other.at - f.at
	sameRows := other.stride == f.stride && other.rows == f.rows
	if !sameRows || offset > f.width {
		return false
	}
	f.width = max(f.width, offset+other.width)
	return true
}

// DropPrefetches forgets what is still queued, and sets the pace for what is queued next. It expects
// as much memory and as many products as last time, and spreads the one over the other. A burst
// would fill the CPU's queue of cache misses, and hold up the products' own loads.
func (m *Multiplier) DropPrefetches() {
	set := &sets[m.Kernels]
	rounds := max(m.done/set.round, 1)
	withMargin := int64(m.queued) * 17 / 16
	fastestPace := int64(abi.RoundLines(set.lanes) * abi.CacheLine)
	m.pace = int(min(withMargin/rounds+1, fastestPace))

	m.ahead.current = span{}
	m.ahead.left = 0
	m.queued = 0
	m.done = 0
}

// rowRange returns up to n rows of f, from row i. Rows with no gap between them become one long row.
func (f Footprint) rowRange(i, n int) Footprint {
	f.rows = max(min(n, f.rows-i), 0)
	f.at += uintptr(i) * f.stride
	if f.width == f.stride && f.rows > 0 {
		f.width *= uintptr(f.rows)
		f.rows = 1
	}
	return f
}

// FindPages prefetches the first cache line of up to n rows of f, from row i. A prefetch that misses
// the TLB holds up everything behind it, and asking for every row at once lets those misses overlap.
func (m *Multiplier) FindPages(f Footprint, i, n int) {
	f = f.rowRange(i, n)
	if f.rows > 0 {
		m.Kernels.touch(f.at, f.rows, f.stride)
	}
}

// Prefetch queues such rows to be fetched during the next products, unless each is at most a cache
// line, which is left to [Multiplier.FindPages]. Rows of one head lie pages apart, where the
// hardware cannot follow.
func (m *Multiplier) Prefetch(f Footprint, i, n int) {
	f = f.rowRange(i, n)
	if f.width <= abi.CacheLine {
		return
	}
	q := &m.ahead
	q.spans = slices.Grow(q.spans[:q.left], f.rows)[:q.left+f.rows]
	spans := q.spans[q.left:]
	for j := range spans {
		spans[j] = span{at: f.at &^ (abi.CacheLine - 1), end: f.at + f.width}
		f.at += f.stride
	}
	q.left += f.rows
	m.queued += f.rows * int(f.width)
}

// touchGo does nothing, since Go has no way to prefetch.
func touchGo(uintptr, int, uintptr) {}
