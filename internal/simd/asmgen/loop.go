package main

// The methods here emit loops that run in the kernel. Each calls its body to emit what is inside.

// countBy runs body and adds size to i, for as long as i + size is at most the argument limit.
func (a *asm) countBy(i gpr, size int, limit string, body func()) {
	defer a.scope()()
	top, done := a.newLabel(), a.newLabel()
	branchIfEnd := func(c condition, label string) {
		a.lea(a.scratch, address{base: i, offset: size})
		a.branchArg(a.scratch, c, a.slot(limit), label)
	}
	branchIfEnd(greater, done)
	a.mark(top)
	body()
	a.addConst(i, size)
	branchIfEnd(lessEqual, top)
	a.mark(done)
}

// countDown runs body and takes size from n, for as long as n is at least size.
func (a *asm) countDown(n gpr, size int, body func()) {
	defer a.scope()()
	top, done := a.newLabel(), a.newLabel()
	a.branchConst(n, less, size, done)
	a.mark(top)
	body()
	a.addConst(n, -size)
	a.branchConst(n, greaterEqual, size, top)
	a.mark(done)
}

// repeat runs body as many times as the argument n says.
func (a *asm) repeat(n string, body func()) {
	defer a.scope()()
	a.countDown(a.arg(n), 1, body)
}

// eachRow runs body for each row of the matrix argument m, and moves the walkers along.
func (a *asm) eachRow(m string, walkers []walker, body func()) {
	a.repeat(m+"_Rows", func() {
		body()
		a.nextRow(walkers...)
	})
}

// nextRow moves walkers down by a row.
func (a *asm) nextRow(walkers ...walker) {
	for _, w := range walkers {
		a.lea(w.row, indexed(w.row, w.stride, w.size))
	}
}

// eachHeight covers the rows of the matrix argument m with bands of the given heights,
// tallest first. It emits body once for each height.
func (a *asm) eachHeight(m string, heights []int, body func(row gpr, height int)) {
	defer a.scope()()
	row := a.counter()
	for _, height := range heights {
		a.countBy(row, height, m+"_Rows", func() { body(row, height) })
	}
}

// A strip is a run of columns that is held in registers at once.
type strip struct {
	col     gpr // The first column.
	cols    int
	vectors int
	extent  extent // How much of each vector lies in the matrix.
}

// wholeStrip returns the strip of so many full vectors that starts at a column.
func (a *asm) wholeStrip(col gpr, vectors int) strip {
	return strip{col: col, cols: vectors * a.lanes, vectors: vectors, extent: whole}
}

// prepareTail readies the target for the tail of the matrix argument m: the last columns, which
// do not fill a vector. A description calls it once, before any [asm.eachStrip].
func (a *asm) prepareTail(m string, e element) {
	defer a.scope()()
	cols := a.arg(m + "_Cols")
	a.tail = single
	if a.canMask(e) {
		a.setMask(cols)
		a.tail = masked
	}
}

// eachStrip covers the columns of the matrix argument m with strips of the given widths in
// vectors, then of one vector, and then with the tail. It emits body once for each of those.
func (a *asm) eachStrip(m string, widths []int, body func(strip)) {
	defer a.scope()()
	col := a.counter()
	cols := m + "_Cols"
	done := a.newLabel()
	for _, vectors := range append(widths, 1) {
		s := a.wholeStrip(col, vectors)
		a.countBy(col, s.cols, cols, func() { body(s) })
		a.branchArg(col, greaterEqual, a.slot(cols), done)
	}
	if a.tail == masked {
		body(strip{col: col, cols: a.lanes, vectors: 1, extent: masked})
	} else {
		a.countBy(col, 1, cols, func() { body(strip{col: col, cols: 1, vectors: 1, extent: single}) })
	}
	a.mark(done)
}

// each emits body for each vector of a strip, and frees the registers that it took every time.
func (a *asm) each(s strip, body func(vector int)) {
	for v := range s.vectors {
		release := a.scope()
		body(v)
		release()
	}
}

// rowVectors is how many vectors the kernels that stream along rows take in one round.
const rowVectors = 4

// rowWidths is that width as a list for [asm.eachStrip].
var rowWidths = []int{rowVectors}

// eachVector runs body for each vector in a row of the argument dst.
func (a *asm) eachVector(body func(s strip, vector int)) {
	a.eachStrip("dst", rowWidths, func(s strip) {
		a.each(s, func(v int) { body(s, v) })
	})
}

// downStrip runs body for each vector of a strip in each row of the first matrix argument.
// body gets that vector's address in every one of the matrices.
func (a *asm) downStrip(s strip, matrices []string, body func(vector int, at []address)) {
	defer a.scope()()
	var cursors []cursor
	for _, m := range matrices {
		cursors = append(cursors, a.cursor(m, "", s.col, 1))
	}
	a.repeat(matrices[0]+"_Rows", func() {
		a.each(s, func(v int) {
			var at []address
			for _, c := range cursors {
				at = append(at, c.at(0, v))
			}
			body(v, at)
		})
		for _, c := range cursors {
			c.down()
		}
	})
}
