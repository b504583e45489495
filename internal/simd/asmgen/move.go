package main

import "github.com/linattn/linattn/internal/simd/abi"

// convert describes dst = src·scale + bias between two storage formats.
func convert(to, from element) func(*asm) {
	return func(a *asm) {
		narrower := from
		if to != f32 {
			narrower = to
		}
		a.prepareTail("dst", narrower)
		scale, bias := a.splatArg("scale"), a.splatArg("bias")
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

// copyPanels describes a copy that goes along each row in turn, a panel's width at a time. From
// one panel to the next it moves by the arguments dstStride and srcStride.
func copyPanels(a *asm) {
	dst, src := a.walk("dst", f32), a.walk("src", f32)
	a.eachRow("dst", []walker{dst, src}, func() {
		to, from := a.copyOf(dst.row), a.copyOf(src.row)
		a.countDown(a.arg("dst_Cols"), abi.PanelCols, func() {
			for offset := 0; offset < floatSize*abi.PanelCols; offset += floatSize * a.lanes {
				x := a.loaded(address{base: from, offset: offset}, strip{extent: whole})
				a.store(address{base: to, offset: offset}, x, f32, whole)
			}
			a.stride(to, "dstStride")
			a.stride(from, "srcStride")
		})
	})
}

// bfloat16Rounder returns a function that changes x so that truncating it rounds to nearest even.
// It leaves a NaN alone: arithmetic has made that quiet, so its upper half is a NaN too.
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

// transpose describes dst = srcᵀ, in tiles of src that are one vector tall and four columns wide.
func transpose(a *asm) {
	row := a.counter()
	a.countBy(row, a.lanes, "src_Rows", func() {
		src, dst := a.cursor("src", row, "", a.lanes), a.cursor("dst", "", row, quad)
		a.countDown(a.arg("src_Cols"), quad, func() {
			// Register i gets rows i, i+4, i+8 and so on, one in each 128 bits.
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

// transposeQuads transposes the 4×4 matrix in each 128 bits of four registers. It returns the
// registers that then hold the rows, and spare is one of them.
func (a *asm) transposeQuads(v []vec, spare vec) []vec {
	a.do(zipLow32, spare, v[0], v[1])
	a.do(zipHigh32, v[1], v[0], v[1])
	a.do(zipLow32, v[0], v[2], v[3])
	a.do(zipHigh32, v[3], v[2], v[3])
	a.do(zipHigh64, v[2], spare, v[0])
	a.do(zipLow64, v[0], spare, v[0])
	a.do(zipLow64, spare, v[1], v[3])
	a.do(zipHigh64, v[3], v[1], v[3])
	return []vec{v[0], v[2], spare, v[3]}
}
