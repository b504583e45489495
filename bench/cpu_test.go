//go:build unix

package bench

import (
	"fmt"
	"runtime"
	"syscall"
	"testing"

	"github.com/linattn/linattn/internal/check/rules"
	"github.com/linattn/linattn/internal/check/synth"
	"github.com/linattn/linattn/internal/rule"
)

// BenchmarkOversubscribed divides the CPU time of a training step on 32 workers by that on two.
// All its heads share Q and K, so the workers wait for each other, and must not spin while they do.
func BenchmarkOversubscribed(b *testing.B) {
	for _, gate := range tokenAndKey {
		b.Run(fmt.Sprint("gate=", gate), func(b *testing.B) {
			spec := synth.Spec{Rule: rules.GLA, T: 2048, Hq: 1, Hk: 1, H: 32, K: 128, V: 128, Gate: gate}
			w := prepare[float32](b, spec, both, rule.Options{})
			cpuTime := func(procs int) float64 {
				defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(procs))
				w.run() // each core has its own pool of scratch, which this fills
				before := cpuNanoseconds(b)
				w.run()
				return float64(cpuNanoseconds(b) - before)
			}
			var ratios []float64
			for b.Loop() {
				ratios = append(ratios, cpuTime(32)/cpuTime(2))
			}
			reportMedianRatio(b, ratios)
		})
	}
}

// cpuNanoseconds returns the CPU time that the process has used.
func cpuNanoseconds(b *testing.B) int64 {
	var usage syscall.Rusage
	must(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return usage.Utime.Nano() + usage.Stime.Nano()
}
