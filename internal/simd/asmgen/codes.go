package main

import "github.com/linattn/linattn/internal/simd/abi"

// The kernels here work on a slab of quantised weights, which they take in rounds of 16 inputs. Each word
// of a round's four has a byte for four neighbouring inputs, once its codes have been decoded.

const panelRowBytes = abi.PanelCols * floatSize

// codeRows returns how many rows of a panel the codes of one round take.
func codeRows(bits int) int { return bits * abi.RoundWords / 8 }

// A decoder sets dst to the bytes of word k of a round of codes, for the columns that start at an address.
// The documentation of simd.codeSlabs says how a round lies.
//
// A round's words are decoded in order and in one scope, since a decoder may take registers for what it loads.
type decoder func(dst []vec, k int, round address)

// codeRow returns the address of a row of a round of codes.
func codeRow(round address, i int) address {
	return address{base: round.base, offset: round.offset + i*panelRowBytes}
}

// decoder returns one for codes of so many bits, and takes the registers for its constants.
func (a *asm) decoder(bits int, table gpr) decoder {
	switch bits {
	case 4:
		return a.tableDecoder(table)
	case 6:
		return a.sixBitDecoder(table)
	}
	return func(dst []vec, k int, round address) { a.loadVectors(dst, codeRow(round, k), f32, whole) }
}

// masker returns a function that keeps the bits of x which a part of the table has. It holds that part in
// a register if the tile can spare one.
func (a *asm) masker(table gpr, part int) func(x vec) {
	at := address{base: table, offset: part}
	if a.usedVec+tileSpares >= a.vectors {
		return func(x vec) { a.doAt(and, x, x, at, whole) }
	}
	mask := a.loaded(at, strip{extent: whole})
	return func(x vec) { a.do(and, x, x, mask) }
}

func (a *asm) sixBitDecoder(table gpr) decoder {
	const rows = 3
	keepSixBits := a.masker(table, abi.SixBitsMask)
	return func(dst []vec, k int, round address) {
		a.loadVectors(dst, codeRow(round, k%rows), f32, whole)
		for _, word := range dst {
			if k == rows {
				for i := 1; i < rows; i++ {
					a.shiftLanes(word, word, -2)
					a.doAt(xor, word, word, codeRow(round, i), whole)
				}
				a.shiftLanes(word, word, -2)
			}
			keepSixBits(word)
			round.offset += a.lanes * floatSize
		}
	}
}

// fourBitDecoder returns the decoder of codes of 4 bits that are their own bytes.
func (a *asm) fourBitDecoder(table gpr) decoder {
	keepFourBits := a.masker(table, abi.FourBitsMask)
	return func(dst []vec, k int, round address) {
		a.loadVectors(dst, codeRow(round, k/2), f32, whole)
		for _, word := range dst {
			if isHighHalf := k%2 == 1; isHighHalf {
				a.shiftLanes(word, word, -4)
			}
			keepFourBits(word)
		}
	}
}

// tableDecoder reads the levels from memory each time, which costs x86 little and leaves it its registers.
func (m amd64) tableDecoder(table gpr) decoder {
	a := m.a
	decodeCodes := a.fourBitDecoder(table)
	return func(dst []vec, k int, round address) {
		defer a.scope()()
		decodeCodes(dst, k, round)
		levels := a.loaded(address{base: table, offset: abi.LevelBytes}, strip{extent: whole})
		for _, word := range dst {
			a.do(lookUp, word, levels, word)
		}
	}
}

// tableDecoder keeps its constants in registers and loads each row once, since NEON has no memory operands.
func (m neonISA) tableDecoder(table gpr) decoder {
	a := m.a
	constant := func(offset int) vec { return a.loaded(address{base: table, offset: offset}, strip{extent: whole}) }
	mask, levels := constant(abi.FourBitsMask), constant(abi.LevelBytes)
	var row []vec
	return func(dst []vec, k int, round address) {
		if k == 0 {
			row = a.vecs(len(dst))
		}
		isLowHalf := k%2 == 0
		if isLowHalf {
			a.loadVectors(row, codeRow(round, k/2), f32, whole)
		}
		for v, word := range dst {
			if isLowHalf {
				a.do(and, word, row[v], mask)
			} else {
				a.emit("VUSHR $4, V%d.B16, V%d.B16", row[v], word)
			}
			a.do(lookUp, word, levels, word)
		}
	}
}

