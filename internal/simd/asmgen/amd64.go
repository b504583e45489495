package main

import "fmt"

// amd64GPRs leaves out AX, which is the scratch register, and SP and BP, which belong to Go.
var amd64GPRs = []gpr{"BX", "CX", "DX", "SI", "DI", "R8", "R9", "R10", "R11", "R12", "R13", "R14", "R15"}

// These are predicates of VCMPPS.
const (
	cmpOrdered = 7
	cmpGreater = 30
)

// amd64 has the instructions that AVX2 and AVX-512 share.
type amd64 struct {
	a      *asm
	prefix string // The letter that names a whole vector register.
}

// v returns the name of a whole vector register.
func (m amd64) v(r vec) string { return fmt.Sprint(m.prefix, int(r)) }

// mem returns an address as an operand.
func (amd64) mem(at address) string {
	text := fmt.Sprintf("(%s)", at.base)
	if at.offset != 0 {
		text = fmt.Sprint(at.offset) + text
	}
	if at.index != "" {
		text += fmt.Sprintf("(%s*%d)", at.index, at.scale)
	}
	return text
}

// frameSize makes room for two values of MXCSR, the floating-point mode: the caller's and the kernel's.
func (amd64) frameSize(flush bool) int {
	if flush {
		return 8
	}
	return 0
}

func (m amd64) enter(flush bool) {
	const flushToZero = 0x8000
	if flush {
		m.a.emit("VSTMXCSR (SP)")
		m.a.emit("MOVL (SP), AX")
		m.a.emit("ORL $%#x, AX", flushToZero)
		m.a.emit("MOVL AX, 4(SP)")
		m.a.emit("VLDMXCSR 4(SP)")
	}
}

func (m amd64) leave(flush bool) {
	if flush {
		m.a.emit("VLDMXCSR (SP)")
	}
	m.a.emit("VZEROUPPER")
}

func (m amd64) loadArg(dst gpr, slot string)        { m.a.emit("MOVQ %s, %s", slot, dst) }
func (m amd64) loadWord(dst gpr, src string, b gpr) { m.a.emit("MOVQ %s(%s), %s", src, b, dst) }
func (m amd64) storeWord(dst string, b, src gpr)    { m.a.emit("MOVQ %s, %s(%s)", src, dst, b) }
func (m amd64) set(dst gpr, value int)              { m.a.emit("MOVQ $%d, %s", value, dst) }
func (m amd64) lea(dst gpr, at address)             { m.a.emit("LEAQ %s, %s", m.mem(at), dst) }
func (m amd64) addArg(dst gpr, slot string)         { m.a.emit("ADDQ %s, %s", slot, dst) }
func (m amd64) mulArg(dst gpr, slot string)         { m.a.emit("IMULQ %s, %s", slot, dst) }

func (m amd64) shift(dst gpr, left int) {
	if left < 0 {
		m.a.emit("SHRQ $%d, %s", -left, dst)
	} else {
		m.a.emit("SHLQ $%d, %s", left, dst)
	}
}

func (m amd64) prefetch(at address, cacheLevel int) {
	m.a.emit("PREFETCHT%d %s", cacheLevel-1, m.mem(at))
}

func (m amd64) branch(x gpr, c condition, y gpr, label string) { m.branchArg(x, c, string(y), label) }

func (m amd64) branchConst(x gpr, c condition, y int, label string) {
	m.branchArg(x, c, fmt.Sprint("$", y), label)
}

func (m amd64) branchArg(x gpr, c condition, y, label string) {
	m.a.emit("CMPQ %s, %s", x, y)
	m.a.emit("J%s %s", c, label)
}

func (m amd64) storeQuad(at address, src vec)     { m.a.emit("VMOVUPS X%d, %s", src, m.mem(at)) }
func (m amd64) broadcast(dst vec, at address)     { m.broadcastArg(dst, m.mem(at)) }
func (m amd64) broadcastArg(dst vec, slot string) { m.a.emit("VBROADCASTSS %s, %s", slot, m.v(dst)) }
func (m amd64) move(dst, src vec)                 { m.a.emit("VMOVAPS %s, %s", m.v(src), m.v(dst)) }

func (m amd64) loadBytes(dst vec, at address) { m.a.emit("VPMOVSXBD %s, %s", m.mem(at), m.v(dst)) }

func (m amd64) constant(dst vec, bits uint32) {
	if bits == 0 {
		m.a.emit("VXORPS X%d, X%[1]d, X%[1]d", dst)
		return
	}
	m.a.emit("MOVL $%#x, AX", bits)
	m.a.emit("VMOVD AX, X%d", dst)
	m.a.emit("VPBROADCASTD X%d, %s", dst, m.v(dst))
}

func (m amd64) fmaScalar(dst, x []vec, scalar address, spare vec) {
	m.broadcast(spare, scalar)
	for i := range dst {
		m.do(fma, dst[i], x[i], spare)
	}
}

