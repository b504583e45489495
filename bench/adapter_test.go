package bench

import (
	"math/rand/v2"
	"os"
	"regexp"
	"runtime"
	"runtime/debug"
	"strconv"
	"testing"

	"github.com/linattn/linattn/nn"
	"github.com/linattn/linattn/train"
)

// BenchmarkAdapterBackward is BenchmarkTrainBackward for an adapter of rank 16 on the same model, saved in bfloat16.
// It gets credit for 4 FLOPs for each weight and token, since the base has no gradient of its own. It keeps its
// activations, as PEFT does beside it.
func BenchmarkAdapterBackward(b *testing.B) {
	l, dir := newLesson(b, train.Options{}), b.TempDir()
	must(b, l.SaveRounded(dir))
	var err error
	l.Model, err = train.NewAdapter(dir, train.AdapterOptions{}, train.Options{KeepActivations: true})
	must(b, err)
	w := l.backward(b)
	w.flops *= 4.0 / 6
	measure(b, w)
}

// BenchmarkAdapterUpdate times an update from 512 tokens at Qwen3.5-0.8B's sizes. On Linux it also
// reports the peak of the process's memory, from the start of loading on.
func BenchmarkAdapterUpdate(b *testing.B) {
	const tokens = 512
	dir := qwenFolder(b)
	eachPrecision(b, func(b *testing.B, p nn.Precision) {
		debug.FreeOSMemory()
		os.WriteFile("/proc/self/clear_refs", []byte("5"), 0) // This forgets the last peak, where there is one.
		m, err := train.NewAdapter(dir, train.AdapterOptions{}, train.Options{Precision: p})
		must(b, err)
		optimiser, err := train.NewAdamW(m, train.AdamWOptions{MaxNorm: 1})
		must(b, err)
		batch := []train.Example{{Tokens: rand.New(rand.NewPCG(1, 1)).Perm(m.Vocabulary())[:tokens+1]}}

		update := func() {
			_, err := m.Backward(b.Context(), batch)
			must(b, err)
			_, err = optimiser.Step(1e-4)
			must(b, err)
		}
		const flops = 2 * (qwenFlops + 2*qwenVocabulary*qwenHidden) // of both passes, with the head's
		measure(b, workload{run: update, tokens: tokens, flops: flops * tokens, workers: runtime.GOMAXPROCS(0)})
		reportPeakMemory(b)
	})
}

func reportPeakMemory(b *testing.B) {
	status, _ := os.ReadFile("/proc/self/status") // Only Linux has it.
	if peak := regexp.MustCompile(`VmHWM:\s*(\d+) kB`).FindSubmatch(status); peak != nil {
		kilobytes, err := strconv.ParseFloat(string(peak[1]), 64)
		must(b, err)
		b.ReportMetric(kilobytes*1024/1e9, "peak-GB")
	}
}
