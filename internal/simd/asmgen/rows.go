package main

// pairwise runs body on matching vectors of x and y, and stores its result in dst.
func (a *asm) pairwise(body func(s strip, dst address, x, y vec) vec) {
	a.prepareTail("dst", f32)
	dst := a.walk("dst", f32)
	xs, ys := a.walk("x", f32), a.walk("y", f32)
	a.eachRow("dst", []walker{dst, xs, ys}, func() {
		a.eachVector(func(s strip, v int) {
			at := a.in(dst.row, s, v, f32)
			x := a.loaded(a.in(xs.row, s, v, f32), s)
			y := a.loaded(a.in(ys.row, s, v, f32), s)
			a.store(at, body(s, at, x, y), f32, s.extent)
		})
	})
}

// product describes dst = x⊙y.
func product(a *asm) {
	a.pairwise(func(_ strip, _ address, x, y vec) vec {
		a.do(multiply, x, x, y)
		return x
	})
}

// addProduct describes dst += x⊙y.
func addProduct(a *asm) {
	a.pairwise(func(s strip, dst address, x, y vec) vec {
		sum := a.loaded(dst, s)
		a.do(fma, sum, x, y)
		return sum
	})
}

// fill describes dst = value.
func fill(a *asm) {
	a.prepareTail("dst", f32)
	dst, value := a.walk("dst", f32), a.splatArg("value")
	a.eachRow("dst", []walker{dst}, func() {
		a.eachVector(func(s strip, v int) { a.store(a.in(dst.row, s, v, f32), value, f32, s.extent) })
	})
}

// scaled runs body on each vector of x with its row's element of the column s,
// and stores what it leaves in x. The other walkers move along.
func (a *asm) scaled(body func(s strip, vector int, x, scalar vec), others ...walker) {
	a.prepareTail("dst", f32)
	dst := a.walk("dst", f32)
	scales := a.walk("s", f32)
	xs := a.walk("x", f32)
	scalar := a.vec()
	a.eachRow("dst", append(others, dst, scales, xs), func() {
		a.broadcast(scalar, address{base: scales.row})
		a.eachVector(func(s strip, v int) {
			x := a.loaded(a.in(xs.row, s, v, f32), s)
			body(s, v, x, scalar)
			a.store(a.in(dst.row, s, v, f32), x, f32, s.extent)
		})
	})
}

// scaleRows describes dst = diag(s)·x.
func scaleRows(a *asm) {
	a.scaled(func(_ strip, _ int, x, scalar vec) { a.do(multiply, x, x, scalar) })
}

// addScaled describes dst = x + diag(s)·y.
func addScaled(a *asm) {
	ys := a.walk("y", f32)
	a.scaled(func(s strip, v int, x, scalar vec) {
		a.doAt(fma, x, scalar, a.in(ys.row, s, v, f32), s.extent)
	}, ys)
}

// addRows describes adding the sum of the rows of x to the row dst.
func addRows(a *asm) {
	a.prepareTail("x", f32)
	a.eachStrip("x", rowWidths, func(s strip) {
		a.sumDown("dst", s, func(sums []vec) {
			a.downStrip(s, []string{"x"}, func(v int, at []address) { a.doAt(add, sums[v], sums[v], at[0], s.extent) })
		})
	})
}

// sumDown gives body a sum for each vector of a strip, which starts from zero. It then adds
// those to the row argument m.
func (a *asm) sumDown(m string, s strip, body func(sums []vec)) {
	defer a.scope()()
	sums := a.zeros(1, s.vectors)[0]
	body(sums)
	row := a.arg(m + "_p")
	a.each(s, func(v int) {
		a.doAt(add, sums[v], sums[v], a.in(row, s, v, f32), s.extent)
		a.store(a.in(row, s, v, f32), sums[v], f32, s.extent)
	})
}

// addDots describes adding the dot product of x[i] and y[i] to element i of the column dst. The sum
// across lanes costs as much as a short row's products, and four rows can share it.
func addDots(a *asm) {
	a.prepareTail("x", f32)
	dst := a.walk("dst", f32)
	xs, ys := a.walk("x", f32), a.walk("y", f32)
	rows := a.arg("x_Rows")
	for _, height := range []int{quad, 1} {
		a.countDown(rows, height, func() {
			dots := a.zeros(1, quad)[0]
			for _, dot := range dots[:height] {
				a.addProducts(dot, xs, ys)
				a.nextRow(xs, ys)
			}
			a.sumFour(dots)
			a.spreadQuad(dots)
			for _, dot := range dots[:height] {
				a.addToScalar(dst.row, dot)
				a.nextRow(dst)
			}
		})
	}
}

// addProducts adds x⊙y along one row to the lanes of a register that holds zeros.
func (a *asm) addProducts(dot vec, xs, ys walker) {
	defer a.scope()()
	sums := append([]vec{dot}, a.zeros(1, rowVectors-1)[0]...)
	a.eachStrip("x", rowWidths, func(s strip) {
		a.each(s, func(v int) {
			x := a.loaded(a.in(xs.row, s, v, f32), s)
			a.doAt(fma, sums[v], x, a.in(ys.row, s, v, f32), s.extent)
		})
	})
	for _, other := range sums[1:] {
		a.do(add, dot, dot, other)
	}
}

// excess describes adding max(x, 0), over all of x, to the argument sum.
func excess(a *asm) {
	a.prepareTail("x", f32)
	sums := a.zeros(1, rowVectors)[0]
	zero := a.splat(0)
	xs := a.walk("x", f32)
	a.eachRow("x", []walker{xs}, func() {
		a.eachStrip("x", rowWidths, func(s strip) {
			a.each(s, func(v int) {
				x := a.vec()
				a.doAt(maximum, x, zero, a.in(xs.row, s, v, f32), s.extent)
				a.do(add, sums[v], sums[v], x)
			})
		})
	})
	a.addTotal(a.arg("sum"), sums)
}
