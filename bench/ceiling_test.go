package bench

import (
	"fmt"
	"runtime"
	"testing"

	"github.com/linattn/linattn/internal/check/rules"
	"github.com/linattn/linattn/internal/check/synth"
	"github.com/linattn/linattn/internal/rule"
	"github.com/linattn/linattn/internal/simd"
)

var oneWorker = rule.Options{Workers: 1}

// eachCase runs a benchmark for some kinds of gate, forward and with backward.
func eachCase(b *testing.B, gates []synth.Gate, prefix string, run func(*testing.B, synth.Gate, pass)) {
	for _, gate := range gates {
		for _, p := range passes {
			b.Run(fmt.Sprintf("%sgate=%s/pass=%s", prefix, gate, p), func(b *testing.B) { run(b, gate, p) })
		}
	}
}

var tokenAndKey = []synth.Gate{synth.Token, synth.Key}

// BenchmarkChunk is the standard shape on one worker, for every gate and chunk size.
func BenchmarkChunk(b *testing.B) {
	for _, chunk := range []int{16, 32, 64, 128, 256} {
		eachCase(b, synth.Gates(rules.GLA), fmt.Sprintf("chunk=%d/", chunk), func(b *testing.B, gate synth.Gate, p pass) {
			measure(b, prepare[float32](b, synth.Standard(rules.GLA, gate), p, rule.Options{ChunkSize: chunk, Workers: 1}))
		})
	}
}

// BenchmarkSet holds each instruction set against its own ceiling.
func BenchmarkSet(b *testing.B) {
	for _, set := range simd.Available() {
		gates := []synth.Gate{synth.Gamma, synth.Token, synth.Key}
		eachCase(b, gates, fmt.Sprintf("set=%s/", set), func(b *testing.B, gate synth.Gate, p pass) {
			measure(b, prepare[float32](b, synth.Standard(rules.GLA, gate), p, rule.Options{Workers: 1, Kernels: set}))
		})
	}
}

// BenchmarkShape is each rule at the standard shape, and at those of well-known models, on one worker.
func BenchmarkShape(b *testing.B) {
	for _, s := range synth.Shapes {
		eachCase(b, tokenAndKey, "shape="+s.Name+"/", func(b *testing.B, gate synth.Gate, p pass) {
			s.Gate = gate
			measure(b, prepare[float32](b, s.Spec, p, oneWorker))
		})
	}
}

// BenchmarkAllCores is the call that bench/peers holds the frameworks against.
func BenchmarkAllCores(b *testing.B) {
	for _, op := range []*rule.Rule{rules.GLA, rules.Delta} {
		eachCase(b, tokenAndKey, fmt.Sprintf("rule=%v/", op), func(b *testing.B, gate synth.Gate, p pass) {
			measure(b, prepare[float32](b, synth.Standard(op, gate), p, rule.Options{Workers: runtime.GOMAXPROCS(0)}))
		})
	}
}
