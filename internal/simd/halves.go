package simd

// IsHalves reports whether v is in float16, and has contiguous rows.
func (v *View) IsHalves() bool { return !v.Absent() && v.format == Float16 && v.across == 1 }

// UpdateFrom is [Multiplier.Update] for a b that is a float32 matrix, or that [View.IsHalves]. The
// bits are the same either way. It widens halves in registers, which pays if c has few rows, and
// the product must then be short enough for one call of a kernel.
func (m *Multiplier) UpdateFrom(c, decay, a Mat, b View) {
	if wide, isWide := b.Mat(); isWide {
		m.Update(c, decay, a, wide)
		return
	}
	shape := Mat{Rows: b.Rows, Cols: b.Cols}

	// The pace of prefetching comes from how much has been multiplied. This kernel prefetches at least twice
	// as often as the others do for the same work, so its work counts double.
	m.done += 2 * productSize(c, shape)
	m.Kernels.mulTHalves(c, a, reading[uint16](&b, 0, shape), perRow(decay), &m.ahead, m.pace)
}

// mulTHalvesGo sums in the order of [tilesGo], which takes four rows of b at a time.
func mulTHalvesGo(c, a Mat, b halves, decay factor, _ *queue, _ int) {
	const rowsAtOnce = 4
	var wide [rowsAtOnce * goStrip]float32
	eachTileGo(c, decay, func(i, rows, j, cols int) (sums tileSums) {
		for k := 0; k < b.Rows; k += rowsAtOnce {
			part := MatOf(wide[:], min(rowsAtOnce, b.Rows-k), cols, goStrip)
			fromF16Go(part, b.RowRange(k, part.Rows).Columns(j, cols), 1, NegativeZero)
			accumulateGo(&sums, factor{p: a.at(k, i), down: rows - 1, across: a.Stride}, part)
		}
		return sums
	})
}
