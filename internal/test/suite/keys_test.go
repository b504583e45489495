package suite

import (
	"cmp"
	"math/rand/v2"
	"testing"

	"github.com/linattn/linattn/gla"
	"github.com/linattn/linattn/internal/call"
	"github.com/linattn/linattn/internal/check/synth"
)

// withParallelKeys makes every key the first one plus some noise. For dplr it does so
// to a, and sets b = -β·a, which is the delta rule's transition.
func withParallelKeys(in inputs, noise float32, beta synth.Regime) inputs {
	keys := cmp.Or(in.A, in.K)
	data, width := keys.Data(), keys.Dim(3)
	for i := width; i < len(data); i++ {
		data[i] = data[i%width] + noise*data[i]
	}
	synth.Normalise(keys)
	betas := synth.Fill(rand.New(rand.NewPCG(1, 1)), beta, keys.Shape()[:3]...)
	if in.Rule == call.Delta {
		in.Beta = betas
		return in
	}
	for i, a := range data {
		in.B.Data()[i] = -a * betas.Data()[i/width]
	}
	return in
}

func TestParallelKeys(t *testing.T) {
	for _, rule := range []call.Rule{call.Delta, call.DPLR} {
		for name, beta := range map[string]synth.Regime{"up to 2": synth.Uniform(0, 2), "1": synth.Constant(1)} {
			for _, noise := range []float32{0, 0.01} {
				worst := worstErrors{}
				for _, gate := range synth.Gates(rule) {
					in, grad := synth.Spec{Rule: rule, T: unlessShort(2048, 300), H: 1, K: 32, V: 32, Gate: gate, State: true, Norm: gate != synth.Token}.Make()
					in = withParallelKeys(in, noise, beta)
					want := expect(t, in, grad)
					for _, chunk := range []int{0, 64, 1024} {
						worst.add(requireAgrees(t, want, run(t, in, grad, gla.Options{ChunkSize: chunk}), rule, name, noise, gate, chunk))
					}
				}
				t.Log(rule, "β", name, "noise", noise, worst)
			}
		}
	}
}
