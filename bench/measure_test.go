package bench

import (
	"cmp"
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

// repeated returns a workload that runs w so many times.
func (w workload) repeated(times int) workload {
	once := w.run
	w.run = func() {
		for range times {
			once()
		}
	}
	w.tokens *= float64(times)
	w.flops *= float64(times)
	return w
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
	if !s.Rule.Has(rule.State) {
		// The average query sees half of the keys.
		multiplyAdds = float64(s.T+1) / 2 * float64(s.K+s.V) / 2
	}
	flops := 2 * tokens * float64(products*s.H) * multiplyAdds
	return workload{run: run, tokens: tokens, flops: flops, workers: workers}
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

// must fails on an error. Unlike require.NoError, it is cheap enough to be timed.
func must(b *testing.B, err error) {
	if err != nil {
		b.Fatal(err)
	}
}

// A stopwatch keeps the best time of a function. Neighbours on a shared machine
// only ever add time.
type stopwatch struct{ best time.Duration }

// time runs a function, and returns how long it took.
func (s *stopwatch) time(f func()) time.Duration {
	start := time.Now()
	f()
	elapsed := time.Since(start)
	s.note(elapsed)
	return elapsed
}

func (s *stopwatch) note(elapsed time.Duration) {
	if s.best == 0 || elapsed < s.best {
		s.best = elapsed
	}
}

// measure times a workload, and between its runs one core's FMA rate.
func measure(b *testing.B, w workload) { measureAnd(b, w, w.workers, func(time.Duration) {}) }

// compare also reports w's time for each FLOP, divided by that of base. It runs them in
// turn and takes the median pair, since a neighbour that slows one slows the other too.
func compare(b *testing.B, w, base workload) {
	var ratios []float64
	measureAnd(b, w, max(w.workers, base.workers), func(elapsed time.Duration) {
		baseElapsed := new(stopwatch).time(base.run)
		ratios = append(ratios, (elapsed.Seconds()/w.flops)/(baseElapsed.Seconds()/base.flops))
	})
	reportMedianRatio(b, ratios)
}

func reportMedianRatio(b *testing.B, ratios []float64) {
	slices.Sort(ratios)
	b.ReportMetric(ratios[len(ratios)/2], "ratio")
}

// measureAnd calls after with the time that each run took. It allows only so many cores,
// because gonum would use them all.
func measureAnd(b *testing.B, w workload, cores int, after func(time.Duration)) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(cores))
	kernels := cmp.Or(w.kernels, simd.Fastest())
	var timed, probe stopwatch
	var probeFlops float64
	w.run() // each core has its own pool of scratch, which this fills
	b.ReportAllocs()
	for b.Loop() {
		elapsed := timed.time(w.run)
		b.StopTimer()
		after(elapsed)
		probe.time(func() { probeFlops = kernels.Spin(1 << 18) })
		b.StartTimer()
	}

	rate := w.flops / timed.best.Seconds()
	peak := probeFlops / probe.best.Seconds()
	b.ReportMetric(timed.best.Seconds()*1e3, "best-ms")
	if w.tokens > 0 {
		b.ReportMetric(w.tokens/timed.best.Seconds(), "tokens/s")
	}
	b.ReportMetric(rate/1e9, "GFLOP/s")
	b.ReportMetric(peak/1e9, "peak-GFLOP/s")
	b.ReportMetric(100*rate/peak/float64(w.workers), "%ceiling")
}
