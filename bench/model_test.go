package bench

import (
	"io"
	"math/rand/v2"
	"os"
	"runtime"
	"runtime/debug"
	"testing"

	"github.com/linattn/linattn/model"
	"github.com/linattn/linattn/nn"
	"github.com/linattn/linattn/pool"
	"github.com/linattn/linattn/tensor"
)

// qwenFlops is the credit for a token: two for each weight outside the embedding, and the operators' products.
const qwenFlops = 1.037e9

// A language is a loaded model, and a pool for it.
type language struct {
	b *testing.B
	*model.Model
	states *model.States
	flops  float64 // the credit for a token
}

func loadLanguage(b *testing.B, dir string, p nn.Precision, slots int) language {
	debug.FreeOSMemory() // of the last benchmark's model
	m, err := model.Load(dir, model.Options{Precision: p})
	must(b, err)
	return language{b: b, Model: m, states: m.NewStates(slots), flops: qwenFlops}
}

// serving returns calls on all cores, with so many tokens and one row of logits for each sequence.
func (l language) serving(length int, route pool.Route) workload {
	random := rand.New(rand.NewPCG(1, 1))
	sequences := make([][]int, len(route.From))
	for n := range sequences {
		sequences[n] = make([]int, length)
	}
	logits := tensor.New[float32](len(sequences), l.Vocabulary())
	serve := func() {
		// With the same tokens each time, the same experts would stay in the cache.
		for _, sequence := range sequences {
			for i := range sequence {
				sequence[i] = random.IntN(l.Vocabulary())
			}
		}
		must(l.b, l.Serve(l.b.Context(), logits, sequences, l.states, route))
	}
	tokens := float64(len(sequences) * length)
	return workload{
		run:     serve,
		tokens:  tokens,
		flops:   l.flops * tokens,
		workers: runtime.GOMAXPROCS(0),
	}
}

// prompting returns calls that each start a sequence with 512 tokens.
func (l language) prompting() workload {
	return l.serving(512, pool.Route{From: []int{pool.None}, To: []int{0}})
}

// stepping runs a prompt of some length in each of some slots, and returns their steps.
func (l language) stepping(prompt int, slots ...int) workload {
	l.serving(prompt, inPlace(slots)).run()
	return l.serving(1, inPlace(slots))
}

// BenchmarkModelPrompt times a prompt of 512 tokens.
func BenchmarkModelPrompt(b *testing.B) {
	dir := qwenFolder(b)
	eachPrecision(b, func(b *testing.B, p nn.Precision) { measure(b, loadLanguage(b, dir, p, 1).prompting()) })
}

// BenchmarkModelStep divides the time of a step by the time that all cores take to read as much memory
// as the packed weights have.
func BenchmarkModelStep(b *testing.B) {
	dir := qwenFolder(b)
	file, err := os.Stat(weightsFile(dir))
	must(b, err)
	eachPrecision(b, func(b *testing.B, p nn.Precision) {
		loadLanguage(b, dir, p, 1).compareStepWithReading(int(file.Size()), p)
	})
}

// compareStepWithReading is given the bytes that the weights which a step reads have in bfloat16.
func (l language) compareStepWithReading(stored int, p nn.Precision) {
	packed := int(float64(stored) / 16 * bitsOf(p))
	step := l.stepping(100, 0)
	compare(l.b, step, step.beside(reader(packed, step.workers)))
}

// bitsOf returns the fewest bits that a weight takes at a precision, if it is stored in 16.
func bitsOf(p nn.Precision) float64 {
	return map[nn.Precision]float64{nn.Float32: 16, nn.BFloat16: 16, nn.Int8: 8.5, nn.Int4: 4.5}[p]
}

// BenchmarkModelInt4 divides the time of a step with Int8 by that of one with Int4.
func BenchmarkModelInt4(b *testing.B) {
	dir := qwenFolder(b)
	compare(b, loadLanguage(b, dir, nn.Int8, 1).stepping(100, 0), loadLanguage(b, dir, nn.Int4, 1).stepping(100, 0))
}

// BenchmarkModelBatch divides the time of a step of 16 requests by that of one, with Int8.
func BenchmarkModelBatch(b *testing.B) {
	l := loadLanguage(b, qwenFolder(b), nn.Int8, 17)
	one := l.stepping(100, 16)
	many := l.stepping(100, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15)
	compare(b, many, many.beside(one.run))
}

// BenchmarkModelPosition divides the time of a step at position 16,000 by that at position 100, with Int8.
func BenchmarkModelPosition(b *testing.B) {
	l := loadLanguage(b, qwenFolder(b), nn.Int8, 2)
	compare(b, l.stepping(16000, 0), l.stepping(100, 1))
}

var samplings = []struct {
	name     string
	sampling model.Sampling
}{
	{"greedy", model.Sampling{}},
	{"top-k", model.Sampling{Temperature: 0.7, TopK: 20, TopP: 0.8}},
	{"top-p", model.Sampling{Temperature: 0.7, TopP: 0.8}},
}

// BenchmarkModelSampling divides the time to generate 8 tokens by the time of as many steps, with Int8.
// Random weights make the logits flat, which is the hardest case for top-p.
func BenchmarkModelSampling(b *testing.B) {
	const tokens = 8
	l := loadLanguage(b, qwenFolder(b), nn.Int8, 2)
	steps := l.stepping(1, 1).repeated(tokens)
	generate := func(s model.Sampling) {
		var generated int
		for _, err := range l.Generate(b.Context(), []int{1}, l.states, 0, s) {
			must(b, err)
			generated++
			if generated == tokens {
				break
			}
		}
	}
	for _, c := range samplings {
		b.Run(c.name, func(b *testing.B) { compare(b, steps.beside(func() { generate(c.sampling) }), steps) })
	}
}

// BenchmarkModelLoad divides the time to load a model from the page cache by the time that one core
// takes to read its file through a buffer of 1 MB.
func BenchmarkModelLoad(b *testing.B) {
	dir := qwenFolder(b)
	read := func() {
		file, err := os.Open(weightsFile(dir))
		must(b, err)
		defer file.Close()
		for buffer := make([]byte, 1<<20); err == nil; {
			_, err = file.Read(buffer)
		}
		if err != io.EOF {
			b.Fatal(err)
		}
	}
	eachPrecision(b, func(b *testing.B, p nn.Precision) {
		var loading, reading stopwatch
		for b.Loop() {
			debug.FreeOSMemory() // so that the model gets new pages, as in a new process
			reading.time(read)
			loading.time(func() {
				_, err := model.Load(dir, model.Options{Precision: p})
				must(b, err)
			})
		}
		b.ReportMetric(loading.best.Seconds()*1e3, "best-ms")
		b.ReportMetric(loading.best.Seconds()/reading.best.Seconds(), "ratio")
	})
}
