package main

// causal describes c[i] = s[i]·x[i] + Σ w[j][i]·b[j] over j ≤ i.
func causal(a *asm) {
	a.triangular(func(t triangleTile, _ int) []vec { return t.loadB() })
}

// substitute is causal for the case where row i of c is also row i+1 of b. Within a tile,
// that row is still in registers.
func substitute(a *asm) {
	a.triangular(func(t triangleTile, i int) []vec {
		if i == 0 {
			return t.loadB()
		}
		return t.sums[i-1]
	})
}

// A triangleTile is the part of c that is being summed, and the place reached in w and b.
type triangleTile struct {
	*asm
	strip  strip
	sums   [][]vec
	loads  []vec // Registers for a row of b or of x.
	scalar vec
	w, b   cursor
}

// triangular describes both kernels. diagonalRow returns the row of b that has the same index
// as row i of the tile.
func (a *asm) triangular(diagonalRow func(t triangleTile, i int) []vec) {
	a.prepareTail("c", f32)
	a.eachStrip("c", []int{a.triangle.vectors}, func(s strip) {
		a.eachHeight("c", a.triangle.heights, func(row gpr, height int) {
			t := triangleTile{
				asm:    a,
				strip:  s,
				sums:   a.zeros(height, s.vectors),
				loads:  a.vecs(s.vectors),
				scalar: a.vec(),
				w:      a.cursor("w", "", row, 1),
				b:      a.cursor("b", "", s.col, 1),
			}
			// Every row of b above the tile counts for all of the tile's rows.
			release := a.scope()
			a.countDown(a.copyOf(row), 1, func() { t.addRow(t.loadB(), 0) })
			release()

			// On the diagonal, each further row of b completes one row of the tile.
			c := a.cursor("c", row, s.col, 1)
			scales := a.cursor("s", row, "", 1)
			x := a.cursor("x", row, s.col, 1)
			for i := range height {
				t.addRow(diagonalRow(t, i), i)
				a.broadcast(t.scalar, scales.at(0, 0))
				for v, sum := range t.sums[i] {
					a.load(t.loads[v], x.at(0, v), f32, s.extent)
					a.do(fma, sum, t.scalar, t.loads[v])
					a.store(c.at(0, v), sum, f32, s.extent)
				}
				c.down()
				scales.down()
				x.down()
			}
		})
	})
}

// loadB loads the next row of b.
func (t triangleTile) loadB() []vec {
	for v, register := range t.loads {
		t.load(register, t.b.at(0, v), f32, t.strip.extent)
	}
	return t.loads
}

// addRow adds a row of b, weighted, to the tile's rows from first on, and moves to the next.
func (t triangleTile) addRow(b []vec, first int) {
	for i := first; i < len(t.sums); i++ {
		t.fmaScalar(t.sums[i], b, t.w.element(0, i), t.scalar)
	}
	t.w.down()
	t.b.down()
}
