package bench

import (
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"testing"
	"time"

	"github.com/linattn/linattn/model"
	"github.com/linattn/linattn/nn"
	"github.com/linattn/linattn/train"
)

const busyVariable = "LINATTN_KEEP_BUSY"

// TestKeepACoreBusy is the other program of BenchmarkModelWorkers. It spins until its input is closed.
func TestKeepACoreBusy(t *testing.T) {
	if os.Getenv(busyVariable) == "" {
		t.Skip("a benchmark starts this")
	}
	go func() {
		for start := time.Now(); time.Since(start) < time.Hour; {
		}
	}()
	io.Copy(io.Discard, os.Stdin)
}

// keepCoresBusy starts a program for each core, which runs until the benchmark ends.
func keepCoresBusy(b *testing.B) {
	for range runtime.NumCPU() {
		program := exec.Command(os.Args[0], "-test.run=^TestKeepACoreBusy$")
		program.Env = append(os.Environ(), busyVariable+"=1")
		input, err := program.StdinPipe()
		must(b, err)
		must(b, program.Start())
		b.Cleanup(func() {
			input.Close()
			must(b, program.Wait())
		})
	}
}

// smallFolder returns the folder of a model with 100M parameters. Its products are short, so it shows the
// cost of sharing them out.
func smallFolder(b *testing.B) string {
	const config = `{
		"model_type": "qwen3_5_text", "num_hidden_layers": 24, "hidden_size": 512, "intermediate_size": 1792,
		"vocab_size": 8192, "tie_word_embeddings": true,
		"num_attention_heads": 4, "num_key_value_heads": 2, "head_dim": 128,
		"linear_num_key_heads": 4, "linear_num_value_heads": 4
	}`
	dir := b.TempDir()
	must(b, os.WriteFile(filepath.Join(dir, "config.json"), []byte(config), 0o666))
	m, err := train.New(dir, 1, train.Options{})
	must(b, err)
	must(b, m.Save(dir))
	return dir
}

// BenchmarkModelWorkers divides the time of a step on more workers by that on one, with Int8. It does so on
// an idle machine, and while other programs use every core. The times are means, since the waits that a
// busy machine causes are what it measures.
func BenchmarkModelWorkers(b *testing.B) {
	dir := smallFolder(b)
	stepOn := func(workers int) func() {
		m, err := model.Load(dir, model.Options{Precision: nn.Int8, Workers: workers})
		must(b, err)
		return language{b: b, Model: m, states: m.NewStates(1)}.stepping(1, 0).run
	}
	byDefault, asking64 := stepOn(0), stepOn(64)
	cores := runtime.GOMAXPROCS(0)
	cases := []struct {
		unit  string
		procs int
		step  func()
	}{
		{unit: "one", procs: 1, step: byDefault},
		{unit: "default/one", procs: cores, step: byDefault},
		{unit: "Workers=64/one", procs: cores, step: asking64},
		{unit: "GOMAXPROCS=64/one", procs: 64, step: asking64},
	}
	measure := func(b *testing.B) {
		defer runtime.GOMAXPROCS(cores)
		const stepsInARow = 4
		debug.FreeOSMemory() // Otherwise the runtime does that during the steps.
		totals := make([]time.Duration, len(cases))
		for b.Loop() {
			for i, c := range cases {
				runtime.GOMAXPROCS(c.procs)
				c.step() // Each core has its own pool of scratch, which this fills.
				for range stepsInARow {
					totals[i] += new(stopwatch).time(c.step)
				}
			}
		}
		b.ReportMetric(totals[0].Seconds()*1e3/float64(stepsInARow*b.N), "one-ms")
		for i, c := range cases[1:] {
			b.ReportMetric(totals[i+1].Seconds()/totals[0].Seconds(), c.unit)
		}
	}
	b.Run("idle", measure)
	b.Run("busy", func(b *testing.B) {
		keepCoresBusy(b)
		measure(b)
	})
}
