package simd

// A Multiplier computes matrix products and, between their instructions,
// prefetches the memory that its caller will need next. The zero value is ready.
//
// Each element's products are summed in order from zero, and only then combined
// with c. No operand may overlap c.
type Multiplier struct{ ahead queue }

// keep is the decay that leaves c as it is. With the zero factor, c is not read.
var keep = factor{p: &one}

// Mul sets c = a·b, without reading c.
func (m *Multiplier) Mul(c, a, b Mat) { m.product(c, a, b, factor{}, false) }

// AddMul sets c += a·b.
func (m *Multiplier) AddMul(c, a, b Mat) { m.product(c, a, b, keep, false) }

// AddTMul sets c += aᵀ·b.
func (m *Multiplier) AddTMul(c, a, b Mat) { m.product(c, a, b, keep, true) }

// Update sets c = diag(decay)·c + aᵀ·b. decay is a row with an element for each
// row of c, or one for all.
func (m *Multiplier) Update(c, decay, a, b Mat) { m.product(c, a, b, perRow(decay), true) }

// perRow transposes decay into a factor with a row for each row of a state.
func perRow(decay Mat) factor { return factor{decay.p, min(decay.Cols-1, 1), decay.Stride} }

// product keeps each call to a few hundred microseconds, since assembly cannot be preempted.
func (m *Multiplier) product(c, a, b Mat, decay factor, transposed bool) {
	const budget = 1 << 24
	cols := c.Cols
	if depth := int64(c.Rows) * int64(b.Rows); depth*int64(cols) > budget {
		cols = int(budget/depth)&^63 + 64
	}
	for j := 0; j < c.Cols; j += cols {
		n := min(cols, c.Cols-j)
		if transposed {
			mulT(c.Columns(j, n), a, b.Columns(j, n), decay, &m.ahead)
		} else {
			mul(c.Columns(j, n), a, b.Columns(j, n), decay, &m.ahead)
		}
	}
}

func mulGo(c, a, b Mat, decay factor, _ *queue)  { tilesGo(c, factor{a.p, a.Stride, 1}, b, decay) }
func mulTGo(c, a, b Mat, decay factor, _ *queue) { tilesGo(c, factor{a.p, 1, a.Stride}, b, decay) }

// tilesGo works on tiles of 2×4. At the edges a tile repeats the last row or
// moves to one column at a time.
func tilesGo(c Mat, a factor, b Mat, decay factor) {
	for j := 0; j < c.Cols; j += 4 {
		for i := 0; i < c.Rows; i += 2 {
			rows, cols := min(2, c.Rows-i), min(4, c.Cols-j)
			var sums [2][4]float32
			if cols == 4 {
				tileGo(&sums, factor{a.at(i, 0), (rows - 1) * a.down, a.across}, b.Columns(j, 4))
			} else {
				for r := range rows {
					for k := range b.Rows {
						for n, y := range b.Row(k)[j : j+cols] {
							sums[r][n] += *a.at(i+r, k) * y
						}
					}
				}
			}
			for r := range rows {
				finishGo(c.Row(i + r)[j:j+cols], &sums[r], decay, i+r)
			}
		}
	}
}

func tileGo(sums *[2][4]float32, a factor, b Mat) {
	var s00, s01, s02, s03, s10, s11, s12, s13 float32
	for k := range b.Rows {
		x0, x1, y := *a.at(0, k), *a.at(1, k), b.Row(k)[:4]
		s00 += x0 * y[0]
		s10 += x1 * y[0]
		s01 += x0 * y[1]
		s11 += x1 * y[1]
		s02 += x0 * y[2]
		s12 += x1 * y[2]
		s03 += x0 * y[3]
		s13 += x1 * y[3]
	}
	*sums = [2][4]float32{{s00, s01, s02, s03}, {s10, s11, s12, s13}}
}

func finishGo(c []float32, sums *[4]float32, decay factor, row int) {
	if decay.p == nil {
		copy(c, sums[:])
		return
	}
	for j := range c {
		c[j] = *decay.at(row, 0)*c[j] + sums[j]
	}
}
