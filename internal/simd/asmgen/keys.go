package main

// sumKeys describes simd.SumKeys, whose keys are the argument v.
func sumKeys(a *asm) {
	a.eachTriangle(func(t triangleTile) {
		factors := a.cursor("s", t.row, "", 1)
		t.sumKeys(decaying{
			addRead: func(sums []vec, x cursor) { t.addScaledRow(sums, x, factors) },
			decay:   func([][]vec) {},
		})
	})
}

// sumDecayedKeys describes simd.SumDecayedKeys. It follows Horner's rule: add a token's keys,
// decay the sums, and go on to the next token.
func sumDecayedKeys(a *asm) {
	a.eachTriangle(func(t triangleTile) {
		decays := a.cursor("a", "", t.strip.col, 1)
		decays.down()
		t.sumKeys(decaying{
			addRead: t.addRow,
			decay: func(rows [][]vec) {
				decay := t.loadRow(decays)
				for _, sums := range rows {
					for v, sum := range sums {
						a.do(multiply, sum, sum, decay[v])
					}
				}
			},
		})
	})
}

// decaying is how those two kernels differ.
type decaying struct {
	addRead func(sums []vec, x cursor) // Adds the row at x to a row of the tile.
	decay   func(rows [][]vec)         // Takes some rows of the tile to the next token.
}

// sumKeys computes a tile of either kernel.
func (t triangleTile) sumKeys(d decaying) {
	keys := t.openWrite("", "")
	addKeys := func(first int) {
		t.repeat("writes", func() { keys.addNext(first) })
	}
	t.eachRowAbove(func() {
		addKeys(0)
		d.decay(t.sums)
	})

	x, c := t.cursor("x", t.row, t.strip.col, 1), t.cursor("c", t.row, t.strip.col, 1)
	for i, sums := range t.sums {
		d.addRead(sums, x)
		t.storeRow(x, sums, t.strip)
		addKeys(i)
		t.storeRow(c, sums, t.strip)
		if later := t.sums[i+1:]; len(later) > 0 {
			d.decay(later)
		}
	}
}
