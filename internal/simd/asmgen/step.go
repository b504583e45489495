package main

import (
	"math/bits"
	"slices"
)

// A stepper describes dst = diag(decay)·src + kᵀ·v and then o += q·dst, where k and v have a row
// for each write. If it has a next state, it also describes r += x·next.
type stepper struct {
	*asm
	writes  int
	hasNext bool
}

// step describes the kernel for so many writes, without a next state.
func step(writes int) func(*asm) {
	return func(a *asm) { stepper{asm: a, writes: writes}.describe() }
}

// stepAndRead describes the same with a next state.
func stepAndRead(writes int) func(*asm) {
	return func(a *asm) { stepper{asm: a, writes: writes, hasNext: true}.describe() }
}

// describe makes the strips as wide as the registers allow, so that the usual state goes by in
// the order in which it lies, which the hardware prefetches best.
func (a stepper) describe() {
	a.prepareTail("dst", f32)
	// Each vector of a strip takes a register for o, and one for each row of v.
	others, perVector := 5+a.writes, 1+a.writes
	if a.hasNext {
		// It then takes one for o and one for r, and v stays in memory unless some are left over.
		others, perVector = 6+a.writes, 2
	}
	fit := (a.vectors - others) / perVector
	widest := min(1<<(bits.Len(uint(fit))-1), 8)
	widths := slices.Compact([]int{widest, max(widest/2, 2)})
	a.eachStrip("dst", widths, a.stepStrip)
}

// stepStrip takes one strip of columns down all the rows of the state.
func (a stepper) stepStrip(s strip) {
	defer a.scope()()
	o := a.vecs(s.vectors)
	a.loadStrip("o", s, o)

	// The decay comes as the sum of a high part and a low part.
	high, low := a.vec(), a.vec()
	q, k := a.vec(), a.vecs(a.writes)
	loaded, state := a.vec(), a.vec()
	dst, src := a.pointer("dst", "", s.col), a.pointer("src", "", s.col)
	decays, queries := a.arg("decay_p"), a.arg("q_p")
	keys := a.cursor("k", "", "", a.writes)

	// The state that is read first is the one that comes from memory.
	var next nextState
	var ahead stream
	if a.hasNext {
		next = a.openNext(s)
		ahead = a.openStream("next", s)
	} else {
		ahead = a.openStream("src", s)
	}
	value := a.holdValues(s, loaded)

	release := a.scope()
	a.countDown(a.arg("dst_Rows"), 1, func() {
		a.broadcast(high, address{base: decays})
		a.loadArg(a.scratch, a.slot("decay_across"))
		a.lea(a.scratch, indexed(decays, a.scratch, floatSize))
		a.broadcast(low, address{base: a.scratch})
		a.broadcast(q, address{base: queries})
		for w := range k {
			a.broadcast(k[w], keys.element(w, 0))
		}
		if a.hasNext {
			ahead.prefetchRows(1, address{base: next.row})
			a.addNextRow(next, s, loaded)
		} else {
			ahead.prefetchRows(1, address{base: src})
		}
		for i := range s.vectors {
			offset := floatSize * a.lanes * i
			a.do(multiply, state, k[0], value(0, i))
			for w := 1; w < a.writes; w++ {
				a.do(fma, state, k[w], value(w, i))
			}
			a.load(loaded, address{base: src, offset: offset}, f32, s.extent)
			a.do(fma, state, loaded, low)
			a.do(fma, state, loaded, high)
			a.store(address{base: dst, offset: offset}, state, f32, s.extent)
			a.do(fma, o[i], state, q)
		}
		a.stride(dst, "dst_Stride")
		a.stride(src, "src_Stride")
		a.stride(decays, "decay_down")
		a.addConst(queries, floatSize)
		keys.right(1)
	})
	release()
	a.storeStrip("o", s, o)
	if a.hasNext {
		a.storeStrip("r", s, next.sums)
	}
}

// holdValues loads as many rows of a strip of v as the free registers hold. It returns a function
// that gives a register with one vector of v, and loads that into spare if it is not held.
func (a stepper) holdValues(s strip, spare vec) func(write, vector int) vec {
	values := a.cursor("v", "", s.col, a.writes)
	free := a.vectors - a.usedVec
	held := a.grid(min(a.writes, free/s.vectors), s.vectors)
	for w := range held {
		for i := range held[w] {
			a.load(held[w][i], values.at(w, i), f32, s.extent)
		}
	}
	return func(write, vector int) vec {
		if write < len(held) {
			return held[write][vector]
		}
		a.load(spare, values.at(write, vector), f32, s.extent)
		return spare
	}
}

// A nextState is the place that r += x·next has reached in one strip.
type nextState struct {
	sums    []vec
	factor  vec // The element of x.
	row, xs gpr
}

func (a stepper) openNext(s strip) nextState {
	n := nextState{sums: a.vecs(s.vectors), factor: a.vec()}
	a.loadStrip("r", s, n.sums)
	n.row = a.pointer("next", "", s.col)
	n.xs = a.arg("x_p")
	return n
}

// addNextRow adds one row of next to the sums, and moves to the one below. It must come before
// the stores to that row of dst: states often lie a multiple of 4 KB apart, and a load then waits
// for an earlier store to the same place in the other state.
func (a stepper) addNextRow(n nextState, s strip, spare vec) {
	a.broadcast(n.factor, address{base: n.xs})
	for i, sum := range n.sums {
		a.load(spare, address{base: n.row, offset: floatSize * a.lanes * i}, f32, s.extent)
		a.do(fma, sum, spare, n.factor)
	}
	a.stride(n.row, "next_Stride")
	a.addConst(n.xs, floatSize)
}

// loadStrip loads a strip of the row argument m. Unlike [asm.hold], it keeps no general register.
func (a stepper) loadStrip(m string, s strip, dst []vec) {
	defer a.scope()()
	p := a.arg(m + "_p")
	for v := range dst {
		a.load(dst[v], a.in(p, s, v, f32), f32, s.extent)
	}
}
