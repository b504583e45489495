package main

// A target is an instruction set: its registers, the tile shapes that suit
// them, and its instructions.
type target struct {
	name     string
	lanes    int    // float32 values in a vector
	vectors  int    // vector registers that kernels may allocate
	gprs     []gpr  // general registers that kernels may allocate
	scratch  gpr    // a general register that any helper may overwrite
	tiles    []tile // of the matrix product, widest first, ending in one vector
	narrow   []tile // the same, where the result is 16 columns wide at most
	triangle tile   // of the causal product, and of one with a panel of 16-bit weights
	block    int    // how many rows or vectors the other kernels hold at once
	newISA   func(*asm) isa
}

// A tile is a column strip of a matrix product and the heights of the register
// tiles that cover it, tallest first, ending in 1.
type tile struct {
	vectors int
	heights []int
}

type (
	gpr string // a general register
	vec int    // a vector register
)

// An address is base + index·scale + offset bytes. The index may be empty.
type address struct {
	base, index   gpr
	scale, offset int
}

// An element is a storage format. Vectors always hold float32.
type element int

const (
	f32 element = iota
	bf16
	f16
)

func (e element) size() int {
	if e == f32 {
		return 4
	}
	return 2
}

// An extent says how much of a vector a load or store touches. A load zeroes
// the other lanes.
type extent int

const (
	whole  extent = iota
	masked        // the lanes chosen by setMask
	single        // the first lane
)

// An op is a vector instruction of the form dst = x op y.
type op int

const (
	add op = iota
	multiply
	divide
	fma     // dst += x·y, rounded once
	minimum // NaN if y is NaN
	maximum // NaN if y is NaN
	addInt
	and
	zipLow32 // the zips interleave x and y within each 128 bits
	zipHigh32
	zipLow64
	zipHigh64
)

// A condition compares two signed integers. Every target spells it the same way.
type condition string

const (
	less         condition = "LT"
	lessEqual    condition = "LE"
	equal        condition = "EQ"
	greaterEqual condition = "GE"
	greater      condition = "GT"
)

// An isa emits the instructions of one target. Destinations come first.
type isa interface {
	enter(flush bool)
	leave(flush bool)
	frameSize(flush bool) int

	loadArg(dst gpr, slot string)
	loadWord(dst gpr, src string, base gpr) // src is an offset from go_asm.h
	storeWord(dst string, base, src gpr)
	set(dst gpr, value int)
	lea(dst gpr, at address)
	addArg(dst gpr, slot string)
	mulArg(dst gpr, slot string)
	shift(dst gpr, left int)
	branch(x gpr, c condition, y gpr, label string)
	branchConst(x gpr, c condition, y int, label string)
	branchArg(x gpr, c condition, slot, label string)
	prefetch(at address, cacheLevel int)

	// setMask selects the first n mod lanes lanes, if e can be masked.
	setMask(n gpr, e element) bool
	load(dst vec, at address, e element, x extent)
	store(at address, src vec, e element, x extent) // may overwrite src unless e is f32; truncates bf16
	loadQuads(dst vec, at []address)                // four values from each address
	storeQuad(at address, src vec)
	broadcast(dst vec, at address)
	broadcastArg(dst vec, slot string)
	constant(dst vec, bits uint32)
	fmaScalar(dst, x []vec, scalar address, spare vec) // dst[i] += x[i]·scalar

	do(o op, dst, x, y vec)
	doWithMemory(o op, dst, x vec, y address) bool // if one instruction can
	move(dst, src vec)
	shiftLanes(dst, src vec, left int) // logical, and to the right if negative
	zeroWhereNaN(dst, x vec)
	keepWhereGreater(dst, x, y vec) // zeroes dst where x > y is false
	foldQuads(v, spare vec)         // adds every group of four lanes into the first
}
