package bench

import (
	"flag"
	"os"
	"testing"

	"github.com/linattn/linattn/nn"
)

var ggufFlag = flag.String("gguf", "", "a quantised GGUF file, for BenchmarkFile")

// BenchmarkFile times a prompt of 512 tokens, and 16 steps from position 100, as llama-bench does. Its ratio
// divides the time of a step by the time that all cores take to read as many bytes as the file has.
func BenchmarkFile(b *testing.B) {
	if *ggufFlag == "" {
		b.Skip("there is no -gguf")
	}
	file, err := os.Stat(*ggufFlag)
	must(b, err)
	l := loadLanguage(b, *ggufFlag, nn.Int8, 1)

	b.Run("prompt", func(b *testing.B) { measure(b, l.prompting()) })
	b.Run("steps", func(b *testing.B) {
		const steps = 16
		step := l.stepping(100, 0)
		reading := step.beside(reader(int(file.Size()), step.workers))
		compare(b, step.repeated(steps), reading.repeated(steps))
	})
}