// expandCodes describes decoding the codes at w into the rows of dst, each of which has one word of bytes.
func expandCodes(bits int) func(*asm) {
	return func(a *asm) {
		dst, w, table := a.arg("dst_p"), a.arg("w"), a.arg("table")
		bytes, decode := a.vecs(1), a.decoder(bits, table)
		a.countDown(a.arg("dst_Rows"), abi.RoundWords, func() {
			for offset := 0; offset < panelRowBytes; offset += a.lanes * floatSize {
				release := a.scope()
				for k := range abi.RoundWords {
					decode(bytes, k, address{base: w, offset: offset})
					a.store(address{base: dst, offset: k*panelRowBytes + offset}, bytes[0], f32, whole)
				}
				release()
			}
			a.addConst(dst, abi.RoundWords*panelRowBytes)
			a.addConst(w, codeRows(bits)*panelRowBytes)
		})
	}
}

// widenBytes describes dst = scale·(byte - zero) + offset, where each word at w has the bytes of four rows of
// dst. A row of the scales, and of the offsets, serves groupRows of those.
func widenBytes(a *asm) {
	dst, w := a.arg("dst_p"), a.arg("w")
	scales, offsets := a.walk("scales", f32), a.walk("offsets", f32)
	zero, signBit := a.splatArg("zero"), a.splatBits(1<<31)
	if !a.unsignedBytes {
		// Flipping its sign bit adds 128 to a signed byte, and makes it unsigned.
		a.do(addInt, zero, zero, a.splatBits(128))
	}
	word, level, weight := a.vec(), a.vec(), a.vec()
	a.eachRow("scales", []walker{scales, offsets}, func() {
		a.countDown(a.arg("groupRows"), 4, func() {
			for offset := 0; offset < panelRowBytes; offset += a.lanes * floatSize {
				release := a.scope()
				scale := a.loaded(address{base: scales.row, offset: offset}, strip{extent: whole})
				a.load(word, address{base: w, offset: offset}, f32, whole)
				for i := range 4 {
					a.shiftLanes(level, word, 24-8*i)
					if !a.unsignedBytes {
						a.do(addInt, level, level, signBit)
					}
					a.shiftLanes(level, level, -24)
					a.do(subtractInt, level, level, zero)
					a.intToFloat(level)
					a.load(weight, address{base: offsets.row, offset: offset}, f32, whole)
					a.do(fma, weight, level, scale)
					a.store(address{base: dst, offset: i*panelRowBytes + offset}, weight, f32, whole)
				}
				release()
			}
			a.addConst(dst, 4*panelRowBytes)
			a.addConst(w, panelRowBytes)
		})
	})
}

// scaleFactors describes dst = scale·factor, for a panel of signed bytes. A row of the scales serves nestRows of those.
func scaleFactors(a *asm) {
	dst, factors, scales := a.arg("dst_p"), a.arg("factors"), a.walk("scales", f16)
	scale, product := a.vecs(abi.PanelCols/a.lanes), a.vec()
	a.eachRow("scales", []walker{scales}, func() {
		a.loadVectors(scale, address{base: scales.row}, f16, whole)
		a.countDown(a.arg("nestRows"), 1, func() {
			for v := range scale {
				a.loadBytes(product, address{base: factors, offset: v * a.lanes})
				a.intToFloat(product)
				a.do(multiply, product, product, scale[v])
				a.store(address{base: dst, offset: v * a.lanes * floatSize}, product, f32, whole)
			}
			a.addConst(dst, panelRowBytes)
			a.addConst(factors, abi.PanelCols)
		})
	})
}
