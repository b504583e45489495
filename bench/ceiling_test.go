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

// timedGates returns the kinds of gate that a rule is timed with.
func timedGates(op *rule.Rule) []synth.Gate {
	if !op.Has(rule.G) {
		return []synth.Gate{synth.None}
	}
	return tokenAndKey
}

// BenchmarkChunk times gla at the standard shape on one worker, for every gate and chunk size.
func BenchmarkChunk(b *testing.B) {
	for _, chunk := range []int{16, 32, 64, 128, 256} {
		opt := rule.Options{ChunkSize: chunk, Workers: 1}
		prefix := fmt.Sprintf("chunk=%d/", chunk)
		eachCase(b, synth.Gates(rules.GLA), prefix, func(b *testing.B, gate synth.Gate, p pass) {
			measure(b, prepare[float32](b, synth.Standard(rules.GLA, gate), p, opt))
		})
	}
}

// BenchmarkSet holds each instruction set against its own ceiling.
func BenchmarkSet(b *testing.B) {
	gates := []synth.Gate{synth.Gamma, synth.Token, synth.Key}
	for _, set := range simd.Available() {
		opt := rule.Options{Workers: 1, Kernels: set}
		eachCase(b, gates, fmt.Sprintf("set=%s/", set), func(b *testing.B, gate synth.Gate, p pass) {
			measure(b, prepare[float32](b, synth.Standard(rules.GLA, gate), p, opt))
		})
	}
}

// BenchmarkShape times each rule on one worker, at the standard shape and at those of well-known models.
func BenchmarkShape(b *testing.B) {
	for _, shape := range synth.Shapes {
		eachCase(b, timedGates(shape.Rule), "shape="+shape.Name+"/", func(b *testing.B, gate synth.Gate, p pass) {
			shape.Gate = gate
			measure(b, prepare[float32](b, shape.Spec, p, oneWorker))
		})
	}
}

// BenchmarkAllCores times the call that bench/peers holds the frameworks against.
func BenchmarkAllCores(b *testing.B) {
	allCores := rule.Options{Workers: runtime.GOMAXPROCS(0)}
	for _, op := range []*rule.Rule{rules.GLA, rules.Delta, rules.DPLR} {
		eachCase(b, timedGates(op), fmt.Sprintf("rule=%v/", op), func(b *testing.B, gate synth.Gate, p pass) {
			measure(b, prepare[float32](b, synth.Standard(op, gate), p, allCores))
		})
	}
}
