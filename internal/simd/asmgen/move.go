package main

// convert describes dst = src·scale + bias between two storage formats.
func convert(to, from element) func(*asm) {
	return func(a *asm) {
		a.prepareTail("dst", max(to, from))
		scale, bias := a.vec(), a.vec()
		a.broadcastArg(scale, a.slot("scale"))
		a.broadcastArg(bias, a.slot("bias"))
		round := func(vec) {}
		if to == bf16 {
			round = a.bfloat16Rounder()
		}
		dst, src := a.walk("dst", to), a.walk("src", from)
		a.eachRow("dst", []walker{dst, src}, func() {
			a.eachVector(func(s strip, v int) {
				x, y := a.vec(), a.vec()
				a.load(x, a.in(src.row, s, v, from), from, s.extent)
				a.move(y, bias)
				a.do(fma, y, x, scale)
				round(y)
				a.store(a.in(dst.row, s, v, to), y, to, s.extent)
			})
		})
	}
}

// bfloat16Rounder returns code that makes truncation round to nearest even. A
// NaN is left alone: arithmetic has made it quiet, so its upper half is a NaN.
func (a *asm) bfloat16Rounder() func(vec) {
	one, belowHalf := a.splatBits(1), a.splatBits(0x7fff)
	return func(x vec) {
		nudge := a.vec()
		a.shiftLanes(nudge, x, -16)
		a.do(and, nudge, nudge, one)
		a.do(addInt, nudge, nudge, belowHalf)
		a.zeroWhereNaN(nudge, x)
		a.do(addInt, x, x, nudge)
	}
}

// transpose moves blocks of one vector's height and four columns.
func transpose(a *asm) {
	row := a.counter()
	a.blocks(row, a.lanes, "src_Rows", func() {
		src, dst := a.cursor("src", row, "", a.lanes), a.cursor("dst", "", row, quad)
		a.countDown(a.arg("src_Cols"), quad, func() {
			v := a.vecs(quad)
			for i := range v {
				var rows []address
				for r := i; r < a.lanes; r += quad {
					rows = append(rows, src.at(r, 0))
				}
				a.loadQuads(v[i], rows)
			}
			for i, column := range a.transposeQuads(v, a.vec()) {
				a.store(dst.at(i, 0), column, f32, whole)
			}
			src.right(quad)
			dst.downBy(quad)
		})
	})
}
