package main

import "github.com/linattn/linattn/internal/simd/abi"

// A queue holds in registers the span of memory that the argument ahead, a simd.queue, has reached.
type queue struct {
	a       *asm
	at, end gpr
}

// openQueue loads that span.
func (a *asm) openQueue() queue {
	q := queue{a: a, at: a.gpr(), end: a.gpr()}
	a.loadArg(a.scratch, a.slot("ahead"))
	a.loadWord(q.at, "queue_current+span_at", a.scratch)
	a.loadWord(q.end, "queue_current+span_end", a.scratch)
	return q
}

// close stores what remains of the span, for the next kernel to go on with.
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

	// The span is spent, so take the next. Meanwhile q.end holds the number of spans that are left.
	// If that is 0, at ≥ end still holds, and the next round comes here again.
	const log2SpanSize = 4
	a.loadArg(header, a.slot("ahead"))
	a.loadWord(q.end, "queue_left", header)
	a.branchConst(q.end, equal, 0, done)
	a.addConst(q.end, -1)
	a.storeWord("queue_left", header, q.end)
	a.loadWord(q.at, "queue_spans", header)
	a.shift(q.end, log2SpanSize)
	a.lea(header, indexed(q.at, q.end, 1))
	a.loadWord(q.at, "span_at", header)
	a.loadWord(q.end, "span_end", header)

	a.mark(ready)
	for line := range abi.RoundLines(a.lanes) {
		a.prefetch(address{base: q.at, offset: abi.CacheLine * line}, 1)
	}
	a.addArg(q.at, a.slot("pace"))
	a.mark(done)
}

// touch describes prefetching one cache line in each of some rows.
func touch(a *asm) {
	at, stride := a.arg("at"), a.arg("stride")
	a.countDown(a.arg("rows"), 1, func() {
		a.prefetch(address{base: at}, 1)
		a.lea(at, indexed(at, stride, 1))
	})
}

// A stream prefetches as much memory as a kernel reads of a matrix. The argument ahead says how
// many bytes further on that memory lies. The stream goes in order, although the kernel goes by strips.
type stream struct {
	a      *asm
	matrix string
	at     gpr
	cols   int // The width of the strip.
}

// openStream returns the stream for one strip of the matrix argument m. It starts where the
// streams of the strips to its left have ended.
func (a *asm) openStream(m string, s strip) stream {
	at := a.arg(m + "_p")
	a.addArg(at, a.slot("ahead"))
	a.lea(a.scratch, address{base: s.col})
	a.mulArg(a.scratch, a.slot(m+"_Rows"))
	a.lea(at, indexed(at, a.scratch, floatSize))
	return stream{a: a, matrix: m, at: at, cols: s.cols}
}

// prefetchRows asks for as much memory as n rows of the strip take. The kernel has reached here.
//
// If the strip is the whole matrix, the kernel itself reads in order, and two streams of its own
// are faster. One brings every line to the L1 cache just in time. The other runs far ahead, and
// asks for only a few lines, which is enough to wake the hardware's prefetcher.
func (s stream) prefetchRows(n int, here address) {
	const (
		justAhead = 6 << 10
		farAhead  = 24 << 10
		sparse    = 8 * abi.CacheLine
	)
	a := s.a
	bytes := n * s.cols * floatSize
	prefetch := func(from address, distance, stride, cacheLevel int) {
		for offset := 0; offset < bytes; offset += stride {
			at := from
			at.offset += distance + offset
			a.prefetch(at, cacheLevel)
		}
	}

	inOrder, done := a.newLabel(), a.newLabel()
	a.loadArg(a.scratch, a.slot(s.matrix+"_Stride"))
	a.branchConst(a.scratch, equal, s.cols, inOrder)
	prefetch(address{base: s.at}, 0, abi.CacheLine, 2)
	a.addConst(s.at, bytes)
	a.jump(done)

	a.mark(inOrder)
	prefetch(here, justAhead, abi.CacheLine, 1)
	prefetch(here, farAhead, sparse, 2)
	a.mark(done)
}
