package main

import (
	"math/bits"
	"slices"
)

// step describes one token's update and read of some rows of a state, with so many
// writes. Its strips are as wide as the registers allow, so that the usual state
// goes by in the order that it lies, which the hardware prefetches best.
func step(writes int) func(*asm) {
	return func(a *asm) {
		a.prepareTail("dst", f32)
		widest := 1 << (bits.Len(uint((a.vectors-5-writes)/(1+writes))) - 1)
		a.eachStrip("dst", slices.Compact([]int{widest, max(widest/2, 2)}), func(s strip) { a.stepStrip(s, writes) })
	}
}

func (a *asm) stepStrip(s strip, writes int) {
	defer a.scope()()
	o, storeO := a.hold("o", s)
	release := a.scope()
	vs := a.cursor("v", "", s.col, writes)
	release() // of the cursor's registers, which stay intact until the next are taken
	v := slices.Collect(slices.Chunk(a.vecs(writes*s.vectors), s.vectors))
	for w := range v {
		for i := range v[w] {
			a.load(v[w][i], vs.at(w, i), f32, s.extent)
		}
	}

	high, low, q, k, old, state := a.vec(), a.vec(), a.vec(), a.vecs(writes), a.vec(), a.vec()
	dst, src, ahead := a.pointer("dst", "", s.col), a.pointer("src", "", s.col), a.openStream("src", s, f32)
	decays, toLow, qs, ks := a.arg("decay_p"), a.bytes("decay_across"), a.arg("q_p"), a.cursor("k", "", "", writes)
	a.countDown(a.arg("dst_Rows"), 1, func() {
		a.broadcast(high, address{base: decays})
		a.broadcast(low, address{decays, toLow, 1, 0})
		a.broadcast(q, address{base: qs})
		for w := range k {
			a.broadcast(k[w], ks.element(w, 0))
		}
		ahead.prefetchRows(1)
		for i := range s.vectors {
			offset := 4 * a.lanes * i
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
		a.addConst(qs, 4)
		ks.right(1)
	})
	storeO()
}
