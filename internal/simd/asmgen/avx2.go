package main

import "fmt"

var avx2 = &target{
	name:    "AVX2",
	lanes:   8,
	vectors: 15,
	gprs:    amd64GPRs,
	scratch: "AX",
	tiles: []tile{
		{vectors: 2, heights: []int{6, 4, 2, 1}},
		{vectors: 1, heights: []int{8, 4, 1}},
	},
	narrow: []tile{
		{vectors: 2, heights: []int{6, 4, 2, 1}},
		{vectors: 1, heights: []int{8, 1}},
	},
	triangle: tile{vectors: 2, heights: []int{6, 4, 1}},
	atOnce:   2,
	floatShapes: []shape{
		{rows: 6, vectors: 2},
		{rows: 4, vectors: 2},
		{rows: 2, vectors: 4},
		{rows: 1, vectors: 4},
	},
	byteShapes: []shape{
		{rows: 2, vectors: 4}, // Zen 3 is faster if a tile reads whole rows of the panel.
		{rows: 1, vectors: 4},
	},
	codeShapes: []shape{
		{rows: 4, vectors: 2},
		{rows: 2, vectors: 4},
		{rows: 1, vectors: 4},
	},
	stepCache:     2,
	unsignedBytes: true,
	newISA:        func(a *asm) isa { return avx2ISA{amd64{a, "Y"}} },
}

// avx2ISA keeps the tail's mask in Y15. It cannot mask 16-bit elements.
type avx2ISA struct{ amd64 }

func (avx2ISA) canMask(e element) bool { return e == f32 }

// setMask builds a word with one byte of ones for each chosen lane, and sign-extends those bytes.
func (m avx2ISA) setMask(n gpr) {
	m.a.emit("ANDQ $7, %s", n)
	m.shift(n, 3)
	m.a.emit("XORL AX, AX")
	m.a.emit("BTSQ %s, AX", n)
	m.a.emit("DECQ AX")
	m.a.emit("VMOVQ AX, X15")
	m.a.emit("VPMOVSXBD X15, Y15")
}

func (m avx2ISA) load(dst vec, at address, e element, x extent) {
	switch {
	case x == whole:
		m.widen(dst, m.mem(at), e, "", "")
	case x == masked:
		m.a.emit("VMASKMOVPS %s, Y15, Y%d", m.mem(at), dst)
	case e == f32:
		m.a.emit("VMOVSS %s, X%d", m.mem(at), dst)
	default:
		m.a.emit("MOVWLZX %s, AX", m.mem(at))
		m.a.emit("VMOVD AX, X%d", dst)
		m.widen(dst, fmt.Sprint("X", int(dst)), e, "", "")
	}
}

func (m avx2ISA) store(at address, src vec, e element, x extent) {
	// Sixteen-bit elements are first gathered in the low half of src.
	switch e {
	case f16:
		m.a.emit("VCVTPS2PH $0, Y%d, X%[1]d", src)
	case bf16:
		m.shiftLanes(src, src, -16)
		m.a.emit("VPACKUSDW Y%d, Y%[1]d, Y%[1]d", src)
		m.a.emit("VPERMQ $8, Y%d, Y%[1]d", src)
	}
	switch {
	case x == masked:
		m.a.emit("VMASKMOVPS Y%d, Y15, %s", src, m.mem(at))
	case x == whole && e == f32:
		m.a.emit("VMOVUPS Y%d, %s", src, m.mem(at))
	case x == whole:
		m.storeQuad(at, src)
	case e == f32:
		m.a.emit("VMOVSS X%d, %s", src, m.mem(at))
	default:
		m.a.emit("VPEXTRW $0, X%d, %s", src, m.mem(at))
	}
}

func (m avx2ISA) loadQuads(dst vec, at []address) {
	m.a.emit("VMOVUPS %s, X%d", m.mem(at[0]), dst)
	m.a.emit("VINSERTF128 $1, %s, Y%d, Y%[2]d", m.mem(at[1]), dst)
}

func (m avx2ISA) zeroWhereNaN(dst, x vec)        { m.keepWhere(cmpOrdered, dst, x, x) }
func (m avx2ISA) keepWhereGreater(dst, x, y vec) { m.keepWhere(cmpGreater, dst, x, y) }

// keepWhere clears the lanes of dst in which x and y do not satisfy the predicate.
func (m avx2ISA) keepWhere(predicate int, dst, x, y vec) {
	defer m.a.scope()()
	mask := m.a.vec()
	m.a.emit("VCMPPS $%d, Y%d, Y%d, Y%d", predicate, y, x, mask)
	m.do(and, dst, dst, mask)
}

func (m avx2ISA) foldQuads(v, spare vec) {
	m.a.emit("VEXTRACTF128 $1, Y%d, X%d", v, spare)
	m.a.emit("VADDPS X%d, X%d, X%[2]d", spare, v)
}

func (m avx2ISA) swapLanes(dst, src vec, distance int) {
	if distance < quad {
		m.amd64.swapLanes(dst, src, distance)
		return
	}
	m.a.emit("VPERM2F128 $1, Y%d, Y%[1]d, Y%d", src, dst)
}

func (m avx2ISA) storeLowBytes(at address, src vec) {
	// Packing saturates, so the other bytes are cleared first.
	m.shiftLanes(src, src, 24)
	m.shiftLanes(src, src, -24)
	m.a.emit("VPACKUSDW Y%d, Y%[1]d, Y%[1]d", src)
	m.a.emit("VPERMQ $8, Y%d, Y%[1]d", src)
	m.a.emit("VPACKUSWB X%d, X%[1]d, X%[1]d", src)
	m.a.emit("VMOVQ X%d, %s", src, m.mem(at))
}
