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

// Positions in the table of constants for exp(x) = 2ⁿ·(1 + r + r²·series(r)),
// where r = x - n·ln 2, and for the logarithm in softplus.
const (
	ExpFloor     = iota          // gives n = -127, whose exponent field makes 2ⁿ zero
	ExpLog2e                     // log₂ e
	ExpShifter                   // adding it leaves n + 127 in the low bits
	ExpUnshifter                 // and adding this then leaves n
	ExpLn2High                   // negated, and short enough that n times it is exact
	ExpLn2Low                    // the rest of -ln 2
	ExpFaint                     // a pending decay above this is not applied yet
	SiLUFloor                    // below this SiLU is 0
	LogSeries                    // the coefficients of atanh(s)/s in (2s)², highest power first
	ExpSeries    = LogSeries + 8 // those of exp, likewise
	ExpTableLen  = ExpSeries + 6
)
