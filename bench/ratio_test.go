package bench

import (
	"fmt"
	"runtime"
	"testing"

	"github.com/linattn/linattn/internal/check/random"
	"github.com/linattn/linattn/internal/check/rules"
	"github.com/linattn/linattn/internal/check/synth"
	"github.com/linattn/linattn/internal/rule"
	"github.com/linattn/linattn/tensor"
)

// Each benchmark here reports a ratio: its time per FLOP over a baseline's.

// BenchmarkSpeedup is one worker over two.
func BenchmarkSpeedup(b *testing.B) {
	for _, c := range []struct {
		name string
		spec synth.Spec
	}{
		{"standard", synth.Standard(rules.GLA, "")},
		{"delta", synth.Standard(rules.Delta, "")},
		{"one-head", synth.Spec{Rule: rules.GLA, T: 4096, H: 1, K: 256, V: 256}},
		{"one-group", synth.Spec{Rule: rules.GLA, T: 4096, Hq: 1, Hk: 1, H: 16, K: 128, V: 64}},
		{"packed", synth.Spec{Rule: rules.GLA, T: 8192, H: 2, K: 128, V: 128, Offsets: []int{0, 3, 40, 41, 300, 7300, 7800, 8192}}},
	} {
		eachCase(b, tokenAndKey, "shape="+c.name+"/", func(b *testing.B, gate synth.Gate, p pass) {
			c.spec.Gate = gate
			compare(b, prepare[float32](b, c.spec, p, oneWorker), prepare[float32](b, c.spec, p, rule.Options{Workers: 2}))
		})
	}
}

// BenchmarkVariant changes one thing about the standard call.
func BenchmarkVariant(b *testing.B) {
	type variant func(*testing.B, synth.Spec, pass, rule.Options) workload
	edit := func(change func(*synth.Spec, *rule.Options)) variant {
		return func(b *testing.B, s synth.Spec, p pass, opt rule.Options) workload {
			change(&s, &opt)
			return prepare[float32](b, s, p, opt)
		}
	}
	chunk := func(n int) variant { return edit(func(_ *synth.Spec, opt *rule.Options) { opt.ChunkSize = n }) }
	gates := func(r random.Draw) variant { return edit(func(s *synth.Spec, _ *rule.Options) { s.Regime = r }) }
	for _, c := range []struct {
		name string
		variant
	}{
		{"chunk64", chunk(64)},
		{"chunk128", chunk(128)},
		{"chunk256", chunk(256)},
		{"bfloat16", prepare[tensor.BFloat16]},
		{"float16", prepare[tensor.Float16]},
		{"strong", gates(random.Constant(-10))},
		{"subnormal", gates(random.Uniform(-7, -5))}, // a tile's products end just below 2⁻¹²⁶
	} {
		eachCase(b, tokenAndKey, "variant="+c.name+"/", func(b *testing.B, gate synth.Gate, p pass) {
			s := synth.Standard(rules.GLA, gate)
			compare(b, c.variant(b, s, p, oneWorker), prepare[float32](b, s, p, oneWorker))
		})
	}
}

// BenchmarkLength is ten times the standard T over the standard call.
func BenchmarkLength(b *testing.B) {
	for _, op := range rules.WithState() {
		eachCase(b, tokenAndKey, fmt.Sprintf("rule=%v/", op), func(b *testing.B, gate synth.Gate, p pass) {
			s := synth.Standard(op, gate)
			long := s
			long.T *= 10
			compare(b, prepare[float32](b, long, p, oneWorker), prepare[float32](b, s, p, oneWorker))
		})
	}
}

// BenchmarkDecode is a step in place over one copy of its state.
func BenchmarkDecode(b *testing.B) {
	const steps = 100
	for _, op := range rules.WithState() {
		for _, gate := range tokenAndKey {
			for _, workers := range []int{1, 0} {
				b.Run(fmt.Sprintf("rule=%v/gate=%s/workers=%d", op, gate, workers), func(b *testing.B) {
					s := synth.Standard(op, gate)
					s.T, s.State = 1, true
					in, grad := s.Make()
					s.T = steps
					decode := credit(s, forward, 1, func() {
						for range steps {
							must(b, rule.ForwardInto(rule.Results[float32, float32]{O: grad.O, State: in.State}, in, rule.Options{Workers: workers}))
						}
					})
					// Every core stays on offer, so that the default has to choose.
					compare(b, decode, credit(s, forward, runtime.GOMAXPROCS(0), func() {
						for range steps {
							copy(grad.State.Data(), in.State.Data())
						}
					}))
				})
			}
		}
	}
}
