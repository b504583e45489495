package main

// rowWidths is the unrolling of the kernels that stream along rows.
var rowWidths = []int{4}

// eachVector runs body for each vector in a row of dst.
func (a *asm) eachVector(body func(s strip, vector int)) {
	a.eachStrip("dst", rowWidths, func(s strip) {
		a.each(s, func(v int) { body(s, v) })
	})
}

// pairwise runs body on matching vectors of x and y, and stores its result in dst.
func (a *asm) pairwise(body func(s strip, dst address, x, y vec) vec) {
	a.prepareTail("dst", f32)
	a.eachRow("dst", func(row gpr) {
		dst, xs, ys := a.pointer("dst", row, "", f32), a.pointer("x", row, "", f32), a.pointer("y", row, "", f32)
		a.eachVector(func(s strip, v int) {
			at := a.in(dst, s, v, f32)
			x, y := a.loaded(a.in(xs, s, v, f32), s), a.loaded(a.in(ys, s, v, f32), s)
			a.store(at, body(s, at, x, y), f32, s.extent)
		})
	})
}

func product(a *asm) {
	a.pairwise(func(_ strip, _ address, x, y vec) vec {
		a.do(multiply, x, x, y)
		return x
	})
}

func addProduct(a *asm) {
	a.pairwise(func(s strip, dst address, x, y vec) vec {
		sum := a.loaded(dst, s)
		a.do(fma, sum, x, y)
		return sum
	})
}

// eachScalar runs body for each row of dst, with that row's element of s in every lane.
func (a *asm) eachScalar(body func(row, dst gpr, scalar vec)) {
	a.prepareTail("dst", f32)
	a.eachRow("dst", func(row gpr) {
		scalar := a.vec()
		a.broadcast(scalar, address{base: a.pointer("s", row, "", f32)})
		body(row, a.pointer("dst", row, "", f32), scalar)
	})
}

func spread(a *asm) {
	a.eachScalar(func(_, dst gpr, scalar vec) {
		a.eachVector(func(s strip, v int) { a.store(a.in(dst, s, v, f32), scalar, f32, s.extent) })
	})
}

func addScaled(a *asm) {
	a.eachScalar(func(row, dst gpr, scalar vec) {
		xs := a.pointer("x", row, "", f32)
		a.eachVector(func(s strip, v int) {
			sum := a.loaded(a.in(dst, s, v, f32), s)
			a.do(fma, sum, scalar, a.loaded(a.in(xs, s, v, f32), s))
			a.store(a.in(dst, s, v, f32), sum, f32, s.extent)
		})
	})
}

func addRows(a *asm) {
	a.prepareTail("x", f32)
	a.eachStrip("x", rowWidths, func(s strip) {
		defer a.scope()()
		acc, xs, dst := a.zeros(1, s.vectors)[0], a.cursor("x", "", s.col, 1), a.arg("dst_p")
		a.countDown(a.arg("x_Rows"), 1, func() {
			a.each(s, func(v int) { a.do(add, acc[v], acc[v], a.loaded(xs.at(0, v), s)) })
			xs.down()
		})
		a.each(s, func(v int) {
			a.do(add, acc[v], acc[v], a.loaded(a.in(dst, s, v, f32), s))
			a.store(a.in(dst, s, v, f32), acc[v], f32, s.extent)
		})
	})
}

func addDots(a *asm) {
	a.prepareTail("x", f32)
	a.eachRow("x", func(row gpr) {
		acc := a.zeros(1, rowWidths[0])[0]
		xs, ys := a.pointer("x", row, "", f32), a.pointer("y", row, "", f32)
		a.eachStrip("x", rowWidths, func(s strip) {
			a.each(s, func(v int) {
				a.do(fma, acc[v], a.loaded(a.in(xs, s, v, f32), s), a.loaded(a.in(ys, s, v, f32), s))
			})
		})
		a.addTotal(a.pointer("dst", row, "", f32), acc)
	})
}

func excess(a *asm) {
	a.prepareTail("x", f32)
	acc, zero := a.zeros(1, rowWidths[0])[0], a.splat(0)
	a.eachRow("x", func(row gpr) {
		xs := a.pointer("x", row, "", f32)
		a.eachStrip("x", rowWidths, func(s strip) {
			a.each(s, func(v int) {
				x := a.loaded(a.in(xs, s, v, f32), s)
				a.do(maximum, x, zero, x)
				a.do(add, acc[v], acc[v], x)
			})
		})
	})
	a.addTotal(a.arg("sum"), acc)
}

// addTotal adds every lane of acc to the float32 at p.
func (a *asm) addTotal(p gpr, acc []vec) {
	a.sumAll(acc)
	a.do(add, acc[0], acc[0], a.loaded(address{base: p}, strip{extent: single}))
	a.store(address{base: p}, acc[0], f32, single)
}
