package bench

import (
	"testing"

	"github.com/linattn/linattn/internal/check/rules"
	"github.com/linattn/linattn/internal/check/synth"
)

// BenchmarkRelative is the time of oja and of gsa, on one worker, over that of the rule which does
// the same arithmetic. Each pair is credited with the same work, so the ratio is one of times.
func BenchmarkRelative(b *testing.B) {
	gates := []synth.Gate{synth.Key}
	eachCase(b, gates, "rule=oja/over=delta/", func(b *testing.B, gate synth.Gate, p pass) {
		oja := prepare[float32](b, synth.Standard(rules.Oja, gate), p, oneWorker)
		delta := prepare[float32](b, synth.Standard(rules.Delta, gate), p, oneWorker)
		compare(b, oja, delta)
	})

	// GSA with 64 slots has the work of two calls of gla with keys of that width.
	eachCase(b, gates, "rule=gsa/over=two-gla/", func(b *testing.B, gate synth.Gate, p pass) {
		const slots = 64
		gsa, gla := synth.Standard(rules.GSA, gate), synth.Standard(rules.GLA, gate)
		gsa.M, gla.K = slots, slots
		compare(b, prepare[float32](b, gsa, p, oneWorker), prepare[float32](b, gla, p, oneWorker))
	})
}
