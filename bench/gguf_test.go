package bench

import (
	"flag"
	"os"
	"testing"

	"github.com/linattn/linattn/nn"
)

var ggufFlag = flag.String("gguf", "", "a quantised GGUF file, for BenchmarkFile")

// BenchmarkFile times a prompt of 512 tokens, and 16 steps from position 100, as llama-bench does. Its ratio
// divides the time of a step by the time that all cores take to read as many bytes as the file has. The batches
// are 16 steps of eight sequences from position 16.
func BenchmarkFile(b *testing.B) {
	if *ggufFlag == "" {
		b.Skip("there is no -gguf")
	}
	file, err := os.Stat(*ggufFlag)
	must(b, err)
	l := loadLanguage(b, *ggufFlag, nn.Int8, 9)

	const steps = 16
	b.Run("prompt", func(b *testing.B) { measure(b, l.prompting()) })
	b.Run("steps", func(b *testing.B) {
		step := l.stepping(100, 0)
		reading := step.beside(reader(int(file.Size()), step.workers))
		compare(b, step.repeated(steps), reading.repeated(steps))
	})
	b.Run("batches", func(b *testing.B) { measure(b, l.stepping(16, 1, 2, 3, 4, 5, 6, 7, 8).repeated(steps)) })
}
