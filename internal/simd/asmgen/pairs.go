package main

import "github.com/linattn/linattn/internal/simd/abi"

const quad = abi.Quad

// scores describes the dot products of each row of x with the keys up to it,
// with or without a decay for each key dimension.
func scores(decayed bool) func(*asm) {
	return func(a *asm) {
		a.prepareTail("x", f32)
		row, key := a.counter(), a.gpr()
		a.blocks(row, quad, "x_Rows", func() {
			// Keys run backwards in time, so that x gathers one more decay for each.
			a.lea(key, address{base: row, offset: quad})
			for first := quad - a.block; first >= 0; first -= a.block {
				a.addConst(key, -a.block)
				a.scoreBlock(row, key, first, decayed)
			}
			top, done := a.newLabel(), a.newLabel()
			a.mark(top)
			a.addConst(key, -a.block)
			a.branchConst(key, less, 0, done)
			a.scoreBlock(row, key, -a.block, decayed)
			a.jump(top)
			a.mark(done)
		})
	}
}

// scoreBlock scores four rows of x against one block of keys. first is
// key - row on the diagonal, where later keys are left out, and negative elsewhere.
func (a *asm) scoreBlock(row, key gpr, first int, decayed bool) {
	defer a.scope()()
	acc := a.zeros(a.block, quad)
	release := a.scope()
	cursors := []cursor{a.cursor("x", row, "", quad), a.cursor("k", key, "", a.block)}
	if decayed {
		cursors = append(cursors, a.cursor("a", key, "", a.block))
	}
	xs, ks, as := cursors[0], cursors[1], cursors[len(cursors)-1]
	a.eachStrip("x", nil, func(s strip) {
		defer a.scope()()
		x := a.vecs(quad)
		for i := max(first, 0); i < quad; i++ {
			a.load(x[i], xs.at(i, 0), f32, s.extent)
		}
		k, decay := a.vec(), a.vec()
		for j := a.block - 1; j >= 0; j-- {
			a.load(k, ks.at(j, 0), f32, s.extent)
			if decayed {
				a.load(decay, as.at(j, 0), f32, s.extent)
			}
			for i := max(first+j, 0); i < quad; i++ {
				a.do(fma, acc[j][i], x[i], k)
				if decayed {
					a.do(multiply, x[i], x[i], decay)
				}
			}
		}
		for i := max(first, 0); decayed && i < quad; i++ {
			a.store(xs.at(i, 0), x[i], f32, s.extent)
		}
		for _, c := range cursors {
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

func addDecayedKeys(a *asm) {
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
			a.countDown(a.copyOf(row), 1, func() { addKey(0) })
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
