package suite

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/linattn/linattn/internal/check/random"
	"github.com/linattn/linattn/internal/check/rules"
	"github.com/linattn/linattn/internal/check/synth"
	"github.com/linattn/linattn/internal/rule"
)

// makeParallel makes every vector the first one plus some noise, with length 1.
func makeParallel(vectors *floats, noise float32) {
	data := vectors.Data()
	width := vectors.Dim(lastAxis)
	for i := width; i < len(data); i++ {
		data[i] = data[i%width] + noise*data[i]
	}
	random.Normalise(vectors)
}

func drawBetas(in *inputs, beta random.Draw) *floats {
	return random.Fill(rand.New(rand.NewPCG(1, 1)), beta, in.V.Shape()[:3]...)
}

// alignDelta makes the delta rule erase along nearly the same key at every token.
func alignDelta(in *inputs, noise float32, beta random.Draw) {
	makeParallel(in.K, noise)
	in.Beta = drawBetas(in, beta)
}

// alignDPLR does so for a, and sets b = -β·a, which is the delta rule's transition.
func alignDPLR(in *inputs, noise float32, beta random.Draw) {
	a, b := in.Own[0], in.Own[1]
	makeParallel(a, noise)
	betas := drawBetas(in, beta).Data()
	for i, x := range a.Data() {
		b.Data()[i] = -x * betas[i/a.Dim(lastAxis)]
	}
}

func TestParallelKeys(t *testing.T) {
	t.Run("delta", func(t *testing.T) { testParallelKeys(t, rules.Delta, alignDelta) })
	t.Run("dplr", func(t *testing.T) { testParallelKeys(t, rules.DPLR, alignDPLR) })
}

func testParallelKeys(t *testing.T, op *rule.Rule, align func(*inputs, float32, random.Draw)) {
	length := size{short: 100, usual: 600, long: 2048}.chosen()
	for name, beta := range map[string]random.Draw{"up to 2": random.Uniform(0, 2), "1": random.Constant(1)} {
		for _, noise := range []float32{0, 0.01} {
			t.Run(fmt.Sprintf("beta %s,noise %v", name, noise), func(t *testing.T) {
				worst := worstErrors{}
				for _, gate := range synth.Gates(op) {
					spec := synth.Spec{Rule: op, T: length, H: 1, K: 32, V: 32, Gate: gate, State: true}
					spec.Norm = gate != synth.Token
					c := draw(t, spec)
					align(&c.in, noise, beta)
					want := c.expect()
					for _, chunk := range []int{0, 64, 1024} {
						worst.add(c.withChunk(chunk).requireParity(want))
					}
				}
				t.Log(worst)
			})
		}
	}
}
