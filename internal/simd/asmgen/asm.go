package main

import (
	"fmt"
	"iter"
	"math"
	"slices"
	"strings"
)

// An asm builds one function for one target.
type asm struct {
	isa
	*target
	text    strings.Builder
	offsets map[string]int // of each argument's fields in the frame
	labels  int
	usedGPR int
	usedVec int
	tail    extent // how columns that do not fill a vector are reached
}

// assemble returns the text of k for t.
func assemble(t *target, k kernel) string {
	a := &asm{target: t, offsets: map[string]int{}}
	a.isa = t.newISA(a)
	size := a.layOut(k.params)
	fmt.Fprintf(&a.text, "\n// func %s%s(%s)\n", k.name, t.name, k.params)
	fmt.Fprintf(&a.text, "TEXT ·%s%s(SB), NOSPLIT, $%d-%d\n", k.name, t.name, a.frameSize(k.flush), size)
	a.enter(k.flush)
	k.body(a)
	a.leave(k.flush)
	a.emit("RET")
	return a.text.String()
}

// parameters yields the name and type of each parameter in a signature.
func parameters(list string) iter.Seq2[string, string] {
	return func(yield func(string, string) bool) {
		for p := range strings.SplitSeq(list, ", ") {
			if name, typ, _ := strings.Cut(p, " "); !yield(name, typ) {
				return
			}
		}
	}
}

// fields mirrors the structs that package simd passes by value; go vet checks
// the offsets that result.
var fields = map[string][]string{
	"Mat":    {"_p", "_Rows", "_Cols", "_Stride"},
	"halves": {"_p", "_Rows", "_Cols", "_Stride"},
	"factor": {"_p", "_down", "_across"},
}

func (a *asm) layOut(params string) (size int) {
	for name, typ := range parameters(params) {
		suffixes, isStruct := fields[typ]
		if !isStruct {
			suffixes = []string{""}
		}
		for _, suffix := range suffixes {
			a.offsets[name+suffix] = size
			if typ == "float32" {
				size += 4
			} else {
				size += 8
			}
		}
	}
	return size
}

// slot returns the frame operand for an argument or one of its fields.
func (a *asm) slot(name string) string {
	offset, ok := a.offsets[name]
	if !ok {
		panic("no argument " + name)
	}
	return fmt.Sprintf("%s+%d(FP)", name, offset)
}

func (a *asm) emit(format string, args ...any) {
	fmt.Fprintf(&a.text, "\t"+format+"\n", args...)
}

func (a *asm) newLabel() string {
	a.labels++
	return fmt.Sprintf("l%d", a.labels)
}

func (a *asm) mark(label string) { fmt.Fprintf(&a.text, "%s:\n", label) }
func (a *asm) jump(label string) { a.emit("JMP %s", label) }

// scope frees the registers allocated after it: defer a.scope()().
func (a *asm) scope() func() {
	gprs, vecs := a.usedGPR, a.usedVec
	return func() { a.usedGPR, a.usedVec = gprs, vecs }
}

func (a *asm) gpr() gpr {
	a.usedGPR++
	return a.gprs[a.usedGPR-1]
}

func (a *asm) vec() vec {
	if a.usedVec == a.vectors {
		panic(a.name + " is out of vector registers")
	}
	a.usedVec++
	return vec(a.usedVec - 1)
}

func (a *asm) vecs(n int) []vec {
	v := make([]vec, n)
	for i := range v {
		v[i] = a.vec()
	}
	return v
}

// zeros allocates a grid of accumulators.
func (a *asm) zeros(rows, cols int) [][]vec {
	v := a.vecs(rows * cols)
	for _, acc := range v {
		a.constant(acc, 0)
	}
	return slices.Collect(slices.Chunk(v, cols))
}

func (a *asm) splat(value float32) vec { return a.splatBits(math.Float32bits(value)) }

func (a *asm) splatBits(bits uint32) vec {
	v := a.vec()
	a.constant(v, bits)
	return v
}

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

func (a *asm) addConst(r gpr, n int) { a.lea(r, address{base: r, offset: n}) }

// transposeQuads transposes the 4×4 matrix in each 128 bits of v.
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

// sumFour leaves the sum of the lanes of v[i] in lane i of v[0].
func (a *asm) sumFour(v []vec) {
	defer a.scope()()
	spare := a.vec()
	fold := func(low, high op, x, y vec) {
		a.do(low, spare, x, y)
		a.do(high, x, x, y)
		a.do(add, x, x, spare)
	}
	fold(zipLow32, zipHigh32, v[0], v[1])
	fold(zipLow32, zipHigh32, v[2], v[3])
	fold(zipLow64, zipHigh64, v[0], v[2])
	a.foldQuads(v[0], spare)
}

// sumAll leaves the sum of every lane of v in the first lane of v[0].
func (a *asm) sumAll(v []vec) {
	defer a.scope()()
	for _, other := range v[1:] {
		a.do(add, v[0], v[0], other)
	}
	a.sumFour(append(v[:1:1], a.zeros(1, 3)[0]...))
}
