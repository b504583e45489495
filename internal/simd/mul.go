package simd

// A Multiplier computes matrix products and, between their instructions,
// prefetches the memory that its caller will need next. The zero value is ready.
//
// Each element's products are summed in order from zero, and only then combined
// with c. No operand may overlap c.
type Multiplier struct{ ahead queue }

type mulMode int

const (
	mulSet mulMode = iota
	mulAdd
	mulDecay
)

// Mul sets c = a·b, without reading c.
func (m *Multiplier) Mul(c, a, b Mat) { m.product(c, factor{a.p, a.Stride, 1}, b, mulSet, factor{}) }

// AddMul sets c += a·b.
func (m *Multiplier) AddMul(c, a, b Mat) { m.product(c, factor{a.p, a.Stride, 1}, b, mulAdd, factor{}) }

// AddTMul sets c += aᵀ·b.
func (m *Multiplier) AddTMul(c, a, b Mat) {
	m.product(c, factor{a.p, 1, a.Stride}, b, mulAdd, factor{})
}

// Update sets c = diag(decay)·c + aᵀ·b. decay is a row with an element for each
// row of c, or one for all.
func (m *Multiplier) Update(c, decay, a, b Mat) {
	m.product(c, factor{a.p, 1, a.Stride}, b, mulDecay, perRow(decay))
}

// perRow transposes decay into a factor with a row for each row of a state.
func perRow(decay Mat) factor { return factor{decay.p, min(decay.Cols-1, 1), decay.Stride} }

// product keeps each call to a few hundred microseconds, since assembly cannot be preempted.
func (m *Multiplier) product(c Mat, a factor, b Mat, mode mulMode, decay factor) {
	const budget = 1 << 24
	for depth := int64(c.Rows) * int64(b.Rows); depth*int64(c.Cols) > budget; {
		cols := int(budget/depth)&^63 + 64
		if cols >= c.Cols {
			break
		}
		mul(c.Columns(0, cols), a, b, mode, decay, &m.ahead)
		c, b = c.Columns(cols, c.Cols-cols), b.Columns(cols, c.Cols-cols)
	}
	mul(c, a, b, mode, decay, &m.ahead)
}

// mulGo works on tiles of 2×4. At the edges a tile repeats the last row or
// moves to one column at a time.
func mulGo(c Mat, a factor, b Mat, mode mulMode, decay factor, _ *queue) {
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
				finishGo(c.Row(i + r)[j:j+cols], &sums[r], mode, decay, i+r)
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

func finishGo(c []float32, sums *[4]float32, mode mulMode, decay factor, row int) {
	switch sums := sums[:len(c)]; mode {
	case mulSet:
		copy(c, sums)
	case mulAdd:
		for j, sum := range sums {
			c[j] += sum
		}
	case mulDecay:
		factor := *decay.at(row, 0)
		for j, sum := range sums {
			c[j] = factor*c[j] + sum
		}
	}
}
