package main

import "github.com/linattn/linattn/internal/simd/abi"

// A queue holds in registers the range that simd.queue is prefetching.
type queue struct {
	a       *asm
	at, end gpr
}

func (a *asm) openQueue() queue {
	q := queue{a, a.gpr(), a.gpr()}
	a.loadArg(a.scratch, a.slot("ahead"))
	a.loadWord(q.at, "queue_current+span_at", a.scratch)
	a.loadWord(q.end, "queue_current+span_end", a.scratch)
	return q
}

func (q queue) close() {
	q.a.loadArg(q.a.scratch, q.a.slot("ahead"))
	q.a.storeWord("queue_current+span_at", q.a.scratch, q.at)
	q.a.storeWord("queue_current+span_end", q.a.scratch, q.end)
}

// prefetchNext asks for a few more cache lines, if any are queued.
func (q queue) prefetchNext() {
	a, header := q.a, q.a.scratch
	ready, done := a.newLabel(), a.newLabel()
	a.branch(q.at, less, q.end, ready)

	// The range is spent. Until a new one is popped, at ≥ end must still hold.
	a.loadArg(header, a.slot("ahead"))
	a.loadWord(q.end, "queue_left", header)
	a.branchConst(q.end, equal, 0, done)
	a.addConst(q.end, -1)
	a.storeWord("queue_left", header, q.end)
	a.loadWord(q.at, "queue_spans", header)
	a.shift(q.end, 4)
	a.lea(header, address{q.at, q.end, 1, 0})
	a.loadWord(q.at, "span_at", header)
	a.loadWord(q.end, "span_end", header)

	a.mark(ready)
	for line := range abi.RoundLines(a.lanes) {
		a.prefetch(address{base: q.at, offset: abi.CacheLine * line}, 1)
	}
	a.addArg(q.at, a.slot("pace"))
	a.mark(done)
}

func touch(a *asm) {
	at, stride := a.arg("at"), a.arg("stride")
	a.countDown(a.arg("rows"), 1, func() {
		a.prefetch(address{base: at}, 1)
		a.lea(at, address{at, stride, 1, 0})
	})
}

// A stream prefetches as much memory as a kernel reads of a matrix, so many bytes further
// on as the argument ahead says. It goes in order, although the kernel goes by strips.
type stream struct {
	a          *asm
	matrix     string
	at         gpr
	cols, size int // of the strip, and of an element
}

func (a *asm) openStream(m string, s strip, e element) stream {
	at := a.arg(m + "_p")
	a.addArg(at, a.slot("ahead"))
	a.lea(a.scratch, address{base: s.col})
	a.mulArg(a.scratch, a.slot(m+"_Rows"))
	a.lea(at, address{at, a.scratch, e.size(), 0})
	return stream{a, m, at, s.cols, e.size()}
}

// prefetchRows asks for only the even lines if a wide strip is the whole matrix. The
// hardware then follows the kernel and fetches the others, which is faster.
func (s stream) prefetchRows(n int) {
	const wide = 8 * abi.CacheLine
	a, bytes, done := s.a, n*s.cols*s.size, s.a.newLabel()
	everyOtherLine := func(first int) {
		for offset := first * abi.CacheLine; offset < bytes; offset += 2 * abi.CacheLine {
			a.prefetch(address{base: s.at, offset: offset}, 2)
		}
	}
	if everyOtherLine(0); s.cols*s.size >= wide {
		a.loadArg(a.scratch, a.slot(s.matrix+"_Stride"))
		a.branchConst(a.scratch, equal, s.cols, done)
	}
	everyOtherLine(1)
	a.mark(done)
	a.addConst(s.at, bytes)
}
