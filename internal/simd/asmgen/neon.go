package main

import (
	"fmt"
	"math/bits"
	"slices"
	"strings"
)

var neon = &target{
	name:    "NEON",
	lanes:   4,
	vectors: 32,
	scratch: "R15",
	gprs:    []gpr{"R0", "R1", "R2", "R3", "R4", "R5", "R6", "R7", "R8", "R9", "R10", "R11", "R12", "R13", "R14"},
	tiles: []tile{
		{vectors: 4, heights: []int{6, 4, 2, 1}},
		{vectors: 1, heights: []int{8, 4, 1}},
	},
	narrow: []tile{
		{vectors: 4, heights: []int{4, 1}},
		{vectors: 1, heights: []int{8, 1}},
	},
	triangle: tile{vectors: 4, heights: []int{4, 1}},
	atOnce:   4,
	floatShapes: []shape{
		{rows: 6, vectors: 4},
		{rows: 4, vectors: 4},
		{rows: 2, vectors: 8},
		{rows: 1, vectors: 8},
	},
	// Widening takes the multipliers' time, and a taller tile shares it among more rows.
	tallestWidened: shape{rows: 10, vectors: 2},
	byteShapes: []shape{
		{rows: 6, vectors: 2},
		{rows: 4, vectors: 2},
		{rows: 2, vectors: 4},
		{rows: 1, vectors: 4},
	},
	codeShapes: []shape{
		{rows: 4, vectors: 2},
		{rows: 2, vectors: 4},
		{rows: 1, vectors: 4},
	},
	stepCache: 2,
	byLane:    true,
	newISA:    func(a *asm) isa { return neonISA{a} },
}

// neonISA has no masks. It forms addresses and reads arguments in R19, and
// keeps the caller's floating-point mode in R20.
type neonISA struct{ a *asm }

// word emits an instruction that Go's assembler lacks. A test decodes each one
// and compares it with the text beside it.
func (m neonISA) word(encoding uint32, dst, x, y vec, text string, args ...any) {
	registers := uint32(y)<<16 | uint32(x)<<5 | uint32(dst)
	m.a.emit("WORD $%#08x // %s", encoding|registers, fmt.Sprintf(text, args...))
}

// base returns a register that holds the address, less its offset.
func (m neonISA) base(at address) gpr {
	if at.index == "" {
		return at.base
	}
	m.lea("R19", indexed(at.base, at.index, at.scale))
	return "R19"
}

// mem returns an address as an operand, for an instruction that can add two registers itself.
func (m neonISA) mem(at address) string {
	if at.index != "" && at.scale == 1 && at.offset == 0 {
		return fmt.Sprintf("(%s)(%s)", at.base, at.index)
	}
	return m.offsetMem(at)
}

// offsetMem returns an address as an operand, for an instruction that takes a register and a constant.
func (m neonISA) offsetMem(at address) string { return fmt.Sprintf("%d(%s)", at.offset, m.base(at)) }

func (neonISA) frameSize(bool) int { return 0 }

// enter sets bit 24 of FPCR, which flushes to zero.
func (m neonISA) enter(flush bool) {
	if flush {
		m.a.emit("MRS FPCR, R20")
		m.a.emit("ORR $(1<<24), R20, R19")
		m.a.emit("MSR R19, FPCR")
	}
}

func (m neonISA) leave(flush bool) {
	if flush {
		m.a.emit("MSR R20, FPCR")
	}
}

func (m neonISA) loadArg(dst gpr, slot string)        { m.a.emit("MOVD %s, %s", slot, dst) }
func (m neonISA) loadWord(dst gpr, src string, b gpr) { m.a.emit("MOVD %s(%s), %s", src, b, dst) }
func (m neonISA) storeWord(dst string, b, src gpr)    { m.a.emit("MOVD %s, %s(%s)", src, dst, b) }
func (m neonISA) set(dst gpr, value int)              { m.a.emit("MOVD $%d, %s", value, dst) }

func (m neonISA) shift(dst gpr, left int) {
	if left < 0 {
		m.a.emit("LSR $%d, %s", -left, dst)
	} else {
		m.a.emit("LSL $%d, %s", left, dst)
	}
}

func (m neonISA) prefetch(at address, cacheLevel int) {
	m.a.emit("PRFM %s, PLDL%dKEEP", m.offsetMem(at), cacheLevel)
}

