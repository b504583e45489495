package simd

import "math"

// These are variables so that a matrix can point at them.
var one, minusOne float32 = 1, -1

// Ones returns a column of n ones.
func Ones(n int) Mat { return Mat{p: &one, Rows: n, Cols: 1} }

// Fill sets every element of dst to value.
func (set Set) Fill(dst Mat, value float32) {
	if dst.Cols == 1 {
		fillGo(dst, value)
		return
	}
	set.fill(dst, value)
}

func fillGo(dst Mat, value float32) {
	for i := range dst.Rows {
		row := dst.Row(i)
		for j := range row {
			row[j] = value
		}
	}
}

// Product sets dst = x⊙y. dst may be x or y.
func (set Set) Product(dst, x, y Mat) { set.product(dst, x, y) }

func productGo(dst, x, y Mat) {
	for i := range dst.Rows {
		out := dst.Row(i)
		x, y := x.Row(i), y.Row(i)
		for j := range out {
			out[j] = x[j] * y[j]
		}
	}
}

// AddProduct sets dst += x⊙y.
func (set Set) AddProduct(dst, x, y Mat) { set.addProduct(dst, x, y) }

func addProductGo(dst, x, y Mat) {
	for i := range dst.Rows {
		out := dst.Row(i)
		x, y := x.Row(i), y.Row(i)
		for j := range out {
			out[j] += x[j] * y[j]
		}
	}
}

// ScaleRows sets dst = diag(s)·x, where s is a column. dst may be x.
func (set Set) ScaleRows(dst, s, x Mat) { set.scaleRows(dst, s, x) }

func scaleRowsGo(dst, s, x Mat) {
	for i := range dst.Rows {
		out, x := dst.Row(i), x.Row(i)
		scale := *s.at(i, 0)
		for j := range out {
			out[j] = scale * x[j]
		}
	}
}

// Add sets dst = x + y. dst may be x or y.
func (set Set) Add(dst, x, y Mat) { set.addScaled(dst, x, Ones(dst.Rows), y) }

// Subtract sets dst = x - y. dst may be x or y.
func (set Set) Subtract(dst, x, y Mat) {
	minusOnes := Mat{p: &minusOne, Rows: dst.Rows, Cols: 1}
	set.addScaled(dst, x, minusOnes, y)
}

// AddScaled sets dst = x + diag(s)·y, where s is a column. dst may be x or y.
func (set Set) AddScaled(dst, x, s, y Mat) { set.addScaled(dst, x, s, y) }

func addScaledGo(dst, x, s, y Mat) {
	for i := range dst.Rows {
		out := dst.Row(i)
		x, y := x.Row(i), y.Row(i)
		scale := *s.at(i, 0)
		for j := range out {
			out[j] = x[j] + scale*y[j]
		}
	}
}

// AddRows adds the sum of the rows of x to the row dst.
func (set Set) AddRows(dst, x Mat) {
	if x.Cols == 1 {
		addRowsGo(dst, x)
		return
	}
	set.addRows(dst, x)
}

func addRowsGo(dst, x Mat) {
	for j := range x.Cols {
		var sum float32
		for i := range x.Rows {
			sum += *x.at(i, j)
		}
		*dst.at(0, j) += sum
	}
}

// AddDots adds the dot product of x[i] and y[i] to element i of the column dst.
func (set Set) AddDots(dst, x, y Mat) { set.addDots(dst, x, y) }

func addDotsGo(dst, x, y Mat) {
	for i := range x.Rows {
		*dst.at(i, 0) += dotGo(x.Row(i), y.Row(i))
	}
}

// InverseNorms sets dst[i] = 1/√(scale·Σx[i]² + ε), or the largest float32 if that is less.
func (set Set) InverseNorms(dst []float32, x Mat, scale, epsilon float64) {
	clear(dst)
	set.AddDots(ColumnOf(dst), x, x)
	for i, square := range dst {
		sum := scale*float64(square) + epsilon
		// Outside this range, the squares may have overflowed or vanished in float32.
		trusted := 0x1p-80 < sum && sum <= math.MaxFloat32
		if !trusted {
			sum = scale*wideDot(x.Row(i), x.Row(i)) + epsilon
		}
		dst[i] = float32(min(1/math.Sqrt(sum), math.MaxFloat32))
	}
}

// dotGo sums in float64. A single float32 sum would be less accurate than the vector forms,
// which keep one in each lane.
func dotGo(x, y []float32) float32 { return float32(wideDot(x, y)) }

func wideDot(x, y []float32) (sum float64) {
	for j, v := range x {
		sum += float64(v) * float64(y[j])
	}
	return sum
}

func abs(x float32) float32 { return math.Float32frombits(math.Float32bits(x) &^ (1 << 31)) }

// excessGo adds max(x, 0) over all of x to sum, which is then nonzero if any
// element is positive or NaN.
func excessGo(sum *float32, x Mat) {
	for i := range x.Rows {
		for _, v := range x.Row(i) {
			if !(v <= 0) {
				*sum += v
			}
		}
	}
}

// Transpose sets dst = srcᵀ. They must not overlap.
func (set Set) Transpose(dst, src Mat) {
	// The kernel takes tiles that are one vector tall and four columns wide. Go does the edges.
	rows := src.Rows &^ (sets[set].lanes - 1)
	cols := src.Cols &^ (Quad - 1)
	set.transpose(dst, src.Top(rows).Columns(0, cols))
	if cols < src.Cols {
		transposeGo(dst.RowRange(cols, src.Cols-cols), src.Top(rows).Columns(cols, src.Cols-cols))
	}
	if rows < src.Rows {
		transposeGo(dst.Columns(rows, src.Rows-rows), src.RowRange(rows, src.Rows-rows))
	}
}

func transposeGo(dst, src Mat) {
	for i := range src.Rows {
		for j, v := range src.Row(i) {
			*dst.at(j, i) = v
		}
	}
}
