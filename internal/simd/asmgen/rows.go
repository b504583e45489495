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
	dst, xs, ys := a.walk("dst", f32), a.walk("x", f32), a.walk("y", f32)
	a.eachRow("dst", []walker{dst, xs, ys}, func() {
		a.eachVector(func(s strip, v int) {
			at := a.in(dst.row, s, v, f32)
			x, y := a.loaded(a.in(xs.row, s, v, f32), s), a.loaded(a.in(ys.row, s, v, f32), s)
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

func fill(a *asm) {
	a.prepareTail("dst", f32)
	dst, value := a.walk("dst", f32), a.vec()
	a.broadcastArg(value, a.slot("value"))
	a.eachRow("dst", []walker{dst}, func() {
		a.eachVector(func(s strip, v int) { a.store(a.in(dst.row, s, v, f32), value, f32, s.extent) })
	})
}

// scaled runs body on each vector of x with its row's element of the column s,
// and stores what it leaves in x. The other walkers move along.
func (a *asm) scaled(body func(s strip, vector int, x, scalar vec), others ...walker) {
	a.prepareTail("dst", f32)
	dst, ss, xs, scalar := a.walk("dst", f32), a.walk("s", f32), a.walk("x", f32), a.vec()
	a.eachRow("dst", append(others, dst, ss, xs), func() {
		a.broadcast(scalar, address{base: ss.row})
		a.eachVector(func(s strip, v int) {
			x := a.loaded(a.in(xs.row, s, v, f32), s)
			body(s, v, x, scalar)
			a.store(a.in(dst.row, s, v, f32), x, f32, s.extent)
		})
	})
}

func scaleRows(a *asm) {
	a.scaled(func(_ strip, _ int, x, scalar vec) { a.do(multiply, x, x, scalar) })
}

func addScaled(a *asm) {
	ys := a.walk("y", f32)
	a.scaled(func(s strip, v int, x, scalar vec) { a.doAt(fma, x, scalar, a.in(ys.row, s, v, f32), s.extent) }, ys)
}

func addRows(a *asm) {
	a.prepareTail("x", f32)
	a.eachStrip("x", rowWidths, func(s strip) {
		defer a.scope()()
		acc, xs, dst := a.zeros(1, s.vectors)[0], a.cursor("x", "", s.col, 1), a.arg("dst_p")
		a.countDown(a.arg("x_Rows"), 1, func() {
			a.each(s, func(v int) { a.doAt(add, acc[v], acc[v], xs.at(0, v), s.extent) })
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
	dst, xs, ys := a.walk("dst", f32), a.walk("x", f32), a.walk("y", f32)
	a.eachRow("x", []walker{dst, xs, ys}, func() {
		acc := a.zeros(1, rowWidths[0])[0]
		a.eachStrip("x", rowWidths, func(s strip) {
			a.each(s, func(v int) {
				a.doAt(fma, acc[v], a.loaded(a.in(xs.row, s, v, f32), s), a.in(ys.row, s, v, f32), s.extent)
			})
		})
		a.addTotal(dst.row, acc)
	})
}

func excess(a *asm) {
	a.prepareTail("x", f32)
	acc, zero, xs := a.zeros(1, rowWidths[0])[0], a.splat(0), a.walk("x", f32)
	a.eachRow("x", []walker{xs}, func() {
		a.eachStrip("x", rowWidths, func(s strip) {
			a.each(s, func(v int) {
				x := a.vec()
				a.doAt(maximum, x, zero, a.in(xs.row, s, v, f32), s.extent)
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
