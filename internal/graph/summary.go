package graph

import (
	"math"

	"github.com/linattn/linattn/internal/neural"
)

// A Summary is what a loader has learnt about a block from the things that it asked for.
type Summary struct {
	// NeedsEveryToken says that the block has to see the tokens whose outputs are not wanted too.
	NeedsEveryToken bool

	dividesByZero  bool    // A norm with an ε of 0 makes a NaN of a token of zeros.
	shifts         bool    // A block with a token shift also multiplies its tokens by vectors, up to three times.
	largestGain    float64 // the largest norm of a row of a matrix
	largestUpdate  float64 // the most that an adapter adds to that
	largestElement float64 // of a vector
	multiplied     float64 // the product of the multipliers that are above 1, or 0 for none
}

// TakeSummary returns the summary of what has been loaded since it was last called. That knows the
// sizes of the weights only once they have been read, which may be in [Loader.Calibrate].
func (l Loader) TakeSummary() *Summary {
	summary := l.summary
	l.summary = new(Summary)
	return summary
}

// Gain returns the most that an output of a projection can be, for a token of norm 1. It is at least 1.
func (s Summary) Gain() float64 { return max(s.largestGain+s.largestUpdate, 1) }

// SafeNorm returns a norm of a token up to which the block cannot overflow. A token goes through at most
// two matrices on its way to an operator.
func (s Summary) SafeNorm() float64 {
	const largestShiftShare = 128 // Three such factors fit in the room that a mixer has left.
	if s.largestElement > neural.LargestSafeValue || s.shifts && s.largestElement > largestShiftShare {
		return 0
	}
	return neural.LargestSafeValue / (s.Gain() * s.Gain() * max(s.multiplied, 1))
}

// MayOverflow reports whether the block could overflow although it normalises its tokens, which have some
// width. The norm of such a token is at most √width times the largest weight of the norm.
func (s Summary) MayOverflow(width int) bool {
	return s.dividesByZero || math.Sqrt(float64(width))*(1+s.largestElement) > s.SafeNorm()
}
