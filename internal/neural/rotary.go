package neural

import (
	"math"

	"github.com/linattn/linattn/internal/simd"
	"github.com/linattn/linattn/internal/work"
	"github.com/linattn/linattn/internal/work/rowwise"
)

// RotarySettings describe a [Rotary].
type RotarySettings struct {
	// Frequencies has the angle by which each pair of channels turns from one position to the next.
	Frequencies []float64

	// Magnitude multiplies the channels that turn. It is 1 in all but YaRN.
	Magnitude float64
}

// PlainRotary returns the settings with which pair i of R rotated channels has the frequency base^(-2i/R).
func PlainRotary(rotated int, base float64) RotarySettings {
	frequencies := make([]float64, rotated/2)
	for i := range frequencies {
		frequencies[i] = math.Pow(base, -2*float64(i)/float64(rotated))
	}
	return RotarySettings{Frequencies: frequencies, Magnitude: 1}
}

// A Rotary turns the first R channels of each head by angles that grow with the token's position.
// Channels i and i + R/2 are a pair.
type Rotary struct {
	RotarySettings
	set   simd.Set
	width int // of a head
}

// NewRotary returns the embedding for heads of some width.
func NewRotary(set simd.Set, width int, s RotarySettings) *Rotary {
	return &Rotary{RotarySettings: s, set: set, width: width}
}

// Width returns the channels of a head.
func (r *Rotary) Width() int { return r.width }

// Forward sets dst from x, whose rows have any number of heads side by side. There is a position
// for each row, and dst may be x.
func (r *Rotary) Forward(dst, x simd.View, positions []int, workers int) {
	rotation{Rotary: r, dst: dst, x: x, positions: positions, direction: +1}.run(workers)
}

// Backward sets dx from dy, the gradient of Forward's result, by turning it back. dx may be dy.
func (r *Rotary) Backward(dx, dy simd.View, positions []int, workers int) {
	rotation{Rotary: r, dst: dx, x: dy, positions: positions, direction: -1}.run(workers)
}

type rotation struct {
	*Rotary
	dst, x    simd.View
	positions []int
	direction float64 // multiplies every angle
	rowwise.Split
}

type rotationScratch struct{ dst, x, factors, upper simd.Buffer }

var rotations work.Pool[rotation, rotationScratch]

func (r rotation) run(workers int) {
	if r.x.Rows == 0 || r.x.Cols == 0 {
		return
	}
	r.Split = rowwise.SplitOf(r.x)
	rotations.Run((*rotation).do, r, r.Tasks(), r.Workers(workers))
}

func (r *rotation) do(s *rotationScratch, task int) {
	for b := range r.Bands(task) {
		dst := b.Output(&r.dst, r.x.Cols, &s.dst)
		x := b.Input(r.set, &r.x, &s.x)
		for i := range b.Rows {
			r.turn(s, dst.Split(i, r.width), x.Split(i, r.width), r.positions[b.First+i])
		}
		b.Store(r.set, &r.dst, dst)
	}
}

// turn rotates one token, whose heads are the rows of x.
func (r *rotation) turn(s *rotationScratch, dst, x simd.Mat, position int) {
	heads, pairs := x.Rows, len(r.Frequencies)
	factors := s.factors.Mat(3, pairs)
	cos := factors.Repeat(heads)
	sin := factors.RowRange(1, 1).Repeat(heads)
	minusSin := factors.RowRange(2, 1).Repeat(heads)
	for i, frequency := range r.Frequencies {
		// At position 1,000,000 a float32 angle would be off by up to 0.03.
		sine, cosine := math.Sincos(r.direction * float64(position) * frequency)
		cos.Row(0)[i] = float32(r.Magnitude * cosine)
		sin.Row(0)[i] = float32(r.Magnitude * sine)
		minusSin.Row(0)[i] = -sin.Row(0)[i]
	}

	// The new upper half waits in scratch, since the lower half needs the old one.
	lower, upper := x.Columns(0, pairs), x.Columns(pairs, pairs)
	newLower, newUpper := dst.Columns(0, pairs), s.upper.Mat(heads, pairs)
	r.set.Product(newUpper, upper, cos)
	r.set.AddProduct(newUpper, lower, sin)
	r.set.Product(newLower, lower, cos)
	r.set.AddProduct(newLower, upper, minusSin)
	r.set.Copy(dst.Columns(pairs, pairs), newUpper)

	if rest := r.width - 2*pairs; rest > 0 {
		Identity.apply(r.set, dst.Columns(2*pairs, rest), x.Columns(2*pairs, rest))
	}
}
