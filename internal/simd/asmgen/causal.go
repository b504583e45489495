package main

// The kernels here finish a read of the state with the writes of the tokens that read it:
//
//	c[i] = scale·(s[i]·x[i] + Σ w[j][i]·v[j] over j ≤ i)
//
// v has as many rows as c for each write, one write below the other. w is the first write's
// weights, and those of each further write lie below it.
//
// The writes are summed from zero and x comes last, since x is often far larger than any of them.

// causal describes that for an x in memory.
func causal(a *asm) {
	a.eachTriangle(func(t triangleTile) { t.addWrites(t.strip.col) })
}

// mulCausal describes it for x = a·b, where b is stored as panels. The argument x is then
// scratch of one panel's width, where each tile of the product waits while its writes are summed.
func mulCausal(a *asm) {
	a.inPanels = "b"
	a.eachTile(byRows, func(product registerTile) {
		product.sum()
		release := a.scope()
		x := a.cursor("x", product.row, "", 1)
		for _, sums := range product.sums {
			a.storeRow(x, sums, product.strip)
		}
		release()
		a.startTriangle(product.sums, product.row, product.strip).addWrites("")
	})
}

// substitute describes it for one write, in place and with no factors, where row i of c is also
// row i+1 of v. Within a tile, that row is still in registers.
func substitute(a *asm) {
	a.eachTriangle(func(t triangleTile) {
		c := a.cursor("c", t.row, t.strip.col, 1)
		write := t.openWrite("", "")
		t.eachRowAbove(func() { write.addNext(0) })
		values := t.loadRow(write.values)
		for i, sums := range t.sums {
			write.add(values, i)
			t.addRow(sums, c)
			t.storeRow(c, sums, t.strip)
			values = sums
		}
	})
}

// addWrites adds each write to the tile, and then finishes it with x from some column on.
func (t triangleTile) addWrites(xCol gpr) {
	release := t.scope()
	firstWeight, firstValue := t.counter(), t.counter()
	next, done := t.newLabel(), t.newLabel()
	t.mark(next)
	t.branchArg(firstValue, equal, t.slot("v_Rows"), done)
	write := t.openWrite(firstWeight, firstValue)
	t.eachRowAbove(func() { write.addNext(0) })
	for i := range t.sums {
		write.addNext(i)
	}
	t.addArg(firstWeight, t.slot("w_Rows"))
	t.addArg(firstValue, t.slot("c_Rows"))
	t.jump(next)
	t.mark(done)
	release()

	x, c := t.cursor("x", t.row, xCol, 1), t.cursor("c", t.row, t.strip.col, 1)
	factors := t.cursor("s", t.row, "", 1)
	for _, sums := range t.sums {
		t.addScaledRow(sums, x, factors)
		x.down()
		t.broadcastArg(t.scalar, t.slot("scale"))
		for _, sum := range sums {
			t.do(multiply, sum, sum, t.scalar)
		}
		t.storeRow(c, sums, t.strip)
	}
}
