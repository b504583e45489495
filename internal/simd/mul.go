package simd

// A Multiplier computes matrix products and, between their instructions,
// prefetches the memory that its caller will need next. Only Kernels needs setting.
//
// Each element's products are summed in order from zero, and only then combined
// with c. A sum of 0 may have either sign. No operand may overlap c.
type Multiplier struct {
	Kernels Set

	ahead  queue
	pace   int   // How many bytes to prefetch in each round of the inner loop.
	queued int   // How many bytes have been queued since the pace was set.
	done   int64 // How many multiply-adds have been done since then.

	waiting Buffer // Where a register tile waits in [Multiplier.Read].
}

// The kernels set c = diag(decay)·c + a·b. keep is the decay that leaves c as it is. If the decay
// is the zero factor, they do not read c.
var keep = factor{p: &one}

// Mul sets c = a·b, without reading c.
func (m *Multiplier) Mul(c, a, b Mat) { m.product(c, a, b, factor{}, leftAsIs) }

// AddMul sets c += a·b.
func (m *Multiplier) AddMul(c, a, b Mat) { m.product(c, a, b, keep, leftAsIs) }

// Update sets c = diag(decay)·c + aᵀ·b. decay is a row with an element for each
// row of c, or one for all.
func (m *Multiplier) Update(c, decay, a, b Mat) { m.product(c, a, b, perRow(decay), leftTransposed) }

// MulPanel is Mul, or AddMul if add is set, for an a with the stride of a panel and a narrow b.
func (m *Multiplier) MulPanel(c, a, b Mat, add bool) {
	var decay factor
	if add {
		decay = keep
	}
	m.done += productSize(c, b)
	m.Kernels.mulPanel(c, a, b, decay, &m.ahead, m.pace)
}

// perRow transposes decay into a factor with a row for each row of a state. If decay has only one
// column, every row of the factor is that one.
func perRow(decay Mat) factor {
	return factor{p: decay.p, down: min(decay.Cols-1, 1), across: decay.Stride}
}

// An orientation says whether the left factor of a product is a or aᵀ.
type orientation int

const (
	leftAsIs orientation = iota
	leftTransposed
)

const (
	widestTile = 64 // In columns.

	// longestProduct is the most multiply-adds that one call of a kernel should do.
	longestProduct = widestTile * longestCall

	// With so few rows, a product runs as fast as b can be read. It prefetches the matrix that
	// follows b, such as the next head's state, up to so many bytes ahead.
	fewRows  = 4
	farthest = 128 << 10
)

// productSize returns the multiply-adds of a product with this result and right factor.
func productSize(c, b Mat) int64 { return int64(c.Rows) * int64(c.Cols) * int64(b.Rows) }

// product halves c until each call is short, and then picks the kernel.
func (m *Multiplier) product(c, a, b Mat, decay factor, left orientation) {
	size := productSize(c, b)
	long := size > longestProduct
	if !long {
		m.done += size
	}
	switch {
	case long && c.Cols > widestTile:
		half := (c.Cols/widestTile + 1) / 2 * widestTile
		m.product(c.Columns(0, half), a, b.Columns(0, half), decay, left)
		m.product(c.Columns(half, c.Cols-half), a, b.Columns(half, c.Cols-half), decay, left)
	case long && c.Rows > 1:
		upper, lower := c.halve()
		m.product(upper, a, b, decay, left)
		// The kernels take their sizes from c and b, so only the start of a has to move.
		if left == leftTransposed {
			a.p = a.at(0, upper.Rows)
		} else {
			a.p = a.at(upper.Rows, 0)
		}
		m.product(lower, a, b, decay.fromRow(upper.Rows), left)
	case left == leftTransposed:
		m.Kernels.mulT(c, a, b, decay, &m.ahead, m.pace)
	case c.Rows <= fewRows:
		m.Kernels.mulFew(c, a, b, decay, min(floatSize*b.Rows*b.Stride, farthest))
	default:
		m.Kernels.mul(c, a, b, decay, &m.ahead, m.pace)
	}
}

func mulGo(c, a, b Mat, decay factor, _ *queue, _ int) {
	tilesGo(c, factor{p: a.p, down: a.Stride, across: 1}, b, decay)
}

func mulFewGo(c, a, b Mat, decay factor, _ int) { mulGo(c, a, b, decay, nil, 0) }

func mulTGo(c, a, b Mat, decay factor, _ *queue, _ int) {
	tilesGo(c, factor{p: a.p, down: 1, across: a.Stride}, b, decay)
}

func mulPanelGo(c, a, b Mat, decay factor, _ *queue, _ int) {
	tilesGo(c, factor{p: a.p, down: PanelCols, across: 1}, b, decay)
}

// goStrip is the number of columns that the plain Go product sums at once.
const goStrip = 128

// tilesGo is the plain Go product.
func tilesGo(c Mat, a factor, b Mat, decay factor) {
	eachTileGo(c, decay, func(i, rows, j, cols int) (sums tileSums) {
		twoRows := factor{p: a.at(i, 0), down: (rows - 1) * a.down, across: a.across}
		accumulateGo(&sums, twoRows, b.Columns(j, cols))
		return sums
	})
}

// tileSums is a tile of the plain Go product. It has two rows, and an odd last row is computed twice.
type tileSums = [2][goStrip]float32

// eachTileGo finishes each tile of c with its sums. A tile starts at row i and column j.
func eachTileGo(c Mat, decay factor, sum func(i, rows, j, cols int) tileSums) {
	for j := 0; j < c.Cols; j += goStrip {
		cols := min(goStrip, c.Cols-j)
		for i := 0; i < c.Rows; i += 2 {
			rows := min(2, c.Rows-i)
			sums := sum(i, rows, j, cols)
			for r := range rows {
				finishGo(c.Row(i + r)[j:j+cols], sums[r][:cols], decay, i+r)
			}
		}
	}
}

// accumulateGo adds two rows of a·b to the sums. It keeps a tile of a in registers. A tile of
// sums would not stay there, since the compiler schedules every product before the first addition.
func accumulateGo(sums *tileSums, a factor, b Mat) {
	k := 0
	for ; k+4 <= b.Rows; k += 4 {
		addFourRowsGo(sums, factor{p: a.at(0, k), down: a.down, across: a.across}, b.RowRange(k, 4))
	}
	for ; k < b.Rows; k++ {
		x, y := *a.at(0, k), *a.at(1, k)
		for j, v := range b.Row(k) {
			sums[0][j] += x * v
			sums[1][j] += y * v
		}
	}
}

func addFourRowsGo(sums *tileSums, a factor, b Mat) {
	x0, x1, x2, x3 := *a.at(0, 0), *a.at(0, 1), *a.at(0, 2), *a.at(0, 3)
	y0, y1, y2, y3 := *a.at(1, 0), *a.at(1, 1), *a.at(1, 2), *a.at(1, 3)
	b0, b1, b2, b3 := b.Row(0), b.Row(1), b.Row(2), b.Row(3)
	for j := range sums[0][:len(b0)] {
		sums[0][j] += x0*b0[j] + x1*b1[j] + x2*b2[j] + x3*b3[j]
		sums[1][j] += y0*b0[j] + y1*b1[j] + y2*b2[j] + y3*b3[j]
	}
}

// finishGo sets one row of c to its sums, plus the decayed c if there is a decay.
func finishGo(c, sums []float32, decay factor, row int) {
	if decay.p == nil {
		copy(c, sums)
		return
	}
	scale := *decay.at(row, 0)
	for j, sum := range sums[:len(c)] {
		c[j] = scale*c[j] + sum
	}
}
