package main

import (
	"math/bits"
	"slices"
)

// step describes dst = diag(decay)·src + kᵀ·v and then o += q·dst, where k and v have a row for
// each write. Its strips are as wide as the registers allow, so that the usual state goes by in
// the order in which it lies, which the hardware prefetches best.
func step(writes int) func(*asm) {
	return func(a *asm) {
		a.prepareTail("dst", f32)
		// Each vector of a strip takes a register for o, and one for each row of v.
		others := 5 + writes
		fit := (a.vectors - others) / (1 + writes)
		widest := 1 << (bits.Len(uint(fit)) - 1)
		widths := slices.Compact([]int{widest, max(widest/2, 2)})
		a.eachStrip("dst", widths, func(s strip) { a.stepStrip(s, writes) })
	}
}

// stepStrip takes one strip of columns down all the rows of the state.
func (a *asm) stepStrip(s strip, writes int) {
	defer a.scope()()
	o, storeO := a.hold("o", s)

	// The loads below still use values, which is safe until the next general register is taken.
	release := a.scope()
	values := a.cursor("v", "", s.col, writes)
	release()
	v := a.grid(writes, s.vectors)
	for w := range v {
		for i := range v[w] {
			a.load(v[w][i], values.at(w, i), f32, s.extent)
		}
	}

	// The decay comes as the sum of a high part and a low part.
	high, low := a.vec(), a.vec()
	q, k := a.vec(), a.vecs(writes)
	old, state := a.vec(), a.vec()
	dst, src := a.pointer("dst", "", s.col), a.pointer("src", "", s.col)
	ahead := a.openStream("src", s)
	decays, toLow := a.arg("decay_p"), a.bytes("decay_across")
	queries, keys := a.arg("q_p"), a.cursor("k", "", "", writes)
	a.countDown(a.arg("dst_Rows"), 1, func() {
		a.broadcast(high, address{base: decays})
		a.broadcast(low, indexed(decays, toLow, 1))
		a.broadcast(q, address{base: queries})
		for w := range k {
			a.broadcast(k[w], keys.element(w, 0))
		}
		ahead.prefetchRows(1)
		for i := range s.vectors {
			offset := floatSize * a.lanes * i
			a.load(old, address{base: src, offset: offset}, f32, s.extent)
			a.do(multiply, state, k[0], v[0][i])
			for w := 1; w < writes; w++ {
				a.do(fma, state, k[w], v[w][i])
			}
			a.do(fma, state, old, low)
			a.do(fma, state, old, high)
			a.store(address{base: dst, offset: offset}, state, f32, s.extent)
			a.do(fma, o[i], state, q)
		}
		a.stride(dst, "dst_Stride")
		a.stride(src, "src_Stride")
		a.stride(decays, "decay_down")
		a.addConst(queries, floatSize)
		keys.right(1)
	})
	storeO()
}
