package bench

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/linattn/linattn/train"
)

// A lesson is the model that training is timed on, a Qwen3.5 of 37M parameters, and 4 sequences of 512.
type lesson struct {
	*train.Model
	batch      []train.Example
	parameters float64
}

const lessonSequences, lessonLength = 4, 512

const lessonConfig = `{
	"model_type": "qwen3_5_text",
	"vocab_size": 8192,
	"dtype": "bfloat16",
	"tie_word_embeddings": true,
	"num_hidden_layers": 8,
	"hidden_size": 512,
	"intermediate_size": 1792,
	"num_attention_heads": 4,
	"num_key_value_heads": 4,
	"head_dim": 128,
	"linear_num_key_heads": 4,
	"linear_num_value_heads": 4,
	"linear_key_head_dim": 128,
	"linear_value_head_dim": 128
}`

func newLesson(b *testing.B, opt train.Options) lesson {
	dir := b.TempDir()
	must(b, os.WriteFile(filepath.Join(dir, "config.json"), []byte(lessonConfig), 0o666))
	m, err := train.New(dir, 1, opt)
	must(b, err)
	l := lesson{Model: m, batch: make([]train.Example, lessonSequences)}
	random := rand.New(rand.NewPCG(1, 1))
	for n := range l.batch {
		for range lessonLength {
			l.batch[n].Tokens = append(l.batch[n].Tokens, random.IntN(m.Vocabulary()))
		}
	}
	for _, p := range m.Parameters() {
		l.parameters += float64(len(p.Value.Data()))
	}
	return l
}

// backward gets credit for 6 FLOPs for each parameter and token, and none for the operators.
func (l lesson) backward(b *testing.B) workload {
	const tokens = lessonSequences * lessonLength
	run := func() {
		_, err := l.Backward(b.Context(), l.batch)
		must(b, err)
	}
	return workload{run: run, tokens: tokens, flops: 6 * l.parameters * tokens, workers: runtime.GOMAXPROCS(0)}
}

// BenchmarkTrainBackward times the forward and backward passes of a whole model, on all cores.
func BenchmarkTrainBackward(b *testing.B) { measure(b, newLesson(b, train.Options{}).backward(b)) }

// BenchmarkTrainRecomputed is the same with Recompute, whose second forward pass gets no credit.
func BenchmarkTrainRecomputed(b *testing.B) {
	measure(b, newLesson(b, train.Options{Recompute: true}).backward(b))
}

// BenchmarkTrainStep adds a step of AdamW to each backward pass.
func BenchmarkTrainStep(b *testing.B) {
	l := newLesson(b, train.Options{})
	optimiser, err := train.NewAdamW(l.Model, train.AdamWOptions{WeightDecay: 0.1, MaxNorm: 1})
	must(b, err)
	backward := l.backward(b)
	measure(b, backward.beside(func() {
		backward.run()
		_, err := optimiser.Step(1e-4)
		must(b, err)
	}))
}
