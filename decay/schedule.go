package decay

import (
	"fmt"
	"math"
	"math/bits"

	"github.com/linattn/linattn/tensor"
)

// ALiBi returns the gates -sₕ, of shape [heads], for ALiBi's slopes. When heads is
// a power of two, sₕ = 2^(-8(h+1)/heads). Otherwise the slopes are those of the
// power of two below, then every other slope of the one above. It panics if
// heads is negative.
func ALiBi(heads int) *tensor.Tensor[float32] {
	return schedule(heads, func(h int) float64 { return -slope(h, heads) })
}

// Lightning returns the gates of one layer of Lightning attention, of shape
// [heads], as in MiniMax-01: ALiBi's gates times 1 - layer/max(layers-1, 1) + 1e-5.
// The lightning_attn of flash-linear-attention uses another formula.
//
// Layers count from 0. It panics if heads is negative or there is no such layer.
func Lightning(heads, layer, layers int) *tensor.Tensor[float32] {
	if layer < 0 || layer >= layers {
		panic(fmt.Sprintf("decay: Lightning got layer %d of %d, want 0 ≤ layer < layers", layer, layers))
	}
	depth := 1 - float64(layer)/float64(max(layers-1, 1)) + 1e-5
	return schedule(heads, func(h int) float64 { return -slope(h, heads) * depth })
}

// RetNet returns the gates ln(1 - 2^(-5-h)), of shape [heads]. It panics if heads
// is negative.
func RetNet(heads int) *tensor.Tensor[float32] {
	return schedule(heads, func(h int) float64 { return math.Log1p(-math.Ldexp(1, -5-h)) })
}

// schedule returns the gate of each head, rounded once.
func schedule(heads int, gate func(h int) float64) *tensor.Tensor[float32] {
	gamma := tensor.New[float32](heads)
	for h := range heads {
		gamma.Set(float32(gate(h)), h)
	}
	return gamma
}

// slope returns ALiBi's slope for head h.
func slope(h, heads int) float64 {
	powerBelow := 1 << (bits.Len(uint(heads)) - 1)
	if h < powerBelow {
		return geometricSlope(h, powerBelow)
	}
	return geometricSlope(2*(h-powerBelow), 2*powerBelow)
}

// geometricSlope is slope for a number of heads that is a power of two.
func geometricSlope(h, heads int) float64 { return math.Exp2(-8 * float64(h+1) / float64(heads)) }
