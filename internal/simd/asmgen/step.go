package main

// stepAhead is how many bytes ahead a step prefetches the state.
const stepAhead = 4096

func step(a *asm) {
	a.prepareTail("dst", f32)
	row := a.counter()
	for _, height := range []int{a.block, 1} {
		a.blocks(row, height, "dst_Rows", func() { a.stepRows(row, height) })
	}
}

// stepRows updates some rows of the state and adds their share to o.
func (a *asm) stepRows(row gpr, height int) {
	high, low, q, k := a.vecs(height), a.vecs(height), a.vecs(height), a.vecs(height)
	release := a.scope()
	decays, toLow := a.decays(row), a.bytes("decay_across")
	qs, ks := a.pointer("q", "", row), a.pointer("k", "", row)
	for i := range height {
		a.broadcast(high[i], decays.at(0, 0))
		a.broadcast(low[i], address{decays.bases[0], toLow, 1, 0})
		decays.down()
		a.broadcast(q[i], address{base: qs, offset: 4 * i})
		a.broadcast(k[i], address{base: ks, offset: 4 * i})
	}
	release()

	dst, src := a.cursor("dst", row, "", height), a.cursor("src", row, "", height)
	os, vs := a.arg("o_p"), a.arg("v_p")
	a.eachStrip("dst", nil, func(s strip) {
		defer a.scope()()
		o, v := a.loaded(a.in(os, s, 0, f32), s), a.loaded(a.in(vs, s, 0, f32), s)
		old, state := a.vec(), a.vec()
		for i := range height {
			ahead := src.at(i, 0)
			ahead.offset += stepAhead
			a.prefetch(ahead, 1)
			a.load(old, src.at(i, 0), f32, s.extent)
			a.do(multiply, state, k[i], v)
			a.do(fma, state, old, low[i])
			a.do(fma, state, old, high[i])
			a.store(dst.at(i, 0), state, f32, s.extent)
			a.do(fma, o, state, q[i])
		}
		a.store(a.in(os, s, 0, f32), o, f32, s.extent)
		dst.right(s.cols)
		src.right(s.cols)
	})
}
