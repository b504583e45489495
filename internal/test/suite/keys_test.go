package suite

import (
	"cmp"
	"math/rand/v2"
	"testing"

	"github.com/linattn/linattn/internal/check/random"
	"github.com/linattn/linattn/internal/check/rules"
	"github.com/linattn/linattn/internal/check/synth"
	"github.com/linattn/linattn/internal/rule"
)

// withParallelKeys makes every key the first one plus some noise. For dplr it does so
// to a, and sets b = -β·a, which is the delta rule's transition.
func withParallelKeys(in inputs, noise float32, beta random.Draw) inputs {
	keys := cmp.Or(in.Own[0], in.K)
	data, width := keys.Data(), keys.Dim(3)
	for i := width; i < len(data); i++ {
		data[i] = data[i%width] + noise*data[i]
	}
	random.Normalise(keys)
	betas := random.Fill(rand.New(rand.NewPCG(1, 1)), beta, keys.Shape()[:3]...)
	if in.Rule == rules.Delta {
		in.Beta = betas
		return in
	}
	for i, a := range data {
		in.Own[1].Data()[i] = -a * betas.Data()[i/width]
	}
	return in
}

func TestParallelKeys(t *testing.T) {
	for _, op := range []*rule.Rule{rules.Delta, rules.DPLR} {
		for name, beta := range map[string]random.Draw{"up to 2": random.Uniform(0, 2), "1": random.Constant(1)} {
			for _, noise := range []float32{0, 0.01} {
				worst := worstErrors{}
				for _, gate := range synth.Gates(op) {
					in, grad := synth.Spec{Rule: op, T: unlessShort(2048, 300), H: 1, K: 32, V: 32, Gate: gate, State: true, Norm: gate != synth.Token}.Make()
					in = withParallelKeys(in, noise, beta)
					want := expect(t, in, grad)
					for _, chunk := range []int{0, 64, 1024} {
						worst.add(requireAgrees(t, want, run(t, in, grad, rule.Options{ChunkSize: chunk}), op, name, noise, gate, chunk))
					}
				}
				t.Log(op, "β", name, "noise", noise, worst)
			}
		}
	}
}
