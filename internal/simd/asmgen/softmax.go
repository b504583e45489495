package main

// columnMax describes the largest element in each column of x.
func columnMax(a *asm) {
	a.prepareTail("x", f32)
	a.eachStrip("x", rowWidths, func(s strip) {
		defer a.scope()()
		largest := a.vecs(s.vectors)
		xs := a.cursor("x", "", s.col, 1)
		for v := range largest {
			a.load(largest[v], xs.at(0, v), f32, s.extent)
		}
		a.countDown(a.arg("x_Rows"), 1, func() {
			a.each(s, func(v int) { a.doAt(maximum, largest[v], largest[v], xs.at(0, v), s.extent) })
			xs.down()
		})
		dst := a.arg("dst_p")
		for v := range largest {
			a.store(a.in(dst, s, v, f32), largest[v], f32, s.extent)
		}
	})
}

// expColumns describes x = exp(x - shifts) with a shift for each column, and the columns' sums.
func expColumns(a *asm) {
	a.prepareTail("x", f32)
	e := a.exponential()
	a.eachStrip("x", []int{a.block}, func(s strip) {
		defer a.scope()()
		sums := a.zeros(1, s.vectors)[0]
		negatedShifts := a.vecs(s.vectors)
		shifts := a.arg("shifts_p")
		a.each(s, func(v int) {
			a.doAt(multiply, negatedShifts[v], a.splat(-1), a.in(shifts, s, v, f32), s.extent)
		})
		xs := a.cursor("x", "", s.col, 1)
		a.countDown(a.arg("x_Rows"), 1, func() {
			a.each(s, func(v int) {
				x := a.vec()
				a.doAt(add, x, negatedShifts[v], xs.at(0, v), s.extent)
				power := e.split(x)
				a.do(fma, power, power, x)
				a.store(xs.at(0, v), power, f32, s.extent)
				a.do(add, sums[v], sums[v], power)
			})
			xs.down()
		})
		dst := a.arg("sums_p")
		for v := range sums {
			a.store(a.in(dst, s, v, f32), sums[v], f32, s.extent)
		}
	})
}