func (m neonISA) lea(dst gpr, at address) {
	if at.index != "" {
		m.a.emit("ADD %s<<%d, %s, %s", at.index, bits.TrailingZeros(uint(at.scale)), at.base, dst)
		at.base = dst
	}
	switch {
	case at.offset < 0:
		// Go's assembler would take a second instruction to add a negative constant.
		m.a.emit("SUB $%d, %s, %s", -at.offset, at.base, dst)
	case at.offset > 0 || at.base != dst:
		m.a.emit("ADD $%d, %s, %s", at.offset, at.base, dst)
	}
}

func (m neonISA) addArg(dst gpr, slot string) {
	m.loadArg("R19", slot)
	m.a.emit("ADD R19, %s", dst)
}

func (m neonISA) mulArg(dst gpr, slot string) {
	m.loadArg("R19", slot)
	m.a.emit("MUL R19, %s", dst)
}

func (m neonISA) branch(x gpr, c condition, y gpr, label string) {
	m.a.emit("CMP %s, %s", y, x)
	m.a.emit("B%s %s", c, label)
}

func (m neonISA) branchConst(x gpr, c condition, y int, label string) {
	m.branch(x, c, gpr(fmt.Sprint("$", y)), label)
}

func (m neonISA) branchArg(x gpr, c condition, slot, label string) {
	m.loadArg("R19", slot)
	m.branch(x, c, "R19", label)
}

func (neonISA) canMask(element) bool { return false }
func (neonISA) setMask(gpr)          { panic("NEON has no masks") }

func (m neonISA) load(dst vec, at address, e element, x extent) {
	switch {
	case x == whole && e == f32:
		m.a.emit("FMOVQ %s, F%d", m.offsetMem(at), dst)
	case x == whole:
		m.a.emit("FMOVD %s, F%d", m.mem(at), dst)
	case e == f32:
		m.a.emit("FMOVS %s, F%d", m.mem(at), dst)
	default:
		m.a.emit("MOVHU %s, R19", m.mem(at))
		m.a.emit("FMOVS R19, F%d", dst)
	}
	m.widen(dst, dst, e, lowHalf)
}

func (m neonISA) loadBytes(dst vec, at address) {
	m.load(dst, at, f32, single)
	m.word(0x0f08a400, dst, dst, 0, "sxtl v%d.8h, v%[1]d.8b", dst)
	m.word(0x0f10a400, dst, dst, 0, "sxtl v%d.4s, v%[1]d.4h", dst)
}

// A half is the low or the high 64 bits of a register. Its value is the bit that chooses it in an instruction.
type half uint32

const (
	lowHalf  half = 0
	highHalf half = 1 << 30
)

// widen converts the 16-bit elements in half of src to float32. It does nothing to f32.
func (m neonISA) widen(dst, src vec, e element, h half) {
	suffix, lanes := "", "4h"
	if h == highHalf {
		suffix, lanes = "2", "8h"
	}
	switch e {
	case bf16:
		m.word(0x2e613800|uint32(h), dst, src, 0, "shll%s v%d.4s, v%d.%s, #16", suffix, dst, src, lanes)
	case f16:
		m.word(0x0e217800|uint32(h), dst, src, 0, "fcvtl%s v%d.4s, v%d.%s", suffix, dst, src, lanes)
	}
}

// loadPairs loads an even number of whole vectors that lie one after another, into consecutive registers.
func (m neonISA) loadPairs(dst []vec, at address, e element) {
	perLoad := 2
	if e == f32 {
		perLoad = 4
	}
	for part := range slices.Chunk(dst, perLoad) {
		switch {
		case e != f32:
			m.load(part[1], at, f32, whole)
			m.widen(part[0], part[1], e, lowHalf)
			m.widen(part[1], part[1], e, highHalf)
		case len(part) == 2 && at.offset != 0:
			m.a.emit("FLDPQ %s, (F%d, F%d)", m.offsetMem(at), part[0], part[1])
		default:
			m.loadList(part, at)
		}
		at.offset += len(part) * m.a.lanes * e.size()
	}
}

// loadList loads up to four consecutive registers. That takes the fewest micro-operations, but no offset.
func (m neonISA) loadList(dst []vec, at address) {
	if at != (address{base: at.base}) {
		m.lea("R19", at)
		at.base = "R19"
	}
	var list []string
	for _, v := range dst {
		list = append(list, fmt.Sprintf("V%d.S4", v))
	}
	m.a.emit("VLD1 (%s), [%s]", at.base, strings.Join(list, ", "))
}

// loadWords loads one, two or four words into the first lanes.
func (m neonISA) loadWords(dst vec, at address, n int) {
	size := map[int]string{1: "S", 2: "D", 4: "Q"}[n]
	m.a.emit("FMOV%s %s, F%d", size, m.offsetMem(at), dst)
}

