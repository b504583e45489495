package main

import (
	"fmt"
	"math"
	"slices"
	"strings"
)

// An asm builds one function for one target. A description calls its methods, and those
// of the instruction set that it embeds.
type asm struct {
	isa
	*target
	text    strings.Builder
	params  []parameter
	offsets map[string]int // Where each argument, or each field of one, lies in the frame.
	labels  int            // How many labels have been made.
	usedGPR int            // How many general registers are taken.
	usedVec int            // How many vector registers are taken.
	tail    extent         // How the columns that do not fill a vector are reached.

	// inPanels is the matrix argument that is stored as panels, if any. Between the last column of
	// one panel and the first of the next lie as many elements as the argument gap says.
	inPanels string
}

// assemble returns the text of one form of k.
func assemble(t *target, k kernel, f form) string {
	a := &asm{target: t, params: parameters(k.params)}
	a.isa = t.newISA(a)
	offsets, size := layOut(a.params)
	a.offsets = offsets
	fmt.Fprintf(&a.text, "\n// func %s%s(%s)\n", k.name, f.suffix, k.params)
	fmt.Fprintf(&a.text, "TEXT ·%s%s(SB), NOSPLIT, $%d-%d\n", k.name, f.suffix, a.frameSize(k.flush), size)
	a.enter(k.flush)
	f.body(a)
	a.leave(k.flush)
	a.emit("RET")
	return a.text.String()
}

// fields mirrors the structs that package simd passes by value. The offsets that result are checked by go vet.
var fields = map[string]string{
	"Mat":          "p *float32, Rows int, Cols int, Stride int",
	"halves":       "p *uint16, Rows int, Cols int, Stride int",
	"factor":       "p *float32, down int, across int",
	"slabCodes":    "codes *uint32, table *codeTable, groupWords int, offsets int",
	"correction":   "lowFactor int32, lowMask int32, highFactor int32",
	"levelFinder":  "reach float32, c0 float32, c1 float32, c2 float32, c3 float32, lastCode float32, inverseNorm float32",
	"strandLimits": "pair float32, sum float32, norm float32",
}

// layOut returns the offset of each argument in the frame, and the size of them all.
func layOut(params []parameter) (offsets map[string]int, size int) {
	offsets = map[string]int{}
	place := func(name, goType string) {
		offsets[name] = size
		if goType == "float32" || goType == "int32" {
			size += 4
		} else {
			size += 8
		}
	}
	for _, p := range params {
		list, isStruct := fields[p.goType]
		if !isStruct {
			place(p.name, p.goType)
			continue
		}
		for _, field := range parameters(list) {
			place(p.name+"_"+field.name, field.goType)
		}
	}
	return offsets, size
}

// slot returns the frame operand for an argument or one of its fields.
func (a *asm) slot(name string) string {
	offset, ok := a.offsets[name]
	if !ok {
		panic("no argument " + name)
	}
	return fmt.Sprintf("%s+%d(FP)", name, offset)
}

// elementOf returns the format of the matrix argument m. One of type halves counts as float16, since no kernel
// that asks is given bfloat16.
func (a *asm) elementOf(m string) element {
	if slices.Contains(a.params, parameter{name: m, goType: "halves"}) {
		return f16
	}
	return f32
}

// emit appends one instruction.
func (a *asm) emit(format string, args ...any) {
	fmt.Fprintf(&a.text, "\t"+format+"\n", args...)
}

// newLabel returns a label that has no place yet.
func (a *asm) newLabel() string {
	a.labels++
	return fmt.Sprintf("l%d", a.labels)
}

// mark places a label before the next instruction.
func (a *asm) mark(label string) { fmt.Fprintf(&a.text, "%s:\n", label) }

func (a *asm) jump(label string) { a.emit("JMP %s", label) }

// scope returns a function that frees every register taken from now on. To free them when a
// Go function returns, write defer a.scope()(). A freed register keeps its value until it is
// taken again.
func (a *asm) scope() (release func()) {
	gprs, vecs := a.usedGPR, a.usedVec
	return func() { a.usedGPR, a.usedVec = gprs, vecs }
}

// gprScope is [asm.scope] for the general registers alone.
func (a *asm) gprScope() (release func()) {
	gprs := a.usedGPR
	return func() { a.usedGPR = gprs }
}

// gpr takes a general register.
func (a *asm) gpr() gpr {
	if a.usedGPR == len(a.gprs) {
		panic(a.name + " is out of general registers")
	}
	a.usedGPR++
	return a.gprs[a.usedGPR-1]
}

// vec takes a vector register.
func (a *asm) vec() vec {
	if a.usedVec == a.vectors {
		panic(a.name + " is out of vector registers")
	}
	a.usedVec++
	return vec(a.usedVec - 1)
}

// vecs takes n vector registers.
func (a *asm) vecs(n int) []vec {
	v := make([]vec, n)
	for i := range v {
		v[i] = a.vec()
	}
	return v
}

// grid takes vector registers for so many rows, with so many in each.
func (a *asm) grid(rows, cols int) [][]vec {
	return slices.Collect(slices.Chunk(a.vecs(rows*cols), cols))
}

// zeros takes a grid of registers and clears them, to be used as sums.
func (a *asm) zeros(rows, cols int) [][]vec {
	sums := a.grid(rows, cols)
	a.clear(sums)
	return sums
}

// clear sets a grid of registers to zero.
func (a *asm) clear(sums [][]vec) {
	for _, sum := range slices.Concat(sums...) {
		a.constant(sum, 0)
	}
}

// ones takes n registers and sets them to 1, to be used as products.
func (a *asm) ones(n int) []vec {
	v := make([]vec, n)
	for i := range v {
		v[i] = a.splat(1)
	}
	return v
}

// splat returns a new register with a value in every lane.
func (a *asm) splat(value float32) vec { return a.splatBits(math.Float32bits(value)) }

// splatBits returns a new register with a pattern of bits in every lane.
func (a *asm) splatBits(bits uint32) vec {
	v := a.vec()
	a.constant(v, bits)
	return v
}

// splatArg returns a new register with an argument of 32 bits in every lane.
func (a *asm) splatArg(name string) vec {
	v := a.vec()
	a.broadcastArg(v, a.slot(name))
	return v
}

// These are the masks for a float32's sign, and for all but that.
const signBit, magnitude = 0x80000000, 0x7fffffff

// arg loads an argument into a new register.
func (a *asm) arg(name string) gpr {
	r := a.gpr()
	a.loadArg(r, a.slot(name))
	return r
}

// counter returns a new register that holds zero.
func (a *asm) counter() gpr {
	r := a.gpr()
	a.set(r, 0)
	return r
}

// copyOf returns a new register that holds the same value as r.
func (a *asm) copyOf(r gpr) gpr {
	c := a.gpr()
	a.lea(c, address{base: r})
	return c
}

// addConst adds n to r.
func (a *asm) addConst(r gpr, n int) { a.lea(r, address{base: r, offset: n}) }

// loaded returns a new register with the float32 values at an address in a strip.
func (a *asm) loaded(at address, s strip) vec {
	v := a.vec()
	a.load(v, at, f32, s.extent)
	return v
}

// doAt is do with y in memory. It loads y first where one instruction cannot do both.
func (a *asm) doAt(o op, dst, x vec, y address, e extent) {
	defer a.scope()()
	if e == whole && a.memoryOperands() {
		a.doWithMemory(o, dst, x, y)
		return
	}
	a.do(o, dst, x, a.loaded(y, strip{extent: e}))
}
