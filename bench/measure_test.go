package bench

import (
	"cmp"
	"math"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/linattn/linattn/gla"
	"github.com/linattn/linattn/internal/check/rules"
	"github.com/linattn/linattn/internal/check/synth"
	"github.com/linattn/linattn/internal/rule"
	"github.com/linattn/linattn/internal/simd"
)

// A pass is what a benchmark times.
type pass string

const (
	forward pass = "forward"
	both    pass = "forward+backward"
)

var passes = []pass{forward, both}

// A workload is a call that can be repeated, and the work that it gets credit for.
type workload struct {
	run           func()
	tokens, flops float64
	workers       int
	kernels       simd.Set // whose ceiling it is held against, or zero for the fastest
}

// credit counts the state's matrix products alone. Work within a chunk is overhead, and so is
// work on the keys that a softmax hides.
func credit(s synth.Spec, p pass, workers int, run func()) workload {
	tokens := float64(cmp.Or(s.B, 1) * s.T)
	entry := rules.Of(s.Rule)
	products := entry.Products.Forward
	if p == both {
		products = entry.Products.Both
	}
	multiplyAdds := float64(s.K * s.V) // in a product, for each token and head
	if !cmp.Or(s.Rule, rules.GLA).Has(rule.State) {
		// The average query sees half of the keys.
		multiplyAdds = float64(s.T+1) / 2 * float64(s.K+s.V) / 2
	}
	return workload{run: run, tokens: tokens, flops: 2 * tokens * float64(products*s.H) * multiplyAdds, workers: workers}
}

// prepare returns the Into calls for a spec, with Q, K and V stored as E.
func prepare[E gla.Element](b *testing.B, s synth.Spec, p pass, opt rule.Options) workload {
	in, grad := synth.As[E](s.Make())
	out, err := rule.Forward(in, opt)
	require.NoError(b, err)
	var d rule.Args[E, float32]
	if p == both {
		d, err = rule.Backward(in, grad, opt)
		require.NoError(b, err)
	}
	w := credit(s, p, opt.Workers, func() {
		must(b, rule.ForwardInto(out, in, opt))
		if p == both {
			must(b, rule.BackwardInto(d, in, grad, opt))
		}
	})
	w.kernels = opt.Kernels
	return w
}

// must is cheap enough to be timed.
func must(b *testing.B, err error) {
	if err != nil {
		b.Fatal(err)
	}
}

// A stopwatch keeps the best time of a function. Neighbours on a shared machine
// only ever add time.
type stopwatch struct{ best time.Duration }

func (s *stopwatch) time(f func()) time.Duration {
	start := time.Now()
	f()
	elapsed := time.Since(start)
	s.best = min(elapsed, cmp.Or(s.best, math.MaxInt64))
	return elapsed
}

// measure times a workload, and between its runs one core's FMA rate.
func measure(b *testing.B, w workload) { measureAnd(b, w, w.workers, func(time.Duration) {}) }

// compare also reports the time per FLOP of w over that of base. It runs them in
// turn and takes the median pair, since a neighbour that slows one slows the other too.
func compare(b *testing.B, w, base workload) {
	var ratios []float64
	measureAnd(b, w, max(w.workers, base.workers), func(elapsed time.Duration) {
		ratios = append(ratios, elapsed.Seconds()/w.flops/(new(stopwatch).time(base.run).Seconds()/base.flops))
	})
	slices.Sort(ratios)
	b.ReportMetric(ratios[len(ratios)/2], "ratio")
}

// measureAnd calls after with the time of each run. It allows only so many cores,
// because gonum would use them all.
func measureAnd(b *testing.B, w workload, cores int, after func(time.Duration)) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(cores))
	var timed, probe stopwatch
	var probeFlops float64
	w.run() // scratch is pooled by core
	b.ReportAllocs()
	for b.Loop() {
		elapsed := timed.time(w.run)
		b.StopTimer()
		after(elapsed)
		probe.time(func() { probeFlops = cmp.Or(w.kernels, simd.Fastest()).Spin(1 << 18) })
		b.StartTimer()
	}
	rate, peak := w.flops/timed.best.Seconds(), probeFlops/probe.best.Seconds()
	b.ReportMetric(timed.best.Seconds()*1e3, "best-ms")
	if w.tokens > 0 {
		b.ReportMetric(w.tokens/timed.best.Seconds(), "tokens/s")
	}
	b.ReportMetric(rate/1e9, "GFLOP/s")
	b.ReportMetric(peak/1e9, "peak-GFLOP/s")
	b.ReportMetric(100*rate/peak/float64(w.workers), "%ceiling")
}
