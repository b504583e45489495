package main

// columnMax describes the largest element in each column of x.
func columnMax(a *asm) {
	a.prepareTail("x", f32)
	a.eachStrip("x", rowWidths, func(s strip) {
		defer a.scope()()
		largest, _ := a.hold("x", s)
		a.downStrip(s, []string{"x"}, func(v int, at []address) {
			a.doAt(maximum, largest[v], largest[v], at[0], s.extent)
		})
		a.storeStrip("dst", s, largest)
	})
}

// expColumns describes x = exp(x - shifts) with a shift for each column, and the columns' sums.
func expColumns(a *asm) {
	a.prepareTail("x", f32)
	e := a.exponential()
	a.eachStrip("x", []int{a.atOnce}, func(s strip) {
		defer a.scope()()
		sums := a.zeros(1, s.vectors)[0]
		minusShifts := a.negatedStrip("shifts", s)
		a.downStrip(s, []string{"x"}, func(v int, at []address) {
			x := a.vec()
			a.doAt(add, x, minusShifts[v], at[0], s.extent)
			power := e.split(x)
			a.do(fma, power, power, x)
			a.store(at[0], power, f32, s.extent)
			a.do(add, sums[v], sums[v], power)
		})
		a.storeStrip("sums", s, sums)
	})
}

// addDeviations describes sums += factors⊙Σ w⊙(x - means), where the sum runs down each column.
func addDeviations(a *asm) {
	a.prepareTail("x", f32)
	a.eachStrip("x", rowWidths, func(s strip) {
		defer a.scope()()
		totals := a.zeros(1, s.vectors)[0]
		release := a.scope()
		minusMeans := a.negatedStrip("means", s)
		a.downStrip(s, []string{"x", "w"}, func(v int, at []address) {
			deviation := a.vec()
			a.doAt(add, deviation, minusMeans[v], at[0], s.extent)
			a.doAt(fma, totals[v], deviation, at[1], s.extent)
		})
		release()

		factors, _ := a.hold("factors", s)
		sums, store := a.hold("sums", s)
		for v := range sums {
			a.do(fma, sums[v], factors[v], totals[v])
		}
		store()
	})
}

// weighDeviations describes dst = w⊙(x - means - corrections), with the last two for each column.
func weighDeviations(a *asm) {
	a.prepareTail("x", f32)
	a.eachStrip("x", rowWidths, func(s strip) {
		defer a.scope()()
		minusMeans := a.negatedStrip("means", s)
		minusCorrections := a.negatedStrip("corrections", s)
		a.downStrip(s, []string{"x", "w", "dst"}, func(v int, at []address) {
			deviation := a.vec()
			a.doAt(add, deviation, minusMeans[v], at[0], s.extent)
			a.do(add, deviation, deviation, minusCorrections[v])
			a.doAt(multiply, deviation, deviation, at[1], s.extent)
			a.store(at[2], deviation, f32, s.extent)
		})
	})
}

// blend describes sum = diag(keep)·sum + diag(take)·x by Kahan's summation, whose carry is lost.
func blend(a *asm) {
	a.prepareTail("x", f32)
	sums, losses, xs := a.walk("sum", f32), a.walk("lost", f32), a.walk("x", f32)
	keeps, takes := a.walk("keep", f32), a.walk("take", f32)
	keep, take, minusOne := a.vec(), a.vec(), a.splat(-1)
	a.eachRow("x", []walker{sums, losses, xs, keeps, takes}, func() {
		a.broadcast(keep, address{base: keeps.row})
		a.broadcast(take, address{base: takes.row})
		a.eachStrip("x", nil, func(s strip) {
			defer a.scope()()
			kept, added, sum := a.vec(), a.vec(), a.vec()
			a.doAt(multiply, kept, keep, a.in(sums.row, s, 0, f32), s.extent)
			a.doAt(multiply, added, keep, a.in(losses.row, s, 0, f32), s.extent)
			a.doAt(fma, added, take, a.in(xs.row, s, 0, f32), s.extent)
			a.do(add, sum, kept, added)
			a.store(a.in(sums.row, s, 0, f32), sum, f32, s.extent)

			// The new carry is added + (kept - sum).
			a.do(fma, kept, sum, minusOne)
			a.do(add, added, added, kept)
			a.store(a.in(losses.row, s, 0, f32), added, f32, s.extent)
		})
	})
}

// negatedStrip returns new registers with a strip of the row argument m, times -1.
func (a *asm) negatedStrip(m string, s strip) []vec {
	negated := a.vecs(s.vectors)
	defer a.scope()()
	row, minusOne := a.arg(m+"_p"), a.splat(-1)
	for v := range negated {
		a.doAt(multiply, negated[v], minusOne, a.in(row, s, v, f32), s.extent)
	}
	return negated
}

// storeStrip writes registers to a strip of the row argument m.
func (a *asm) storeStrip(m string, s strip, vectors []vec) {
	defer a.scope()()
	row := a.arg(m + "_p")
	for v, vector := range vectors {
		a.store(a.in(row, s, v, f32), vector, f32, s.extent)
	}
}
