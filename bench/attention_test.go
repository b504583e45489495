package bench

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"testing"

	"github.com/linattn/linattn/internal/attention"
	"github.com/linattn/linattn/internal/check/random"
	"github.com/linattn/linattn/internal/check/rules"
	"github.com/linattn/linattn/internal/check/synth"
	"github.com/linattn/linattn/internal/rule"
	"github.com/linattn/linattn/internal/simd"
	"github.com/linattn/linattn/internal/work"
)

// eachPass runs a benchmark forward and with backward.
func eachPass(b *testing.B, prefix string, run func(*testing.B, pass)) {
	for _, p := range passes {
		b.Run(fmt.Sprintf("%spass=%s", prefix, p), func(b *testing.B) { run(b, p) })
	}
}

// BenchmarkAttention is the standard shape on all cores, which bench/peers holds PyTorch against.
// Its credit is for the products over the pairs of a query and a key that it sees. The forward pass has two,
// and both passes together have seven. In deltaformer they have nine, since the backward pass finds u again.
func BenchmarkAttention(b *testing.B) {
	allCores := rule.Options{Workers: runtime.GOMAXPROCS(0)}
	for _, op := range []*rule.Rule{rules.Softmax, rules.DeltaFormer} {
		eachPass(b, fmt.Sprintf("rule=%v/", op), func(b *testing.B, p pass) {
			measure(b, prepare[float32](b, synth.Standard(op, synth.None), p, allCores))
		})
	}
}

// BenchmarkDeltaFormer is deltaformer's time over softmax's, on one worker.
func BenchmarkDeltaFormer(b *testing.B) {
	eachPass(b, "", func(b *testing.B, p pass) {
		deltaFormer := prepare[float32](b, synth.Standard(rules.DeltaFormer, synth.None), p, oneWorker)
		softmax := prepare[float32](b, synth.Standard(rules.Softmax, synth.None), p, oneWorker)
		softmax.flops = deltaFormer.flops // so that the ratio is that of the times
		compare(b, deltaFormer, softmax)
	})
}

// BenchmarkLargeScores is softmax's forward time over that with the usual scores, whose standard
// deviation is 1. Large scores are computed again in float64.
func BenchmarkLargeScores(b *testing.B) {
	for _, deviation := range []float64{4, 10, 100} {
		b.Run(fmt.Sprint("deviation=", deviation), func(b *testing.B) {
			s := synth.Standard(rules.Softmax, synth.None)
			s.H = 2
			in, grad := s.Make()
			in.Q = random.Fill(rand.New(rand.NewPCG(1, 1)), func(r *rand.Rand) float64 {
				return deviation * r.NormFloat64()
			}, in.Q.Shape()...)
			large := credit(s, forward, 1, func() { must(b, rule.ForwardInto(grad, in, oneWorker)) })
			compare(b, large, prepare[float32](b, s, forward, oneWorker))
		})
	}
}

// BenchmarkCachedStep is one step on 256 MiB of pages with two key heads, on all cores, over the
// time that the same cores take only to read those pages.
func BenchmarkCachedStep(b *testing.B) {
	for _, isFloat16 := range []bool{false, true} {
		for _, c := range []struct{ width, readers int }{{64, 4}, {128, 1}, {128, 8}, {256, 4}, {256, 8}} {
			b.Run(fmt.Sprintf("float16=%t/width=%d/readers=%d", isFloat16, c.width, c.readers), func(b *testing.B) {
				layout := attention.Layout{Heads: 2, KeyWidth: c.width, ValueWidth: c.width, IsFloat16: isFloat16}
				compareCachedStepWithReading(b, layout, c.readers)
			})
		}
	}
}

func compareCachedStepWithReading(b *testing.B, layout attention.Layout, readers int) {
	const cacheFloats = 64 << 20
	workers := runtime.GOMAXPROCS(0)
	r := rand.New(rand.NewPCG(1, 1))
	page := make([]float32, layout.Floats())
	drawn := random.Fill(r, random.Normal, attention.PageTokens*layout.Heads*layout.KeyWidth).Data()
	rows := simd.RowOf(drawn).Split(0, layout.Heads*layout.KeyWidth)
	layout.Write(simd.Fastest(), [][]float32{page}, 0, rows, rows)
	pages := make([][]float32, cacheFloats/layout.Floats())
	for i := range pages {
		pages[i] = append(pages[i], page...)
	}
	tokens, row := len(pages)*attention.PageTokens, layout.Heads*readers*layout.KeyWidth
	batch := attention.Batch{
		Layout:   layout,
		Requests: []attention.Request{{Pages: pages, Length: tokens, Tokens: 1}},
		Q:        simd.RowOf(random.Fill(r, random.Normal, row).Data()),
		O:        simd.RowOf(make([]float32, row)),
		Scale:    0.1,
	}
	var pager attention.Pager
	step := workload{tokens: 1, flops: 4 * float64(tokens) * float64(row), workers: workers}
	read := step
	step.run = func() { pager.Attend(batch, simd.Fastest(), workers) }
	read.run = func() { readPages(pages, workers) }
	compare(b, step, read)
}

// readPages sums the squares in each page, which takes as long as reading it.
func readPages(pages [][]float32, workers int) {
	sums := make([]float32, len(pages))
	job := work.Func(func(_, i int) {
		page := simd.RowOf(pages[i])
		simd.Fastest().AddDots(simd.ColumnOf(sums[i:]), page, page)
	})
	new(work.Runner).Run(job, len(pages), workers)
}