var amd64Ops = map[op]string{
	add:         "VADDPS",
	subtract:    "VSUBPS",
	multiply:    "VMULPS",
	divide:      "VDIVPS",
	fma:         "VFMADD231PS",
	minimum:     "VMINPS",
	maximum:     "VMAXPS",
	addInt:      "VPADDD",
	subtractInt: "VPSUBD",
	multiplyInt: "VPMULLD",
	lookUp:      "VPSHUFB",
	maxInt:      "VPMAXSD",
	and:         "VANDPS",
	xor:         "VXORPS",
	zipLow32:    "VUNPCKLPS",
	zipHigh32:   "VUNPCKHPS",
	zipLow64:    "VUNPCKLPD",
	zipHigh64:   "VUNPCKHPD",
}

func (m amd64) do(o op, dst, x, y vec) {
	m.a.emit("%s %s, %s, %s", amd64Ops[o], m.v(y), m.v(x), m.v(dst))
}

func (amd64) memoryOperands() bool { return true }

func (m amd64) doWithMemory(o op, dst, x vec, y address) {
	m.a.emit("%s %s, %s, %s", amd64Ops[o], m.mem(y), m.v(x), m.v(dst))
}

func (m amd64) shiftLanes(dst, src vec, left int) {
	if left < 0 {
		m.a.emit("VPSRLD $%d, %s, %s", -left, m.v(src), m.v(dst))
	} else {
		m.a.emit("VPSLLD $%d, %s, %s", left, m.v(src), m.v(dst))
	}
}

// widen loads elements as float32 from src, which is a memory or a register operand. The suffix and
// the mask spell AVX-512's zero masking, or are empty.
func (m amd64) widen(dst vec, src string, e element, suffix, mask string) {
	mnemonic := map[element]string{f32: "VMOVUPS", bf16: "VPMOVZXWD", f16: "VCVTPH2PS"}[e]
	m.a.emit("%s%s %s, %s%s", mnemonic, suffix, src, mask, m.v(dst))
	if e == bf16 {
		m.shiftLanes(dst, dst, 16)
	}
}

func (m amd64) intToFloat(v vec) { m.a.emit("VCVTDQ2PS %s, %[1]s", m.v(v)) }

// swapOrder has, for a distance of 1 or 2, the operand with which a shuffle of four parts swaps them.
var swapOrder = map[int]int{1: 0b10_11_00_01, 2: 0b01_00_11_10}

// swapLanes serves distances within 128 bits.
func (m amd64) swapLanes(dst, src vec, distance int) {
	m.a.emit("VPSHUFD $%#x, %s, %s", swapOrder[distance], m.v(src), m.v(dst))
}

// x86 returns the shared instructions of a function for AVX2 or AVX-512.
func (a *asm) x86() amd64 { return a.isa.(interface{ shared() amd64 }).shared() }

func (m amd64) shared() amd64 { return m }

// shortDot makes the byteDot that leaves two sums of 16 bits in each lane.
func shortDot(a *asm) byteDot {
	m := a.x86()
	return func(sums, w []vec, word scalar) {
		defer a.scope()()
		x, products := a.vec(), a.vec()
		m.broadcast(x, word.at)
		for v, sum := range sums {
			m.multiplyBytes(products, w[v], x)
			m.addShort(sum, products)
		}
	}
}

// startShortSums is that byteDot for sums that start from the word at an address.
func (m amd64) startShortSums(sums, w []vec, word scalar, start address) {
	defer m.a.scope()()
	x, first := m.a.vec(), m.a.vec()
	m.broadcast(x, word.at)
	m.broadcast(first, start)
	for v, sum := range sums {
		m.multiplyBytes(sum, w[v], x)
		m.addShort(sum, first)
	}
}

// multiplyBytes multiplies unsigned weights by signed inputs, and adds each two neighbouring products in 16 bits.
func (m amd64) multiplyBytes(dst, w, x vec) {
	m.a.emit("VPMADDUBSW %s, %s, %s", m.v(x), m.v(w), m.v(dst))
}

func (m amd64) addShort(sum, x vec) { m.a.emit("VPADDW %s, %s, %[2]s", m.v(x), m.v(sum)) }

// addHalves multiplies the two short sums in each lane by the two halves of the factors, and adds them in 32 bits.
func (m amd64) addHalves(sums []vec, factors vec) {
	for _, sum := range sums {
		m.a.emit("VPMADDWD %s, %s, %[2]s", m.v(factors), m.v(sum))
	}
}

func (m amd64) squareRoot(v vec) { m.a.emit("VSQRTPS %s, %[1]s", m.v(v)) }

// roundUp rounds each lane up to a whole number.
func (m amd64) roundUp(v vec) {
	const towardsInfinity = 0b1010
	mnemonic := map[string]string{"Y": "VROUNDPS", "Z": "VRNDSCALEPS"}[m.prefix]
	m.a.emit("%s $%d, %s, %[3]s", mnemonic, towardsInfinity, m.v(v))
}

// scaleAndAdd sets x to x·y plus the vector at an address, rounded once.
func (m amd64) scaleAndAdd(x, y vec, at address) {
	m.a.emit("VFMADD213PS %s, %s, %s", m.mem(at), m.v(y), m.v(x))
}
