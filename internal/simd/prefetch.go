package simd

// A queue lists memory for the matrix product to prefetch. It holds addresses,
// not pointers: they keep nothing alive, and prefetching a stale one is harmless.
type queue struct {
	current span // what remains of the span in progress
	spans   []span
	left    int // spans[:left] are still to come, last first
}

type span struct{ at, end uintptr }

// DropPrefetches forgets what is still queued.
func (m *Multiplier) DropPrefetches() { m.ahead.current, m.ahead.left = span{}, 0 }

// Prefetch queues up to n rows of v, from row i, to be fetched during the next
// products. Rows of one head lie pages apart, where the hardware cannot follow.
func (m *Multiplier) Prefetch(v *View, i, n int) {
	n = min(n, v.Rows-i)
	if n <= 0 || v.Absent() || v.across != 1 && v.Cols > 1 {
		return
	}
	size := v.format.size()
	at, width, stride := uintptr(v.at(i, 0)), uintptr(v.Cols*size), uintptr(v.down*size)
	// A prefetch that misses the TLB holds up everything behind it. Asking for the
	// first line of every row at once lets those misses overlap.
	touch(at, n, stride)
	if width <= 64 {
		return
	}
	q := &m.ahead
	if need := q.left + n; need > len(q.spans) {
		q.spans = append(q.spans, make([]span, need-len(q.spans))...)
	}
	for j := range q.spans[q.left:][:n] {
		q.spans[q.left+j] = span{at&^63 + 64, at + width}
		at += stride
	}
	q.left += n
}

func touchGo(uintptr, int, uintptr) {}
