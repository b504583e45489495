package main

import "github.com/linattn/linattn/internal/simd/abi"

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

// copyPanels goes along each row in turn, a panel's width at a time.
func copyPanels(a *asm) {
	dst, src := a.walk("dst", f32), a.walk("src", f32)
	a.eachRow("dst", []walker{dst, src}, func() {
		to, from := a.copyOf(dst.row), a.copyOf(src.row)
		a.countDown(a.arg("dst_Cols"), abi.PanelCols, func() {
			for offset := 0; offset < 4*abi.PanelCols; offset += 4 * a.lanes {
				a.store(address{base: to, offset: offset}, a.loaded(address{base: from, offset: offset}, strip{}), f32, whole)
			}
			a.stride(to, "dstStep")
			a.stride(from, "srcStep")
		})
	})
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
