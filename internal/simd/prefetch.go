package simd

import "github.com/linattn/linattn/internal/simd/abi"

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

// Prefetch queues up to n rows of f, from row i, to be fetched during the next
// products. Rows of one head lie pages apart, where the hardware cannot follow.
func (m *Multiplier) Prefetch(f Footprint, i, n int) {
	n = min(n, f.rows-i)
	if n <= 0 {
		return
	}
	at := f.at + uintptr(i)*f.stride
	if f.width == f.stride {
		// Rows with no gap between them are one long row.
		f.width *= uintptr(n)
		n = 1
	}
	// A prefetch that misses the TLB holds up everything behind it. Asking for the
	// first line of every row at once lets those misses overlap.
	m.Kernels.touch(at, n, f.stride)
	if f.width <= abi.CacheLine {
		return
	}
	q := &m.ahead
	missing := q.left + n - len(q.spans)
	if missing > 0 {
		q.spans = append(q.spans, make([]span, missing)...)
	}
	for j := range n {
		secondLine := at&^(abi.CacheLine-1) + abi.CacheLine
		q.spans[q.left+j] = span{at: secondLine, end: at + f.width}
		at += f.stride
	}
	q.left += n
	m.queued += n * int(f.width)
}

// touchGo does nothing, since Go has no way to prefetch.
func touchGo(uintptr, int, uintptr) {}