func (m neonISA) store(at address, src vec, e element, x extent) {
	switch e {
	case bf16:
		m.word(0x0f108400, src, src, 0, "shrn v%d.4h, v%[1]d.4s, #16", src)
	case f16:
		m.word(0x0e216800, src, src, 0, "fcvtn v%d.4h, v%[1]d.4s", src)
	}
	switch {
	case x == whole && e == f32:
		m.storeQuad(at, src)
	case x == whole:
		m.a.emit("FMOVD F%d, %s", src, m.mem(at))
	case e == f32:
		m.a.emit("FMOVS F%d, %s", src, m.mem(at))
	default:
		m.lea("R19", at)
		m.a.emit("VST1 V%d.H[0], (R19)", src)
	}
}

func (m neonISA) loadQuads(dst vec, at []address) { m.load(dst, at[0], f32, whole) }
func (m neonISA) storeQuad(at address, src vec)   { m.a.emit("FMOVQ F%d, %s", src, m.offsetMem(at)) }
func (m neonISA) move(dst, src vec)               { m.a.emit("VMOV V%d.B16, V%d.B16", src, dst) }
func (neonISA) foldQuads(_, _ vec)                {}

func (m neonISA) broadcast(dst vec, at address) {
	m.lea("R19", at)
	m.a.emit("VLD1R (R19), [V%d.S4]", dst)
}

func (m neonISA) broadcastArg(dst vec, slot string) {
	m.a.emit("FMOVS %s, F%d", slot, dst)
	m.a.emit("VDUP V%d.S[0], V%[1]d.S4", dst)
}

func (m neonISA) constant(dst vec, bits uint32) {
	if bits == 0 {
		// Newer cores clear a register for free, but only in this spelling.
		m.word(0x6f00e400, dst, 0, 0, "movi v%d.2d, #0x0", dst)
		return
	}
	m.a.emit("MOVD $%#x, R19", bits)
	m.a.emit("VDUP R19, V%d.S4", dst)
}

func (m neonISA) fmaScalar(dst, x []vec, at address, spare vec) {
	m.load(spare, at, f32, single)
	m.fmaLane(dst, x, scalar{held: spare})
}

// fmaLane adds x[i] times a scalar that is held in a lane to each dst[i].
func (m neonISA) fmaLane(dst, x []vec, s scalar) {
	for i := range dst {
		m.byElement(0x4f801000, "fmla", dst[i], x[i], s)
	}
}

// byElement emits an instruction on float32 values whose last operand is a lane.
func (m neonISA) byElement(encoding uint32, mnemonic string, dst, x vec, s scalar) {
	m.word(encoding|laneBits(s), dst, x, s.held, "%s v%d.4s, v%d.4s, v%d.s[%d]", mnemonic, dst, x, s.held, s.lane)
}

// laneBits returns the bits that choose a scalar's lane in an instruction.
func laneBits(s scalar) uint32 { return uint32(s.lane%2<<21 | s.lane/2<<11) }

// neonOps has each op's mnemonic. Go's assembler knows those that come with an arrangement of
// lanes, and the others come with their encoding.
var neonOps = map[op]struct {
	mnemonic, lanes string
	encoding        uint32
}{
	add:         {mnemonic: "fadd", encoding: 0x4e20d400},
	subtract:    {mnemonic: "fsub", encoding: 0x4ea0d400},
	multiply:    {mnemonic: "fmul", encoding: 0x6e20dc00},
	divide:      {mnemonic: "fdiv", encoding: 0x6e20fc00},
	minimum:     {mnemonic: "fmin", encoding: 0x4ea0f400},
	maximum:     {mnemonic: "fmax", encoding: 0x4e20f400},
	fma:         {mnemonic: "VFMLA", lanes: "S4"},
	addInt:      {mnemonic: "VADD", lanes: "S4"},
	subtractInt: {mnemonic: "VSUB", lanes: "S4"},
	multiplyInt: {mnemonic: "mul", encoding: 0x4ea09c00},
	maxInt:      {mnemonic: "smax", encoding: 0x4ea06400},
	and:         {mnemonic: "VAND", lanes: "B16"},
	xor:         {mnemonic: "VEOR", lanes: "B16"},
	zipLow32:    {mnemonic: "VZIP1", lanes: "S4"},
	zipHigh32:   {mnemonic: "VZIP2", lanes: "S4"},
	zipLow64:    {mnemonic: "VZIP1", lanes: "D2"},
	zipHigh64:   {mnemonic: "VZIP2", lanes: "D2"},
}

