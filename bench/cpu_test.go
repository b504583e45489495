//go:build unix

package bench

import (
	"fmt"
	"runtime"
	"slices"
	"syscall"
	"testing"

	"github.com/linattn/linattn/internal/check/rules"
	"github.com/linattn/linattn/internal/check/synth"
	"github.com/linattn/linattn/internal/rule"
)

// BenchmarkOversubscribed is the CPU time of a training step on 32 workers over that on
// two. All its heads share Q and K, so workers wait for each other, and must not spin.
func BenchmarkOversubscribed(b *testing.B) {
	for _, gate := range tokenAndKey {
		b.Run(fmt.Sprint("gate=", gate), func(b *testing.B) {
			w := prepare[float32](b, synth.Spec{Rule: rules.GLA, T: 2048, Hq: 1, Hk: 1, H: 32, K: 128, V: 128, Gate: gate}, both, rule.Options{})
			cpuTime := func(procs int) float64 {
				defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(procs))
				w.run() // scratch is pooled by core
				var before, after syscall.Rusage
				must(b, syscall.Getrusage(syscall.RUSAGE_SELF, &before))
				w.run()
				must(b, syscall.Getrusage(syscall.RUSAGE_SELF, &after))
				return float64(after.Utime.Nano() + after.Stime.Nano() - before.Utime.Nano() - before.Stime.Nano())
			}
			var ratios []float64
			for b.Loop() {
				ratios = append(ratios, cpuTime(32)/cpuTime(2))
			}
			slices.Sort(ratios)
			b.ReportMetric(ratios[len(ratios)/2], "ratio")
		})
	}
}
