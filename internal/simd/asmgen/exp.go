package main

// Positions in simd.expTable.
const (
	expFloor = iota
	expLog2e
	expShifter
	expUnshifter
	expLn2High
	expLn2Low
	expSeries
	expTableLen = expSeries + 6
)

func exp(a *asm) {
	a.exponentials(func(dst cursor, s strip, power, rest vec) {
		a.do(fma, power, power, rest)
		a.store(dst.at(0, 0), power, f32, s.extent)
	})
}

func expParts(a *asm) {
	a.exponentials(func(dst cursor, s strip, power, rest vec) {
		a.do(multiply, rest, rest, power)
		a.store(dst.at(0, 0), power, f32, s.extent)
		a.store(dst.at(1, 0), rest, f32, s.extent)
	})
}

// exponentials hands exp(min(x, 0)) to finish as power·(1 + rest), where power
// is a power of two or zero.
func (a *asm) exponentials(finish func(dst cursor, s strip, power, rest vec)) {
	a.prepareTail("x", f32)
	table := a.arg("table")
	entry := func(dst vec, i int) vec {
		a.broadcast(dst, address{base: table, offset: 4 * i})
		return dst
	}
	zero, floor, log2e := a.splat(0), entry(a.vec(), expFloor), entry(a.vec(), expLog2e)
	unshifter, ln2High, ln2Low := entry(a.vec(), expUnshifter), entry(a.vec(), expLn2High), entry(a.vec(), expLn2Low)
	dst, xs := a.cursor("dst", "", "", 2), a.arg("x_p")
	a.eachStrip("x", nil, func(s strip) {
		defer a.scope()()
		x, power, n := a.loaded(a.in(xs, s, 0, f32), s), entry(a.vec(), expShifter), a.vec()
		a.do(minimum, x, zero, x)
		a.do(maximum, x, floor, x)
		a.do(fma, power, x, log2e)
		a.do(add, n, power, unshifter)
		a.shiftLanes(power, power, 23)
		a.do(fma, x, n, ln2High)
		a.do(fma, x, n, ln2Low)

		series, next := entry(a.vec(), expSeries), n
		for i := expSeries + 1; i < expTableLen; i++ {
			a.do(fma, entry(next, i), series, x)
			series, next = next, series
		}
		a.do(multiply, next, x, x)
		a.do(fma, x, next, series)
		finish(dst, s, power, x)
		dst.right(s.cols)
	})
}
