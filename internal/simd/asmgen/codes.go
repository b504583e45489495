package main

import "github.com/linattn/linattn/internal/simd/abi"

// The kernels here work on a slab of quantised weights, which they take in rounds of 16 inputs. Each word
// of a round's four has a byte for four neighbouring inputs, once its codes have been decoded.

const panelRowBytes = abi.PanelCols * floatSize

// codeRows returns how many rows of a panel the codes of one round take.
func codeRows(bits int) int { return bits * abi.RoundWords / 8 }

// A decoder sets dst to the bytes of word k of a round of codes, for the columns that start at an address.
// Codes of 4 bits have two words in each row. Codes of 6 bits have their low 4 bits likewise, and the rest of
// all four words in a third.
//
// A round's words are decoded in order and in one scope, since a decoder may take registers for what it loads.
type decoder func(dst []vec, k int, round address)

// codeRow returns the address of a row of a round of codes.
func codeRow(round address, i int) address {
	return address{base: round.base, offset: round.offset + i*panelRowBytes}
}

// decoder reads its constants from memory each time, which costs x86 little and leaves it its registers.
func (m amd64) decoder(bits int, table gpr) decoder {
	return func(dst []vec, k int, round address) {
		for _, v := range dst {
			m.decode(v, bits, k, round, table)
			round.offset += m.a.lanes * floatSize
		}
	}
}

func (m amd64) decode(dst vec, bits, k int, round address, table gpr) {
	a := m.a
	defer a.scope()()
	field := func(dst vec, at address, left, mask int) {
		a.load(dst, at, f32, whole)
		if left != 0 {
			a.shiftLanes(dst, dst, left)
		}
		a.doAt(and, dst, dst, address{base: table, offset: mask}, whole)
	}
	switch bits {
	case 4:
		codes := a.vec()
		field(codes, codeRow(round, k/2), -4*(k%2), abi.LowBitsMask)
		a.load(dst, address{base: table, offset: abi.LevelBytes}, f32, whole)
		a.do(lookUp, dst, dst, codes)
	case 6:
		high := a.vec()
		field(dst, codeRow(round, k/2), -4*(k%2), abi.LowBitsMask)
		field(high, codeRow(round, 2), 4-2*k, abi.HighBitsMask)
		a.do(addInt, dst, dst, high)
	case 8:
		a.load(dst, codeRow(round, k), f32, whole)
	}
}

// decoder keeps its constants in registers and loads each row once, since NEON has no memory operands.
func (m neonISA) decoder(bits int, table gpr) decoder {
	a := m.a
	if bits == 8 {
		return func(dst []vec, k int, round address) { a.loadVectors(dst, codeRow(round, k), f32, whole) }
	}
	constant := func(offset int) vec { return a.loaded(address{base: table, offset: offset}, strip{extent: whole}) }
	lowMask := constant(abi.LowBitsMask)
	var levels vec
	if bits == 4 {
		levels = constant(abi.LevelBytes)
	}

	var low, high []vec
	return func(dst []vec, k int, round address) {
		if k == 0 {
			low = a.vecs(len(dst))
		}
		if k == 0 && bits == 6 {
			high = a.vecs(len(dst))
			a.loadVectors(high, codeRow(round, 2), f32, whole)
		}
		isLowHalf := k%2 == 0
		if isLowHalf {
			a.loadVectors(low, codeRow(round, k/2), f32, whole)
		}
		for v, word := range dst {
			if bits == 4 {
				if isLowHalf {
					a.do(and, word, low[v], lowMask)
				} else {
					a.emit("VUSHR $4, V%d.B16, V%d.B16", low[v], word)
				}
				a.do(lookUp, word, levels, word)
				continue
			}
			// The two high bits go to the top of their byte and then into place, which clears those above them.
			top := high[v]
			if left := 6 - 2*k; left != 0 {
				a.emit("VSHL $%d, V%d.B16, V%d.B16", left, top, word)
				top = word
			}
			a.emit("VUSHR $2, V%d.B16, V%d.B16", top, word)
			if isLowHalf {
				a.emit("VBIT V%d.B16, V%d.B16, V%d.B16", lowMask, low[v], word)
			} else {
				a.emit("VSRI $4, V%d.B16, V%d.B16", low[v], word)
			}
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
