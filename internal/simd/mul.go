package simd

// A Multiplier computes matrix products and, between their instructions,
// prefetches the memory that its caller will need next. Only Kernels needs setting.
//
// Each element's products are summed in order from zero, and only then combined
// with c. No operand may overlap c.
type Multiplier struct {
	Kernels Set

	ahead  queue
	pace   int   // bytes to prefetch in each round of the inner loop
	queued int   // bytes
	done   int64 // multiply-adds since then
}

// keep is the decay that leaves c as it is. With the zero factor, c is not read.
var keep = factor{p: &one}

// Mul sets c = a·b, without reading c.
func (m *Multiplier) Mul(c, a, b Mat) { m.product(c, a, b, factor{}, false) }

// AddMul sets c += a·b.
func (m *Multiplier) AddMul(c, a, b Mat) { m.product(c, a, b, keep, false) }

// Update sets c = diag(decay)·c + aᵀ·b. decay is a row with an element for each
// row of c, or one for all.
func (m *Multiplier) Update(c, decay, a, b Mat) { m.product(c, a, b, perRow(decay), true) }

// MulPanel is Mul, or AddMul if add is set, for a panel a and a narrow b.
func (m *Multiplier) MulPanel(c, a, b Mat, add bool) {
	var decay factor
	if add {
		decay = keep
	}
	m.done += int64(c.Rows) * int64(c.Cols) * int64(b.Rows)
	m.Kernels.mulPanel(c, a, b, decay, &m.ahead, m.pace)
}

// perRow transposes decay into a factor with a row for each row of a state.
func perRow(decay Mat) factor { return factor{decay.p, min(decay.Cols-1, 1), decay.Stride} }

// With so few rows, a product runs as fast as b can be read. It prefetches the matrix that
// follows b, such as the next head's state, up to so many bytes ahead.
const fewRows, farthest = 4, 128 << 10

// product halves c until each call is short.
func (m *Multiplier) product(c, a, b Mat, decay factor, transposed bool) {
	const granule = 64 // columns of the widest register tile
	size := int64(c.Rows) * int64(c.Cols) * int64(b.Rows)
	long := size > granule*longestCall
	if !long {
		m.done += size
	}
	switch {
	case long && c.Cols > granule:
		left := (c.Cols/granule + 1) / 2 * granule
		m.product(c.Columns(0, left), a, b.Columns(0, left), decay, transposed)
		m.product(c.Columns(left, c.Cols-left), a, b.Columns(left, c.Cols-left), decay, transposed)
	case long && c.Rows > 1:
		upper, lower := c.halve()
		m.product(upper, a, b, decay, transposed)
		if a.p = a.start(upper.Rows, transposed); decay.p != nil {
			decay.p = decay.at(upper.Rows, 0)
		}
		m.product(lower, a, b, decay, transposed)
	case transposed:
		m.Kernels.mulT(c, a, b, decay, &m.ahead, m.pace)
	case c.Rows <= fewRows:
		m.Kernels.mulFew(c, a, b, decay, min(4*b.Rows*b.Stride, farthest))
	default:
		m.Kernels.mul(c, a, b, decay, &m.ahead, m.pace)
	}
}

// start returns the first element of row i of m, or of mᵀ.
func (m matrix[E]) start(i int, transposed bool) *E {
	if transposed {
		return m.at(0, i)
	}
	return m.at(i, 0)
}

func mulGo(c, a, b Mat, decay factor, _ *queue, _ int) {
	tilesGo(c, factor{a.p, a.Stride, 1}, b, decay)
}

func mulFewGo(c, a, b Mat, decay factor, _ int) { mulGo(c, a, b, decay, nil, 0) }

func mulTGo(c, a, b Mat, decay factor, _ *queue, _ int) {
	tilesGo(c, factor{a.p, 1, a.Stride}, b, decay)
}
func mulPanelGo(c, a, b Mat, decay factor, _ *queue, _ int) {
	tilesGo(c, factor{a.p, PanelCols, 1}, b, decay)
}

// goStrip is the number of columns that the plain Go product sums at once.
const goStrip = 128

// tilesGo works on two rows at a time; an odd last row is computed twice.
func tilesGo(c Mat, a factor, b Mat, decay factor) {
	for j := 0; j < c.Cols; j += goStrip {
		cols := min(goStrip, c.Cols-j)
		for i := 0; i < c.Rows; i += 2 {
			rows := min(2, c.Rows-i)
			var sums [2][goStrip]float32
			accumulateGo(&sums, factor{a.at(i, 0), (rows - 1) * a.down, a.across}, b.Columns(j, cols))
			for r := range rows {
				finishGo(c.Row(i + r)[j:j+cols], sums[r][:cols], decay, i+r)
			}
		}
	}
}

// accumulateGo keeps a block of a in registers. A block of sums would spill:
// the compiler schedules every product before the first addition.
func accumulateGo(sums *[2][goStrip]float32, a factor, b Mat) {
	k := 0
	for ; k+4 <= b.Rows; k += 4 {
		addFourRowsGo(sums, factor{a.at(0, k), a.down, a.across}, b.RowRange(k, 4))
	}
	for ; k < b.Rows; k++ {
		x, y := *a.at(0, k), *a.at(1, k)
		for j, v := range b.Row(k) {
			sums[0][j] += x * v
			sums[1][j] += y * v
		}
	}
}

func addFourRowsGo(sums *[2][goStrip]float32, a factor, b Mat) {
	x0, x1, x2, x3 := *a.at(0, 0), *a.at(0, 1), *a.at(0, 2), *a.at(0, 3)
	y0, y1, y2, y3 := *a.at(1, 0), *a.at(1, 1), *a.at(1, 2), *a.at(1, 3)
	b0, b1, b2, b3 := b.Row(0), b.Row(1), b.Row(2), b.Row(3)
	for j := range sums[0][:len(b0)] {
		sums[0][j] += x0*b0[j] + x1*b1[j] + x2*b2[j] + x3*b3[j]
		sums[1][j] += y0*b0[j] + y1*b1[j] + y2*b2[j] + y3*b3[j]
	}
}

func finishGo(c, sums []float32, decay factor, row int) {
	if decay.p == nil {
		copy(c, sums)
		return
	}
	factor := *decay.at(row, 0)
	for j, sum := range sums[:len(c)] {
		c[j] = factor*c[j] + sum
	}
}
