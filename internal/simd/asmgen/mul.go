package main

// The values of simd.mulMode.
const (
	mulSet = iota
	mulAdd
)

// unroll is the number of products in one round of a tile's inner loop.
const unroll = 4

func mul(a *asm) {
	a.prepareTail("c", f32)
	ahead := a.openQueue()
	heights := map[int][]int{}
	var widths []int
	for _, p := range a.panels {
		heights[p.vectors] = p.heights
		widths = append(widths, p.vectors)
	}
	a.eachStrip("c", widths[:len(widths)-1], func(s strip) {
		defer a.scope()()
		row := a.counter()
		for _, h := range heights[s.vectors] {
			a.blocks(row, h, "c_Rows", func() {
				acc := a.zeros(h, s.vectors)
				a.accumulate(acc, row, s, ahead)
				a.finishTile(acc, row, s)
			})
		}
	})
	ahead.close()
}

// accumulate sums the products of one register tile.
func (a *asm) accumulate(acc [][]vec, row gpr, s strip, ahead queue) {
	defer a.scope()()
	p := a.arg("a_p")
	a.advance(p, row, "a_down", f32)
	left, across := a.cursorAt(p, "a_down", len(acc)), a.bytes("a_across")
	right, depth := a.cursor("b", "", s.col, 1), a.arg("b_Rows")
	b, x := a.vecs(s.vectors), a.vec()
	rankOne := func() {
		for v := range b {
			a.load(b[v], right.at(0, v), f32, s.extent)
		}
		for i := range acc {
			a.fmaScalar(acc[i], b, left.at(i, 0), x)
		}
		left.moveBy(across)
		right.down()
	}
	a.countDown(depth, unroll, func() {
		ahead.prefetchNext()
		for range unroll {
			rankOne()
		}
	})
	a.countDown(depth, 1, rankOne)
}

// finishTile combines a register tile with c as the mode says.
func (a *asm) finishTile(acc [][]vec, row gpr, s strip) {
	defer a.scope()()
	c, mode := a.cursor("c", row, s.col, len(acc)), a.arg("mode")
	adding, storing := a.newLabel(), a.newLabel()
	a.branchConst(mode, equal, mulSet, storing)
	a.branchConst(mode, equal, mulAdd, adding)

	decays, old, decay := a.decays(row), a.vec(), a.vec()
	for i := range acc {
		a.broadcast(decay, decays.at(0, 0))
		for v, sum := range acc[i] {
			a.load(old, c.at(i, v), f32, s.extent)
			a.do(fma, sum, old, decay)
		}
		decays.down()
	}
	a.jump(storing)

	a.mark(adding)
	for i := range acc {
		for v, sum := range acc[i] {
			a.load(old, c.at(i, v), f32, s.extent)
			a.do(add, sum, sum, old)
		}
	}

	a.mark(storing)
	for i := range acc {
		for v, sum := range acc[i] {
			a.store(c.at(i, v), sum, f32, s.extent)
		}
	}
}

// decays addresses the argument decay, from a row of the state.
func (a *asm) decays(row gpr) cursor {
	p := a.arg("decay_p")
	a.advance(p, row, "decay_down", f32)
	return a.cursorAt(p, "decay_down", 1)
}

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
	for line := range a.lines {
		a.prefetch(address{base: q.at, offset: 64 * line})
	}
	a.addConst(q.at, 64*a.lines)
	a.mark(done)
}

func touch(a *asm) {
	at, stride := a.arg("at"), a.arg("stride")
	a.countDown(a.arg("rows"), 1, func() {
		a.prefetch(address{base: at})
		a.lea(at, address{at, stride, 1, 0})
	})
}

// spinChains is simd.spinChains: enough independent sums to hide the latency of an FMA.
const spinChains = 12

func spin(a *asm) {
	acc, x := a.zeros(1, spinChains)[0], a.splat(0.001)
	a.countDown(a.arg("rounds"), 1, func() {
		for _, sum := range acc {
			a.do(fma, sum, x, x)
		}
	})
}