func (m neonISA) do(o op, dst, x, y vec) {
	if o == lookUp {
		m.a.emit("VTBL V%d.B16, [V%d.B16], V%d.B16", y, x, dst)
		return
	}
	instruction := neonOps[o]
	if instruction.encoding != 0 {
		m.word(instruction.encoding, dst, x, y, "%s v%d.4s, v%d.4s, v%d.4s", instruction.mnemonic, dst, x, y)
		return
	}
	operand := func(v vec) string { return fmt.Sprintf("V%d.%s", v, instruction.lanes) }
	m.a.emit("%s %s, %s, %s", instruction.mnemonic, operand(y), operand(x), operand(dst))
}

func (neonISA) memoryOperands() bool               { return false }
func (neonISA) doWithMemory(op, vec, vec, address) { panic("NEON has no memory operands") }

func (m neonISA) shiftLanes(dst, src vec, left int) {
	if left < 0 {
		m.a.emit("VUSHR $%d, V%d.S4, V%d.S4", -left, src, dst)
	} else {
		m.a.emit("VSHL $%d, V%d.S4, V%d.S4", left, src, dst)
	}
}

func (m neonISA) zeroWhereNaN(dst, x vec)        { m.keepWhere(0x4e20e400, "fcmeq", dst, x, x) }
func (m neonISA) keepWhereGreater(dst, x, y vec) { m.keepWhere(0x6ea0e400, "fcmgt", dst, x, y) }

// keepWhere clears the lanes of dst in which a comparison of x and y is false.
func (m neonISA) keepWhere(encoding uint32, mnemonic string, dst, x, y vec) {
	defer m.a.scope()()
	mask := m.a.vec()
	m.word(encoding, mask, x, y, "%s v%d.4s, v%d.4s, v%d.4s", mnemonic, mask, x, y)
	m.do(and, dst, dst, mask)
}

func (m neonISA) intToFloat(v vec) { m.word(0x4e21d800, v, v, 0, "scvtf v%d.4s, v%[1]d.4s", v) }

func (m neonISA) swapLanes(dst, src vec, distance int) {
	if distance == 1 {
		m.a.emit("VREV64 V%d.S4, V%d.S4", src, dst)
	} else {
		m.a.emit("VEXT $8, V%d.B16, V%[1]d.B16, V%d.B16", src, dst)
	}
}

func (m neonISA) storeLowBytes(at address, src vec) {
	m.a.emit("VUZP1 V%d.H8, V%[1]d.H8, V%[1]d.H8", src)
	m.a.emit("VUZP1 V%d.B16, V%[1]d.B16, V%[1]d.B16", src)
	m.store(at, src, f32, single)
}

// wideningDot makes the byteDot of plain NEON, which widens the products to 16 bits and adds neighbours twice.
func wideningDot(a *asm) byteDot {
	m := neonISA{a}
	return func(sums, w []vec, word scalar) {
		defer a.scope()()
		x := a.vec()
		low, high := a.vec(), a.vec()
		m.broadcast(x, word.at)
		for v, sum := range sums {
			m.word(0x0e20c000, low, w[v], x, "smull v%d.8h, v%d.8b, v%d.8b", low, w[v], x)
			m.word(0x4e20c000, high, w[v], x, "smull2 v%d.8h, v%d.16b, v%d.16b", high, w[v], x)
			a.emit("VADDP V%d.H8, V%d.H8, V%[2]d.H8", high, low)
			m.word(0x4e606800, sum, low, 0, "sadalp v%d.4s, v%d.8h", sum, low)
		}
	}
}

// sdotDot makes the byteDot of NEON's dot product extension.
func sdotDot(a *asm) byteDot {
	return func(sums, w []vec, x scalar) {
		for v, sum := range sums {
			neonISA{a}.sdot(sum, w[v], x)
		}
	}
}

// sdot adds, in each lane of dst, the dot product of that lane's four bytes of x with those of a scalar.
func (m neonISA) sdot(dst, x vec, s scalar) {
	m.word(0x4f80e000|laneBits(s), dst, x, s.held, "sdot v%d.4s, v%d.16b, v%d.4b[%d]", dst, x, s.held, s.lane)
}

// smmla adds x times the transpose of y to the 2×2 matrix in dst. Both factors have two rows of eight bytes.
func (m neonISA) smmla(dst, x, y vec) {
	m.word(0x4e80a400, dst, x, y, "smmla v%d.4s, v%d.16b, v%d.16b", dst, x, y)
}
