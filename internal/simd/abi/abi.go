// Package abi has the constants that package simd and its generated assembly
// must agree on. Both import them, so neither has a copy.
package abi

const (
	// Quad is the number of rows that the kernels for pairs of tokens take at once.
	Quad = 4
	// PanelCols is the width, and the stride, of a panel of a state.
	PanelCols = 32
	// TableCols is the width of a table of pairwise decays: whole vectors on every set.
	TableCols = 32
	// CacheLine is the size of a cache line in bytes.
	CacheLine = 64
)

// RoundLines returns the most cache lines that a round of a matrix product prefetches.
// Wider vectors get through more memory in a round.
func RoundLines(lanes int) int { return max(3*lanes/16, 1) }

// These are the positions in the table of constants for exp(x) = 2ⁿ·(1 + r + r²·series(r)),
// where r = x - n·ln 2, and for the logarithm in softplus.
const (
	ExpFloor     = iota // The least x. It gives n = -127, whose exponent field makes 2ⁿ zero.
	ExpLog2e            // log₂ e.
	ExpShifter          // Adding it to x·log₂ e leaves n + 127 in the low bits.
	ExpUnshifter        // Adding this next leaves n.
	ExpLn2High          // The first bits of -ln 2, so few that n times them is exact.
	ExpLn2Low           // The rest of -ln 2.
	ExpFaint            // A pending log decay above this is not applied yet.
	SiLUFloor           // Below this, SiLU is 0.
	LogSeries           // The coefficients of atanh(s)/s in (2s)², highest power first.

	ExpSeries   = LogSeries + 8 // The coefficients of series(r), highest power first.
	ExpTableLen = ExpSeries + 6
)

// The product with packed weights counts in words of 32 bits. A word holds one float32, two
// bfloat16 or four int8 values, of neighbouring inputs.
const (
	// SlabWords is the depth of the slab of weights that one call multiplies by. With float32
	// weights, a slab takes half of the L1 cache.
	SlabWords = 128
	// RoundWords is the depth of one round of a floating-point kernel's inner loop.
	RoundWords = 4
	// RoundInputs is how many rounded inputs a round takes.
	RoundInputs = 4 * RoundWords
	// PaceShift is the number of fractional bits in the pace at which a kernel prefetches.
	PaceShift = 8

	// A row of a slab of rounded inputs has their bytes, and then a head for each group of at least 16,
	// or with strands for each round.
	RoundedRowWords = SlabWords + SlabWords/RoundWords*GroupHeadWords
	// A panel of SpilledRows holds what a tile's registers cannot. It has rows for the totals, and then
	// rows for the sums of a group's earlier rounds.
	SpilledTotals = 4
	SpilledSums   = 6
	SpilledRows   = SpilledTotals + SpilledSums
	// RotatedInputs is how many inputs are rotated together before they are rounded.
	RotatedInputs = 64

	// Int8Max is the largest magnitude of a rounded value.
	Int8Max = 127
	// Int8MinScale is the least scale of a group. It is normal, so its inverse is finite.
	Int8MinScale = 0x1p-126
	// Adding Shifter to a small float32 rounds it to an integer, which is then in the sum's lowest bits.
	Shifter = 0x1.8p23

	// LargestStrandFactor is what a group's scale is multiplied by for its coarsest strand.
	LargestStrandFactor = 1024
)

// These are the words in the head of a group of rounded inputs.
const (
	GroupScale      = iota
	GroupCorrection // What the sum of the bytes' products must start from, since a weight of 0 has a byte that is not.
	GroupSum        // The sum of the inputs as they were rounded, which an offset of the weights is multiplied by.
	GroupHeadWords

	// With strands there are no offsets, and each round has a head. This word has its two strands' factors.
	StrandFactors = GroupSum
)

// These are the positions in the table that codes are decoded with. Each part fills the widest vector.
const (
	LevelBytes   = iota * 64 // The byte for each code of 4 bits, four times over.
	FourBitsMask             // 0x0f in each byte.
	SixBitsMask              // 0x3f in each byte.
	CodeTableBytes
)
