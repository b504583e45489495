package simd

import "github.com/linattn/linattn/internal/simd/abi"

// A queue lists memory for the matrix product to prefetch. It holds addresses,
// not pointers: they keep nothing alive, and prefetching a stale one is harmless.
type queue struct {
	current span // what remains of the span in progress
	spans   []span
	left    int // spans[:left] are still to come, last first
}

type span struct{ at, end uintptr }

// A Footprint is the memory under a view, or under several that lie side by side.
type Footprint struct {
	at, width, stride uintptr // in bytes
	rows              int
}

// Footprint returns the memory under v. It is empty unless the rows are contiguous.
func (v *View) Footprint() Footprint {
	if v.Absent() || v.across != 1 {
		return Footprint{}
	}
	size := v.format.size()
	return Footprint{uintptr(v.p), uintptr(v.Cols * size), uintptr(v.down * size), v.Rows}
}

// Absorb makes f cover the other too, if that lies within it or just to its right.
func (f *Footprint) Absorb(other Footprint) bool {
	if other.rows == 0 {
		return true
	}
	if other.stride != f.stride || other.rows != f.rows || other.at-f.at > f.width {
		return false
	}
	f.width = max(f.width, other.at-f.at+other.width)
	return true
}

// Touch prefetches the first row of f at once.
func (f Footprint) Touch(set Set) {
	set.touch(f.at, int(f.width+abi.CacheLine-1)/abi.CacheLine, abi.CacheLine)
}

// DropPrefetches forgets what is still queued. It paces what is queued next so that,
// with as much to fetch and as many products as last time, it is spread over all of them:
// a burst would fill the queue of cache misses, and hold up the products' own loads.
func (m *Multiplier) DropPrefetches() {
	set := &sets[m.Kernels]
	rounds, fastest := m.done/set.round, int64(abi.RoundLines(set.lanes)*abi.CacheLine)
	m.pace = int(min(int64(m.queued)*17/16/max(rounds, 1)+1, fastest))
	m.ahead.current, m.ahead.left, m.queued, m.done = span{}, 0, 0, 0
}

// Prefetch queues up to n rows of f, from row i, to be fetched during the next
// products. Rows of one head lie pages apart, where the hardware cannot follow.
func (m *Multiplier) Prefetch(f Footprint, i, n int) {
	if n = min(n, f.rows-i); n <= 0 {
		return
	}
	at := f.at + uintptr(i)*f.stride
	if f.width == f.stride {
		f.width, n = f.width*uintptr(n), 1
	}
	// A prefetch that misses the TLB holds up everything behind it. Asking for the
	// first line of every row at once lets those misses overlap.
	m.Kernels.touch(at, n, f.stride)
	if f.width <= abi.CacheLine {
		return
	}
	q := &m.ahead
	if need := q.left + n; need > len(q.spans) {
		q.spans = append(q.spans, make([]span, need-len(q.spans))...)
	}
	for j := range q.spans[q.left:][:n] {
		q.spans[q.left+j] = span{at&^(abi.CacheLine-1) + abi.CacheLine, at + f.width}
		at += f.stride
	}
	q.left += n
	m.queued += n * int(f.width)
}

func touchGo(uintptr, int, uintptr) {}
