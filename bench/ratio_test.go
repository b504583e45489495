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

// Each benchmark here reports a ratio: its time for each FLOP, divided by that of another call.

// BenchmarkSpeedup divides the time on one worker by the time on two.
func BenchmarkSpeedup(b *testing.B) {
	packed := []int{0, 3, 40, 41, 300, 7300, 7800, 8192}
	for _, shape := range []synth.Shape{
		{Name: "standard", Spec: synth.Standard(rules.GLA, synth.None)},
		{Name: "delta", Spec: synth.Standard(rules.Delta, synth.None)},
		{Name: "one-head", Spec: synth.Spec{Rule: rules.GLA, T: 4096, H: 1, K: 256, V: 256}},
		{Name: "one-group", Spec: synth.Spec{Rule: rules.GLA, T: 4096, Hq: 1, Hk: 1, H: 16, K: 128, V: 64}},
		{Name: "packed", Spec: synth.Spec{Rule: rules.GLA, T: 8192, H: 2, K: 128, V: 128, Offsets: packed}},
	} {
		eachCase(b, tokenAndKey, "shape="+shape.Name+"/", func(b *testing.B, gate synth.Gate, p pass) {
			shape.Gate = gate
			one := prepare[float32](b, shape.Spec, p, oneWorker)
			two := prepare[float32](b, shape.Spec, p, rule.Options{Workers: 2})
			compare(b, one, two)
		})
	}
}

// A variant prepares a call that differs in one way from the one that it is given.
type variant func(*testing.B, synth.Spec, pass, rule.Options) workload

func withChunkSize(tokens int) variant {
	return func(b *testing.B, spec synth.Spec, p pass, opt rule.Options) workload {
		opt.ChunkSize = tokens
		return prepare[float32](b, spec, p, opt)
	}
}

func withRegime(regime random.Draw) variant {
	return func(b *testing.B, spec synth.Spec, p pass, opt rule.Options) workload {
		spec.Regime = regime
		return prepare[float32](b, spec, p, opt)
	}
}

// BenchmarkVariant changes one thing about the standard call, and divides by that call's time.
func BenchmarkVariant(b *testing.B) {
	for _, v := range []struct {
		name    string
		prepare variant
	}{
		{"chunk64", withChunkSize(64)},
		{"chunk128", withChunkSize(128)},
		{"chunk256", withChunkSize(256)},
		{"bfloat16", prepare[tensor.BFloat16]},
		{"float16", prepare[tensor.Float16]},
		{"strong", withRegime(random.Constant(-10))},
		{"subnormal", withRegime(random.Uniform(-7, -5))}, // a tile's products end just below 2⁻¹²⁶
	} {
		eachCase(b, tokenAndKey, "variant="+v.name+"/", func(b *testing.B, gate synth.Gate, p pass) {
			spec := synth.Standard(rules.GLA, gate)
			compare(b, v.prepare(b, spec, p, oneWorker), prepare[float32](b, spec, p, oneWorker))
		})
	}
}

// BenchmarkLength divides the time for a token at ten times the standard T by that at the standard T.
func BenchmarkLength(b *testing.B) {
	for _, op := range rules.WithState() {
		eachCase(b, timedGates(op), fmt.Sprintf("rule=%v/", op), func(b *testing.B, gate synth.Gate, p pass) {
			standard := synth.Standard(op, gate)
			long := standard
			long.T *= 10
			compare(b, prepare[float32](b, long, p, oneWorker), prepare[float32](b, standard, p, oneWorker))
		})
	}
}

// BenchmarkDecode divides the time of a step in place by the time to copy its state once.
func BenchmarkDecode(b *testing.B) {
	for _, op := range rules.WithState() {
		for _, gate := range timedGates(op) {
			for _, workers := range []int{1, 0} {
				b.Run(fmt.Sprintf("rule=%v/gate=%s/workers=%d", op, gate, workers), func(b *testing.B) {
					compareStepWithCopy(b, synth.Standard(op, gate), rule.Options{Workers: workers})
				})
			}
		}
	}
}

func compareStepWithCopy(b *testing.B, spec synth.Spec, opt rule.Options) {
	spec.T = 1
	spec.State = true
	in, spare := spec.Make()
	dst := rule.Results[float32, float32]{O: spare.O, State: in.State}

	const repeats = 100
	spec.T = repeats // for the credit
	stepping := credit(spec, forward, 1, func() {
		for range repeats {
			must(b, rule.ForwardInto(dst, in, opt))
		}
	})
	// This workload keeps every core on offer, so that the default number of workers has to choose.
	copying := credit(spec, forward, runtime.GOMAXPROCS(0), func() {
		for range repeats {
			copy(spare.State.Data(), in.State.Data())
		}
	})
	compare(b, stepping, copying)
}
