package main

// blocks runs body and adds size to i, while size more fit below the argument limit.
func (a *asm) blocks(i gpr, size int, limit string, body func()) {
	defer a.scope()()
	top, done := a.newLabel(), a.newLabel()
	fits := func(c condition, label string) {
		a.lea(a.scratch, address{base: i, offset: size})
		a.branchArg(a.scratch, c, a.slot(limit), label)
	}
	fits(greater, done)
	a.mark(top)
	body()
	a.addConst(i, size)
	fits(lessEqual, top)
	a.mark(done)
}

// countDown runs body and takes size from n, while n is at least size.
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

// A walker points at one row after another of a matrix argument.
type walker struct {
	row, stride gpr
	size        int
}

func (a *asm) walk(m string, e element) walker {
	return walker{a.arg(m + "_p"), a.arg(m + "_Stride"), e.size()}
}

// eachRow runs body for each row of the matrix argument m, moving the walkers along.
func (a *asm) eachRow(m string, walkers []walker, body func()) {
	defer a.scope()()
	a.countDown(a.arg(m+"_Rows"), 1, func() {
		body()
		for _, w := range walkers {
			a.lea(w.row, address{w.row, w.stride, w.size, 0})
		}
	})
}

// A strip is a run of columns that is held in registers at once.
type strip struct {
	col     gpr // the first column
	cols    int
	vectors int
	extent  extent
}

// prepareTail readies the target for the columns of m that do not fill a vector.
func (a *asm) prepareTail(m string, e element) {
	defer a.scope()()
	a.tail = single
	if a.setMask(a.arg(m+"_Cols"), e) {
		a.tail = masked
	}
}

// eachStrip covers the columns of m with strips of the given widths in
// vectors, then of one vector, then with the tail.
func (a *asm) eachStrip(m string, widths []int, body func(strip)) {
	defer a.scope()()
	col, done := a.counter(), a.newLabel()
	for _, w := range append(widths, 1) {
		a.blocks(col, w*a.lanes, m+"_Cols", func() { body(strip{col, w * a.lanes, w, whole}) })
		a.branchArg(col, greaterEqual, a.slot(m+"_Cols"), done)
	}
	if a.tail == masked {
		body(strip{col, a.lanes, 1, masked})
	} else {
		a.blocks(col, 1, m+"_Cols", func() { body(strip{col, 1, 1, single}) })
	}
	a.mark(done)
}

// pointer returns a new register that points at an element of the float32
// matrix argument m. An empty row or col stands for 0.
func (a *asm) pointer(m string, row, col gpr) gpr {
	p := a.arg(m + "_p")
	a.advance(p, row, m+"_Stride")
	if col != "" {
		a.lea(p, address{p, col, 4, 0})
	}
	return p
}

// advance moves p by n times the argument stride.
func (a *asm) advance(p, n gpr, stride string) {
	if n != "" {
		a.lea(a.scratch, address{base: n})
		a.mulArg(a.scratch, a.slot(stride))
		a.lea(p, address{p, a.scratch, 4, 0})
	}
}

// stride moves p by the argument stride, for a kernel with no register to keep that in.
func (a *asm) stride(p gpr, stride string) {
	a.loadArg(a.scratch, a.slot(stride))
	a.lea(p, address{p, a.scratch, 4, 0})
}

// bytes returns a new register that holds a stride argument in bytes.
func (a *asm) bytes(stride string) gpr {
	r := a.arg(stride)
	a.shift(r, 2)
	return r
}

// A cursor addresses consecutive float32 rows, three for each base register.
type cursor struct {
	a      *asm
	bases  []gpr
	stride gpr
	fixed  int // the stride in elements if it is a constant; one base is then enough
}

// cursor addresses n rows of the matrix argument m, from (row, col).
func (a *asm) cursor(m string, row, col gpr, n int) cursor {
	return a.cursorAt(a.pointer(m, row, col), m+"_Stride", n)
}

func (a *asm) cursorAt(p gpr, stride string, n int) cursor {
	c := cursor{a, []gpr{p}, a.bytes(stride), 0}
	for len(c.bases)*3 < n {
		next := a.gpr()
		a.lea(next, address{p, c.stride, 2, 0})
		a.lea(next, address{next, c.stride, 1, 0})
		c.bases, p = append(c.bases, next), next
	}
	return c
}

// at returns the address of a vector in a row.
func (c cursor) at(row, vector int) address { return c.element(row, vector*c.a.lanes) }

func (c cursor) element(row, col int) address {
	if c.fixed != 0 {
		return address{base: c.bases[0], offset: 4 * (row*c.fixed + col)}
	}
	at := address{base: c.bases[row/3], offset: 4 * col}
	if row%3 != 0 {
		at.index, at.scale = c.stride, row%3
	}
	return at
}

func (c cursor) right(cols int) {
	for _, p := range c.bases {
		c.a.addConst(p, 4*cols)
	}
}

func (c cursor) down() { c.downBy(1) }

// downBy moves by 1, 2, 4 or 8 rows.
func (c cursor) downBy(rows int) {
	if c.fixed != 0 {
		c.right(rows * c.fixed)
		return
	}
	for _, p := range c.bases {
		c.a.lea(p, address{p, c.stride, rows, 0})
	}
}

// in returns the address of one vector of a strip, in the row that starts at p.
func (a *asm) in(p gpr, s strip, vector int, e element) address {
	return address{p, s.col, e.size(), vector * a.lanes * e.size()}
}

// loaded returns a new register with the float32 values at an address.
func (a *asm) loaded(at address, s strip) vec {
	v := a.vec()
	a.load(v, at, f32, s.extent)
	return v
}

// doAt is do with y in memory.
func (a *asm) doAt(o op, dst, x vec, y address, e extent) {
	defer a.scope()()
	if e != whole || !a.doWithMemory(o, dst, x, y) {
		a.do(o, dst, x, a.loaded(y, strip{extent: e}))
	}
}

// each runs body for each vector of a strip, in a register scope of its own.
func (a *asm) each(s strip, body func(vector int)) {
	for v := range s.vectors {
		release := a.scope()
		body(v)
		release()
	}
}
