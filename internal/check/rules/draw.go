package rules

import (
	"math"
	"math/rand/v2"
	"slices"

	"github.com/linattn/linattn/internal/check/random"
)

func drawBeta(r *rand.Rand, in *Args) {
	in.Beta = random.Fill(r, random.Uniform(0, 2), in.V.Shape()[:3]...)
}

func drawDelta(r *rand.Rand, in *Args) {
	drawBeta(r, in)
	if in.NormEpsilon == 0 {
		random.Normalise(in.K)
	}
}

// drawDPLR draws as RWKV-7 does: a has length 1, and b is -a times a rate in [0, 1].
func drawDPLR(r *rand.Rand, in *Args) {
	a := random.Normalise(random.Fill(r, random.Normal, in.K.Shape()...))
	b := random.Fill(r, random.Uniform(0, 1), in.K.Shape()...)
	for i, x := range a.Data() {
		b.Data()[i] *= -x
	}
	in.Own[0], in.Own[1] = a, b
}

func drawOja(r *rand.Rand, in *Args) {
	drawBeta(r, in)
	random.Normalise(in.V)
}

// drawGSA scales each share so that a slot stays about as large as a key, whatever its gates are.
// The scores then stay small, as they do in a model, whose slots are weighted means.
func drawGSA(_ *rand.Rand, in *Args) {
	shares := in.Own[0].Data()
	for i := range shares {
		forgotten := 0.0
		if in.G != nil {
			gates := in.G.Data()
			sharesPerGate := len(shares) / len(gates)
			forgotten = -math.Expm1(2 * float64(gates[i/sharesPerGate]))
		}
		// With no decay, all the tokens together still add about one key.
		shares[i] *= float32(math.Sqrt(max(forgotten, 1/float64(in.V.Dim(1)))))
	}
}

// drawABC gives each slot of the initial state a positive sum, so that it is not empty.
func drawABC(_ *rand.Rand, in *Args) {
	if in.State == nil {
		return
	}
	for slot := range slices.Chunk(in.State.Data(), in.State.Dim(3)) {
		sum := &slot[len(slot)-1]
		*sum = 1 + *sum**sum
	}
}
