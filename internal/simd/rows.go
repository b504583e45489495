package simd

var one float32 = 1

// Fill sets every element of dst to value.
func Fill(dst Mat, value float32) { spread(dst, Mat{&value, dst.Rows, 1, 0}) }

// Spread fills each row of dst with that row's element of the column s.
func Spread(dst, s Mat) { spread(dst, s) }

func spreadGo(dst, s Mat) {
	for i := range dst.Rows {
		row, value := dst.Row(i), *s.at(i, 0)
		for j := range row {
			row[j] = value
		}
	}
}

// Product sets dst = x⊙y. dst may be x or y.
func Product(dst, x, y Mat) { product(dst, x, y) }

func productGo(dst, x, y Mat) {
	for i := range dst.Rows {
		out, x, y := dst.Row(i), x.Row(i), y.Row(i)
		for j := range out {
			out[j] = x[j] * y[j]
		}
	}
}

// AddProduct sets dst += x⊙y.
func AddProduct(dst, x, y Mat) { addProduct(dst, x, y) }

func addProductGo(dst, x, y Mat) {
	for i := range dst.Rows {
		out, x, y := dst.Row(i), x.Row(i), y.Row(i)
		for j := range out {
			out[j] += x[j] * y[j]
		}
	}
}

// Add sets dst += x.
func Add(dst, x Mat) { addScaled(dst, Mat{&one, dst.Rows, 1, 0}, x) }

// AddScaled sets dst += diag(s)·x, where s is a column.
func AddScaled(dst, s, x Mat) { addScaled(dst, s, x) }

func addScaledGo(dst, s, x Mat) {
	for i := range dst.Rows {
		out, scale, x := dst.Row(i), *s.at(i, 0), x.Row(i)
		for j := range out {
			out[j] += scale * x[j]
		}
	}
}

// AddRows adds the sum of the rows of x to the row dst.
func AddRows(dst, x Mat) { addRows(dst, x) }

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
func AddDots(dst, x, y Mat) { addDots(dst, x, y) }

func addDotsGo(dst, x, y Mat) {
	for i := range x.Rows {
		// One float32 chain would be less accurate than the vector forms' many.
		var sum float64
		y := y.Row(i)
		for j, v := range x.Row(i) {
			sum += float64(v) * float64(y[j])
		}
		*dst.at(i, 0) += float32(sum)
	}
}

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
func Transpose(dst, src Mat) {
	rows, cols := src.Rows&^(sets[active].lanes-1), src.Cols&^3
	transpose(dst, src.Top(rows).Columns(0, cols))
	if cols < src.Cols {
		transposeGo(dst.Band(cols, src.Cols-cols), src.Top(rows).Columns(cols, src.Cols-cols))
	}
	if rows < src.Rows {
		transposeGo(dst.Columns(rows, src.Rows-rows), src.Band(rows, src.Rows-rows))
	}
}

func transposeGo(dst, src Mat) {
	for i := range src.Rows {
		for j, v := range src.Row(i) {
			*dst.at(j, i) = v
		}
	}
}
