package main

import (
	"fmt"
	"strings"
)

var avx512 = &target{
	name:    "AVX512",
	lanes:   16,
	vectors: 32,
	gprs:    amd64GPRs,
	scratch: "AX",
	tiles: []tile{
		{vectors: 4, heights: []int{6, 4, 2, 1}},
		{vectors: 2, heights: []int{8, 4, 1}},
		{vectors: 1, heights: []int{8, 4, 1}},
	},
	narrow:   []tile{{vectors: 1, heights: []int{16, 4, 1}}},
	triangle: tile{vectors: 2, heights: []int{8, 4, 1}},
	atOnce:   4,
	floatShapes: []shape{
		{rows: 12, vectors: 2},
		{rows: 8, vectors: 2},
		{rows: 4, vectors: 2},
		{rows: 2, vectors: 2},
		{rows: 1, vectors: 2},
	},
	byteShapes: []shape{
		{rows: 6, vectors: 2},
		{rows: 4, vectors: 2},
		{rows: 2, vectors: 2},
		{rows: 1, vectors: 2},
	},
	codeShapes: []shape{
		{rows: 4, vectors: 2},
		{rows: 2, vectors: 2},
		{rows: 1, vectors: 2},
	},
	stepCache:     1,
	unsignedBytes: true,
	newISA:        func(a *asm) isa { return avx512ISA{amd64{a, "Z"}} },
}

// avx512ISA keeps the tail's mask in K1.
type avx512ISA struct{ amd64 }

func (avx512ISA) canMask(element) bool { return true }

func (m avx512ISA) setMask(n gpr) {
	m.a.emit("ANDQ $15, %s", n)
	m.a.emit("XORL AX, AX")
	m.a.emit("BTSL %s, AX", n)
	m.a.emit("DECL AX")
	m.a.emit("KMOVW AX, K1")
}

func (m avx512ISA) load(dst vec, at address, e element, x extent) {
	switch x {
	case whole:
		m.widen(dst, m.mem(at), e, "", "")
	case masked:
		m.widen(dst, m.mem(at), e, ".Z", "K1, ")
	case single:
		m.a.emit("VMOVSS %s, X%d", m.mem(at), dst)
	}
}

func (m avx512ISA) store(at address, src vec, e element, x extent) {
	dst := m.mem(at)
	if x == masked {
		dst = "K1, " + dst
	}
	switch {
	case x == single:
		m.a.emit("VMOVSS X%d, %s", src, dst)
	case e == f32:
		m.a.emit("VMOVUPS Z%d, %s", src, dst)
	case e == f16:
		m.a.emit("VCVTPS2PH $0, Z%d, %s", src, dst)
	case e == bf16:
		m.shiftLanes(src, src, -16)
		m.a.emit("VPMOVDW Z%d, %s", src, dst)
	}
}

// fmaScalar lets each multiply-add broadcast the scalar itself, which saves an instruction but
// loads the scalar again. It does so for one multiply-add, and for a pair whose address has no
// index. That is about half of the pairs, which keeps a tile within two loads a cycle.
func (m avx512ISA) fmaScalar(dst, x []vec, scalar address, spare vec) {
	broadcastEach := len(dst) == 1 || len(dst) == 2 && scalar.index == ""
	if !broadcastEach {
		m.amd64.fmaScalar(dst, x, scalar, spare)
		return
	}
	for i := range dst {
		m.a.emit("VFMADD231PS.BCST %s, Z%d, Z%d", m.mem(scalar), x[i], dst[i])
	}
}

func (m avx512ISA) loadQuads(dst vec, at []address) {
	m.a.emit("VMOVUPS %s, X%d", m.mem(at[0]), dst)
	for i := 1; i < len(at); i++ {
		m.a.emit("VINSERTF32X4 $%d, %s, Z%d, Z%[3]d", i, m.mem(at[i]), dst)
	}
}

func (m avx512ISA) zeroWhereNaN(dst, x vec)        { m.keepWhere(cmpOrdered, dst, x, x) }
func (m avx512ISA) keepWhereGreater(dst, x, y vec) { m.keepWhere(cmpGreater, dst, x, y) }

// keepWhere clears the lanes of dst in which x and y do not satisfy the predicate.
func (m avx512ISA) keepWhere(predicate int, dst, x, y vec) {
	m.a.emit("VCMPPS $%d, Z%d, Z%d, K2", predicate, y, x)
	m.a.emit("VMOVAPS.Z Z%d, K2, Z%[1]d", dst)
}

func (m avx512ISA) foldQuads(v, spare vec) {
	m.a.emit("VEXTRACTF32X8 $1, Z%d, Y%d", v, spare)
	m.a.emit("VADDPS Y%d, Y%d, Y%[2]d", spare, v)
	m.a.emit("VEXTRACTF32X4 $1, Y%d, X%d", v, spare)
	m.a.emit("VADDPS X%d, X%d, X%[2]d", spare, v)
}

func (m avx512ISA) swapLanes(dst, src vec, distance int) {
	if distance < quad {
		m.amd64.swapLanes(dst, src, distance)
		return
	}
	m.a.emit("VSHUFF32X4 $%#x, Z%d, Z%[2]d, Z%d", swapOrder[distance/quad], src, dst)
}

func (m avx512ISA) storeLowBytes(at address, src vec) { m.a.emit("VPMOVDB Z%d, %s", src, m.mem(at)) }

// vnniDot makes the byteDot of AVX512-VNNI, which is one instruction.
func vnniDot(a *asm) byteDot {
	return func(sums, w []vec, word scalar) {
		defer a.scope()()
		x := a.vec()
		a.broadcast(x, word.at)
		for v, sum := range sums {
			a.emit("VPDPBUSD Z%d, Z%d, Z%d", x, w[v], sum)
		}
	}
}

// vdpbf16ps returns the instruction of AVX512-BF16 that adds, in each lane of dst, the dot product
// of two bfloat16 values of x with two of y. Go's assembler lacks it, so this is its encoding,
// which Intel's manual gives as EVEX.512.F3.0F38.W0 52 /r.
func vdpbf16ps(dst, x, y vec) string {
	// The prefix holds all of x's number, and the upper two bits of the others', inverted.
	not := func(r vec, bit int) int { return ^int(r) >> bit & 1 }
	code := []int{
		0x62,
		not(dst, 3)<<7 | not(y, 4)<<6 | not(y, 3)<<5 | not(dst, 4)<<4 | 0b0010,
		^int(x)&15<<3 | 0b110,
		0b0100_0000 | not(x, 4)<<3,
		0x52,
		0b11<<6 | int(dst)&7<<3 | int(y)&7,
	}
	var directives []string
	for _, b := range code {
		directives = append(directives, fmt.Sprintf("BYTE $%#02x", b))
	}
	return fmt.Sprintf("%s // vdpbf16ps zmm%d, zmm%d, zmm%d", strings.Join(directives, "; "), dst, x, y)
}
