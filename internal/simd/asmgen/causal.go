package main

// causal describes c[i] = s[i]·x[i] + Σ w[j][i]·b[j] over j ≤ i. If chained, row
// i of c is also row i+1 of b, and goes on from its registers.
func causal(chained bool) func(*asm) {
	return func(a *asm) {
		a.prepareTail("c", f32)
		a.eachStrip("c", []int{a.triangle.vectors}, func(s strip) {
			a.eachHeight("c", a.triangle.heights, func(row gpr, height int) {
				acc, b, scalar := a.zeros(height, s.vectors), a.vecs(s.vectors), a.vec()
				ws, bs := a.cursor("w", "", row, 1), a.cursor("b", "", s.col, 1)
				addRow := func(first int) {
					b := b
					if chained && first > 0 {
						b = acc[first-1]
					} else {
						for v := range b {
							a.load(b[v], bs.at(0, v), f32, s.extent)
						}
					}
					for i := first; i < height; i++ {
						a.fmaScalar(acc[i], b, ws.element(0, i), scalar)
					}
					ws.down()
					bs.down()
				}
				release := a.scope()
				a.countDown(a.copyOf(row), 1, func() { addRow(0) })
				release()

				cs, scales, xs := a.cursor("c", row, s.col, 1), a.cursor("s", row, "", 1), a.cursor("x", row, s.col, 1)
				for i := range height {
					addRow(i)
					a.broadcast(scalar, scales.at(0, 0))
					for v, sum := range acc[i] {
						a.load(b[v], xs.at(0, v), f32, s.extent)
						a.do(fma, sum, scalar, b[v])
						a.store(cs.at(0, v), sum, f32, s.extent)
					}
					cs.down()
					scales.down()
					xs.down()
				}
			})
		})
	}
}
