package main

// quad is simd.Quad: scores and mix take rows four at a time.
const quad = 4

func scores(a *asm) {
	a.prepareTail("x", f32)
	row, key := a.counter(), a.gpr()
	a.blocks(row, quad, "x_Rows", func() {
		a.lea(key, address{base: row, offset: quad})
		a.blocks(key, 1, "x_Rows", func() {
			a.storeQuad(address{base: a.pointer("w", key, row)}, a.splat(0))
		})

		// Keys run backwards in time, so that x gathers one more decay for each.
		a.lea(key, address{base: row, offset: quad})
		for first := quad - a.block; first >= 0; first -= a.block {
			a.addConst(key, -a.block)
			a.scoreBlock(row, key, first)
		}
		a.addConst(key, -a.block)
		top, done := a.newLabel(), a.newLabel()
		a.mark(top)
		a.branchConst(key, less, 0, done)
		a.scoreBlock(row, key, -a.block)
		a.addConst(key, -a.block)
		a.jump(top)
		a.mark(done)
	})
}

// scoreBlock scores four rows of x against one block of keys. first is
// key - row on the diagonal, where later keys are left out, and negative elsewhere.
func (a *asm) scoreBlock(row, key gpr, first int) {
	defer a.scope()()
	acc := a.zeros(a.block, quad)
	release := a.scope()
	xs, ks, as := a.cursor("x", row, "", quad), a.cursor("k", key, "", a.block), a.cursor("a", key, "", a.block)
	a.eachStrip("x", nil, func(s strip) {
		defer a.scope()()
		x := a.vecs(quad)
		for i := max(first, 0); i < quad; i++ {
			a.load(x[i], xs.at(i, 0), f32, s.extent)
		}
		k, decay := a.vec(), a.vec()
		for j := a.block - 1; j >= 0; j-- {
			a.load(k, ks.at(j, 0), f32, s.extent)
			a.load(decay, as.at(j, 0), f32, s.extent)
			for i := max(first+j, 0); i < quad; i++ {
				a.do(fma, acc[j][i], x[i], k)
				a.do(multiply, x[i], x[i], decay)
			}
		}
		for i := max(first, 0); i < quad; i++ {
			a.store(xs.at(i, 0), x[i], f32, s.extent)
		}
		for _, c := range []cursor{xs, ks, as} {
			c.right(s.cols)
		}
	})
	release()
	w := a.cursor("w", key, row, a.block)
	for j := range acc {
		a.sumFour(acc[j])
		a.storeQuad(w.at(j, 0), acc[j][0])
	}
}

func mix(a *asm) {
	a.prepareTail("dst", f32)
	row := a.counter()
	a.blocks(row, quad, "dst_Rows", func() {
		a.eachStrip("dst", []int{a.block}, func(s strip) {
			defer a.scope()()
			acc := a.zeros(quad, s.vectors)
			ws, ks, as := a.cursor("w", "", row, 1), a.cursor("k", "", s.col, 1), a.cursor("a", "", s.col, 2)
			k, decay, w := a.vecs(s.vectors), a.vecs(s.vectors), a.vec()
			// One step of Horner's rule, for the rows from first on.
			addKey := func(first int) {
				for v := range k {
					a.load(k[v], ks.at(0, v), f32, s.extent)
					a.load(decay[v], as.at(1, v), f32, s.extent)
				}
				for i := first; i < quad; i++ {
					a.broadcast(w, ws.element(0, i))
					for v, sum := range acc[i] {
						a.do(fma, sum, w, k[v])
						a.do(multiply, sum, sum, decay[v])
					}
				}
				ws.down()
				ks.down()
				as.down()
			}
			earlier := a.gpr()
			a.lea(earlier, address{base: row})
			a.countDown(earlier, 1, func() { addKey(0) })
			for first := 1; first < quad; first++ {
				addKey(first)
			}

			dst := a.cursor("dst", row, s.col, quad)
			for i := range acc {
				for v, sum := range acc[i] {
					a.load(w, dst.at(i, v), f32, s.extent)
					a.do(add, sum, sum, w)
					a.store(dst.at(i, v), sum, f32, s.extent)
				}
			}
		})
	})
}

func fade(a *asm) {
	a.prepareTail("x", f32)
	a.eachStrip("x", []int{2 * a.block, a.block}, func(s strip) {
		defer a.scope()()
		running := a.vecs(s.vectors)
		for _, p := range running {
			a.constant(p, 0x3f800000)
		}
		a.downStrip(s, func(v int, at address, x, decay vec) {
			a.do(multiply, running[v], running[v], decay)
			a.do(multiply, x, x, running[v])
			a.store(at, x, f32, s.extent)
		})
	})
}

func unwind(a *asm) {
	a.prepareTail("x", f32)
	// A decay is zero or normal, so min(1, decay·2^126) is 0 or 1.
	one, minusOne, huge := a.splat(1), a.splat(-1), a.splat(0x1p126)
	a.eachStrip("x", []int{2 * a.block, a.block}, func(s strip) {
		defer a.scope()()
		p, carry := a.arg("carry_p"), a.vecs(s.vectors)
		for v := range carry {
			a.load(carry[v], a.in(p, s, v, f32), f32, s.extent)
		}
		a.downStrip(s, func(v int, at address, x, decay vec) {
			a.do(multiply, decay, decay, huge)
			a.do(minimum, decay, one, decay)
			a.do(multiply, carry[v], carry[v], decay)
			a.store(at, carry[v], f32, s.extent)
			a.do(fma, carry[v], x, minusOne)
		})
		for v := range carry {
			a.store(a.in(p, s, v, f32), carry[v], f32, s.extent)
		}
	})
}

// downStrip walks down a strip of the arguments x and a.
func (a *asm) downStrip(s strip, body func(vector int, at address, x, decay vec)) {
	defer a.scope()()
	xs, as := a.cursor("x", "", s.col, 1), a.cursor("a", "", s.col, 1)
	a.countDown(a.arg("x_Rows"), 1, func() {
		a.each(s, func(v int) { body(v, xs.at(0, v), a.loaded(xs.at(0, v), s), a.loaded(as.at(0, v), s)) })
		xs.down()
		as.down()
	})
}
