package main

// A target is an instruction set: its registers, the tile shapes that suit them, and its instructions.
type target struct {
	name    string
	lanes   int   // How many float32 values a vector holds.
	vectors int   // How many vector registers a kernel may take.
	gprs    []gpr // The general registers that a kernel may take.
	scratch gpr   // A general register that any helper may overwrite.

	tiles    []tile // The tiles of the matrix product, widest first, ending in one vector.
	narrow   []tile // The same, for a result that is at most 16 columns wide.
	triangle tile   // The tile of the causal product.
	atOnce   int    // How many rows or vectors the other kernels hold at once.

	// These are the tiles of the products with packed weights, tallest first, ending in one row.
	// The byteShapes are for codes of 8 bits, and the codeShapes for narrower ones, which a tile decodes.
	floatShapes, byteShapes, codeShapes []shape
	tallestWidened                      shape // If set, it comes before the floatShapes for weights of 16 bits.

	// stepCache is the level of cache that a tile of one row prefetches its codes into. In the first level they
	// are decoded sooner, but the CPU may then keep fewer requests in flight.
	stepCache int

	// unsignedBytes says that the products of bytes take unsigned weights.
	unsignedBytes bool
	// byLane says that a vector can be multiplied by one lane of another.
	byLane bool

	newISA func(*asm) isa
}

// A tile is the shape of the part of a matrix product that is summed in registers.
type tile struct {
	vectors int   // The width.
	heights []int // The heights that cover a strip of that width, tallest first, ending in 1.
}

type (
	gpr string // A gpr is a general register, by its name.
	vec int    // A vec is a vector register, by its number.
)

// An address is base + index·scale + offset bytes. The index may be empty.
type address struct {
	base, index   gpr
	scale, offset int
}

// An element is a storage format. A load widens it to float32, and a store narrows to it.
type element int

const (
	f32 element = iota
	bf16
	f16
)

// size returns the bytes that an element takes in memory.
func (e element) size() int {
	if e == f32 {
		return 4
	}
	return 2
}

// An extent says how much of a vector a load or a store touches. A load zeroes the other lanes.
type extent int

const (
	whole  extent = iota // Every lane.
	masked               // The lanes that setMask chose.
	single               // The first lane.
)

// An op is a vector instruction of the form dst = x op y.
type op int

const (
	add op = iota
	subtract
	multiply
	divide
	fma     // dst += x·y, rounded once.
	minimum // The result is NaN if y is NaN.
	maximum // The result is NaN if y is NaN.
	and
	xor

	// These take the lanes as signed 32-bit integers.
	addInt
	subtractInt
	multiplyInt
	maxInt

	// lookUp replaces each byte of y, which is below 16, with that byte of the 128 bits of x that it lies in.
	lookUp

	// A zip interleaves the 32-bit or 64-bit elements of x and y. Within each 128 bits, it takes
	// those of the low half or those of the high half.
	zipLow32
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
	frameISA
	scalarISA
	memoryISA
	vectorISA
}

// A frameISA starts and ends a function. If flush is set, results that would be subnormal
// are zero in between.
type frameISA interface {
	enter(flush bool)
	leave(flush bool)
	frameSize(flush bool) int
}

// A scalarISA works on general registers. A slot is an argument as [asm.slot] spells it.
type scalarISA interface {
	loadArg(dst gpr, slot string)
	addArg(dst gpr, slot string)
	mulArg(dst gpr, slot string)

	// loadWord and storeWord move a field of the struct at base. The field is named as in go_asm.h.
	loadWord(dst gpr, field string, base gpr)
	storeWord(field string, base, src gpr)

	set(dst gpr, value int)
	// shift shifts the bits of dst, to the right if left is negative. Zeros come in.
	shift(dst gpr, left int)
	// lea sets dst to an address without reading it. It serves for every addition and copy.
	lea(dst gpr, at address)

	// These jump to the label if x compares with the other operand as c says.
	branch(x gpr, c condition, y gpr, label string)
	branchConst(x gpr, c condition, y int, label string)
	branchArg(x gpr, c condition, slot, label string)
}

// A memoryISA moves vectors to and from memory.
type memoryISA interface {
	// canMask reports whether loads and stores of e may have the extent masked.
	canMask(e element) bool
	// setMask chooses the first n mod lanes lanes for that extent. It overwrites n.
	setMask(n gpr)

	load(dst vec, at address, e element, x extent)
	// store may overwrite src unless e is f32. It truncates to bf16, and rounds to f16.
	store(at address, src vec, e element, x extent)
	// loadQuads fills dst with four values from each address, and storeQuad stores its first four.
	loadQuads(dst vec, at []address)
	storeQuad(at address, src vec)
	// loadBytes puts a signed byte in each lane, as an integer.
	loadBytes(dst vec, at address)
	// storeLowBytes stores the lowest byte of each lane, and may overwrite src.
	storeLowBytes(at address, src vec)

	// These put one 32-bit value in every lane.
	broadcast(dst vec, at address)
	broadcastArg(dst vec, slot string)
	constant(dst vec, bits uint32)

	prefetch(at address, cacheLevel int)
}

// A vectorISA computes on vector registers.
type vectorISA interface {
	do(o op, dst, x, y vec)
	// doWithMemory is do with y in memory. Only a target with memoryOperands has it.
	doWithMemory(o op, dst, x vec, y address)
	memoryOperands() bool
	// fmaScalar adds x[i] times the float32 at an address to each dst[i]. It may overwrite spare.
	fmaScalar(dst, x []vec, scalar address, spare vec)

	move(dst, src vec)
	// shiftLanes shifts the bits of each lane, to the right if left is negative. Zeros come in.
	shiftLanes(dst, src vec, left int)
	// zeroWhereNaN clears the lanes of dst in which x is NaN.
	zeroWhereNaN(dst, x vec)
	// keepWhereGreater clears the lanes of dst in which x > y is false.
	keepWhereGreater(dst, x, y vec)
	// foldQuads adds every group of four lanes into the first group.
	foldQuads(v, spare vec)
	// swapLanes sets lane i of dst to lane i XOR distance of src. The distance is a power of two.
	swapLanes(dst, src vec, distance int)

	// intToFloat converts each lane from a signed integer.
	intToFloat(v vec)
	// tableDecoder returns the decoder of codes of 4 bits, and takes the registers for its constants.
	tableDecoder(table gpr) decoder
}
