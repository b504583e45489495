package main

// A triangleTile is the part of c that is being summed, in a kernel whose row i weighs the rows
// of the argument v up to token i with column i of the argument w.
type triangleTile struct {
	*asm
	sums   [][]vec
	row    gpr   // The tile's first row in c.
	strip  strip // Its columns.
	loads  []vec // Registers for one row.
	scalar vec
}

// startTriangle clears the sums, and makes them a tile.
func (a *asm) startTriangle(sums [][]vec, row gpr, s strip) triangleTile {
	a.clear(sums)
	return triangleTile{asm: a, sums: sums, row: row, strip: s, loads: a.vecs(s.vectors), scalar: a.vec()}
}

// eachTriangle covers c with tiles. It emits body once for each shape.
func (a *asm) eachTriangle(body func(triangleTile)) {
	a.prepareTail("c", f32)
	a.eachStrip("c", []int{a.triangle.vectors}, func(s strip) {
		heights := a.triangle.heights
		if s.vectors == 1 {
			heights = heights[len(heights)-2:] // the last few columns are not worth the code of a tall tile
		}
		a.eachHeight("c", heights, func(row gpr, height int) {
			body(a.startTriangle(a.grid(height, s.vectors), row, s))
		})
	})
}

// loadRow loads the row at a cursor, and moves that down.
func (t triangleTile) loadRow(c cursor) []vec {
	for v, register := range t.loads {
		t.load(register, c.at(0, v), f32, t.strip.extent)
	}
	c.down()
	return t.loads
}

// eachRowAbove runs body once for each row above the tile. Those tokens count for all of the
// tile's rows, and each further token completes one of them.
func (t triangleTile) eachRowAbove(body func()) {
	defer t.scope()()
	t.countDown(t.copyOf(t.row), 1, body)
}

// addRow adds the row at x to a row of the tile.
func (t triangleTile) addRow(sums []vec, x cursor) {
	for v, sum := range sums {
		t.load(t.scalar, x.at(0, v), f32, t.strip.extent)
		t.do(add, sum, sum, t.scalar)
	}
}

// addScaledRow adds the row at x times the next of the factors to a row of the tile.
func (t triangleTile) addScaledRow(sums []vec, x, factors cursor) {
	for v, register := range t.loads {
		t.load(register, x.at(0, v), f32, t.strip.extent)
	}
	t.fmaScalar(sums, t.loads, factors.at(0, 0), t.scalar)
	factors.down()
}

// A tileWrite is the place that a tile has reached in the weights and the values of one write.
type tileWrite struct {
	triangleTile
	weights, values cursor
}

// openWrite addresses the write that starts at a row of w, and at one of v.
func (t triangleTile) openWrite(firstWeight, firstValue gpr) tileWrite {
	return tileWrite{
		triangleTile: t,
		weights:      t.cursor("w", firstWeight, t.row, 1),
		values:       t.cursor("v", firstValue, t.strip.col, 1),
	}
}

// addNext adds the next row of the values to the tile's rows from first on.
func (w tileWrite) addNext(first int) { w.add(w.loadRow(w.values), first) }

// add adds a row of values to those rows, with the next row of the weights.
func (w tileWrite) add(values []vec, first int) {
	for i := first; i < len(w.sums); i++ {
		w.fmaScalar(w.sums[i], values, w.weights.element(0, i), w.scalar)
	}
	w.weights.down()
}
