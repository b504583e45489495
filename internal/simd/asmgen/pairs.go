package main

import "github.com/linattn/linattn/internal/simd/abi"

// quad is how many float32 values lie in 128 bits.
const quad = abi.Quad

// scores describes w[j][i] = x[i]·k[j], for each row of x and the keys up to it.
func scores(a *asm) { scorer{asm: a}.describe() }

// decayedScores is scores with each key decayed from j to i, by a factor for each of its dimensions.
// It applies those factors to x, and leaves the result in dst.
func decayedScores(a *asm) { scorer{asm: a, hasDecays: true}.describe() }

// A scorer describes either kernel.
type scorer struct {
	*asm
	hasDecays bool // Whether the kernel has the arguments a and dst.
}

// describe takes four rows of x at a time. Their keys run backwards in time, so that x gathers
// one more decay for each key.
func (a scorer) describe() {
	a.prepareTail("x", f32)
	row, key := a.counter(), a.gpr()
	a.countBy(row, quad, "x_Rows", func() {
		// The keys of these four rows come first. Each counts for only some of the rows.
		a.lea(key, address{base: row, offset: quad})
		for first := quad - a.atOnce; first >= 0; first -= a.atOnce {
			a.addConst(key, -a.atOnce)
			a.scoreBand(row, key, first)
		}

		// Every earlier key counts for all four.
		top, done := a.newLabel(), a.newLabel()
		a.mark(top)
		a.addConst(key, -a.atOnce)
		a.branchConst(key, less, 0, done)
		a.scoreBand(row, key, -a.atOnce)
		a.jump(top)
		a.mark(done)
	})
}

// scoreBand scores four rows of x against one band of keys. On the diagonal, where a row must
// leave out later keys, first is key - row. Elsewhere it is negative.
func (a scorer) scoreBand(row, key gpr, first int) {
	defer a.scope()()
	sums := a.zeros(a.atOnce, quad)
	release := a.scope()
	keys := a.cursor("k", key, "", a.atOnce)
	var xs, decays cursor
	if a.hasDecays {
		xs, decays = a.cursor("dst", row, "", quad), a.cursor("a", key, "", a.atOnce)
	} else {
		xs = a.cursor("x", row, "", quad)
	}
	a.eachStrip("x", nil, func(s strip) {
		defer a.scope()()
		x := a.vecs(quad)
		resumed := max(first, 0)
		if a.hasDecays && first >= 0 {
			// These rows meet their first keys here, so dst has nothing for them yet.
			resumed = first + a.atOnce
			a.loadUndecayed(x[first:resumed], row, first, s)
		}
		for i := resumed; i < quad; i++ {
			a.load(x[i], xs.at(i, 0), f32, s.extent)
		}
		k, decay := a.vec(), a.vec()
		for j := a.atOnce - 1; j >= 0; j-- {
			a.load(k, keys.at(j, 0), f32, s.extent)
			if a.hasDecays {
				a.load(decay, decays.at(j, 0), f32, s.extent)
			}
			for i := max(first+j, 0); i < quad; i++ {
				a.do(fma, sums[j][i], x[i], k)
				if a.hasDecays {
					a.do(multiply, x[i], x[i], decay)
				}
			}
		}
		if a.hasDecays {
			for i := max(first, 0); i < quad; i++ {
				a.store(xs.at(i, 0), x[i], f32, s.extent)
			}
		}
		xs.right(s.cols)
		keys.right(s.cols)
		decays.right(s.cols)
	})
	release()

	w := a.cursor("w", key, row, a.atOnce)
	for j := range sums {
		a.sumFour(sums[j])
		a.storeQuad(w.at(j, 0), sums[j][0])
	}
}

// loadUndecayed loads one strip of some rows of x, which start so many below row.
func (a scorer) loadUndecayed(dst []vec, row gpr, below int, s strip) {
	defer a.scope()()
	p := a.pointer("x", row, s.col)
	for i := range below + len(dst) {
		if i > 0 {
			a.stride(p, "x_Stride")
		}
		if i >= below {
			a.load(dst[i-below], address{base: p}, f32, s.extent)
		}
	}
}

// addDecayedKeys describes adding to dst[i] the sum, over j < i, of w[j][i] times k[j] decayed from
// j to i. It follows Horner's rule: add a key, decay the sum, and go on to the next key.
func addDecayedKeys(a *asm) {
	a.prepareTail("dst", f32)
	row := a.counter()
	a.countBy(row, quad, "dst_Rows", func() {
		a.eachStrip("dst", []int{a.atOnce}, func(s strip) {
			defer a.scope()()
			sums := a.zeros(quad, s.vectors)
			weights := a.cursor("w", "", row, 1)
			keys := a.cursor("k", "", s.col, 1)
			decays := a.cursor("a", "", s.col, 2)
			k, decay := a.vecs(s.vectors), a.vecs(s.vectors)
			w := a.vec()
			// addKey applies the rule to one key, for the rows from first on.
			addKey := func(first int) {
				for v := range k {
					a.load(k[v], keys.at(0, v), f32, s.extent)
					a.load(decay[v], decays.at(1, v), f32, s.extent)
				}
				for i := first; i < quad; i++ {
					a.broadcast(w, weights.element(0, i))
					for v, sum := range sums[i] {
						a.do(fma, sum, w, k[v])
						a.do(multiply, sum, sum, decay[v])
					}
				}
				weights.down()
				keys.down()
				decays.down()
			}
			a.countDown(a.copyOf(row), 1, func() { addKey(0) })
			for first := 1; first < quad; first++ {
				addKey(first)
			}

			dst := a.cursor("dst", row, s.col, quad)
			for i := range sums {
				for v, sum := range sums[i] {
					a.load(w, dst.at(i, v), f32, s.extent)
					a.do(add, sum, sum, w)
					a.store(dst.at(i, v), sum, f32, s.extent)
				}
			}
		})
	})
}
