package main

// unroll is the number of products in one round of a tile's inner loop.
const unroll = 4

// cacheLine is the number of float32 values in a cache line.
const cacheLine = 16

// mul describes c = diag(decay)·c + a·b, or the same with aᵀ. Knowing which keeps
// pointer arithmetic out of the inner loop, which older cores can barely decode in time.
func mul(transposed bool) func(*asm) {
	return func(a *asm) {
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
					a.accumulate(acc, row, s, transposed, ahead)
					a.finishTile(acc, row, s)
				})
			}
		})
		ahead.close()
	}
}

// accumulate sums the products of one register tile.
func (a *asm) accumulate(acc [][]vec, row gpr, s strip, transposed bool, ahead queue) {
	defer a.scope()()
	var left, c cursor
	if transposed {
		left, c = a.cursor("a", "", row, 2), a.cursor("c", row, s.col, 1)
	} else {
		left = a.cursor("a", row, "", len(acc))
	}
	right, depth := a.cursor("b", "", s.col, 2), a.arg("b_Rows")
	b, x := a.vecs(s.vectors), a.vec()
	// products adds one or two outer products, after done others of this round.
	products := func(done, n int) {
		for k := range n {
			for v := range b {
				a.load(b[v], right.at(k, v), f32, s.extent)
			}
			for i := range acc {
				if transposed {
					a.fmaScalar(acc[i], b, left.element(k, i), x)
				} else {
					a.fmaScalar(acc[i], b, left.element(i, done+k), x)
				}
			}
		}
		right.downBy(n)
		if transposed {
			left.downBy(n)
		}
	}
	for _, round := range []int{unroll, 1} {
		a.countDown(depth, round, func() {
			if round == unroll {
				ahead.prefetchNext()
			}
			for done := 0; done < round; done += 2 {
				if transposed {
					// c is a state, too large to have stayed in L1, and the sum is short.
					for col := 0; col < s.cols; col += cacheLine {
						a.prefetch(c.element(0, col), 1)
					}
					c.down()
				}
				products(done, min(round, 2))
			}
			if !transposed {
				left.right(round)
			}
		})
	}
}

// finishTile stores a register tile, after adding the decayed c if there is a decay.
func (a *asm) finishTile(acc [][]vec, row gpr, s strip) {
	defer a.scope()()
	c, plain, done := a.cursor("c", row, s.col, 1), a.newLabel(), a.newLabel()
	storeRows := func(first func(sums []vec)) {
		for _, sums := range acc {
			first(sums)
			for v, sum := range sums {
				a.store(c.at(0, v), sum, f32, s.extent)
			}
			c.down()
		}
	}
	a.loadArg(a.scratch, a.slot("decay_p"))
	a.branchConst(a.scratch, equal, 0, plain)
	decays, decay := a.decays(row), a.vec()
	storeRows(func(sums []vec) {
		a.broadcast(decay, decays.at(0, 0))
		decays.down()
		for v, sum := range sums {
			a.doAt(fma, sum, decay, c.at(0, v), s.extent)
		}
	})
	a.jump(done)
	a.mark(plain)
	storeRows(func([]vec) {})
	a.mark(done)
}

// decays addresses the argument decay, from a row of the state.
func (a *asm) decays(row gpr) cursor {
	p := a.arg("decay_p")
	a.advance(p, row, "decay_down")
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
		a.prefetch(address{base: q.at, offset: 64 * line}, 2)
	}
	a.addConst(q.at, 64*a.lines)
	a.mark(done)
}

func touch(a *asm) {
	at, stride := a.arg("at"), a.arg("stride")
	a.countDown(a.arg("rows"), 1, func() {
		a.prefetch(address{base: at}, 2)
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
