// Train trains a small language model to predict the next byte of a text, by default Go's own sources.
// It saves a folder that "linattn generate" runs, and needs nothing from the network.
package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"log"
	"math/rand/v2"
	"os"
	"path/filepath"
	"time"

	"github.com/linattn/linattn/train"
)

type settings struct {
	text, out string
	family    string
	heads     int
	updates   int
	limit     time.Duration
	compare   bool
}

func main() {
	var s settings
	out := filepath.Join(os.TempDir(), "linattn-trained")
	flag.StringVar(&s.text, "text", "", "the `file` to learn from (default Go's sources)")
	flag.StringVar(&s.out, "out", out, "the `folder` to save the model in")
	flag.StringVar(&s.family, "family", defaultFamily, "the model's `family`: "+familyNames())
	flag.IntVar(&s.heads, "heads", 2, "the model's width, in heads of 64 channels")
	flag.IntVar(&s.updates, "steps", 2000, "the most updates to make")
	flag.DurationVar(&s.limit, "time", 70*time.Second, "the most time to train for")
	flag.BoolVar(&s.compare, "compare", false, "score the saved model at each precision")
	flag.Parse()
	log.SetFlags(0)
	if flag.NArg() > 0 || s.heads < 1 || s.updates < 1 || s.limit <= 0 {
		log.Fatal("want only flags, and a positive -heads, -steps and -time; see -help")
	}
	if err := run(context.Background(), os.Stdout, s); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, w io.Writer, s settings) error {
	text, err := readText(s.text)
	if err != nil {
		return err
	}
	training, heldOut := divide(text)
	if len(training) == 0 {
		return fmt.Errorf("the text has %d bytes, want at least %d", len(text), 2*passageBytes)
	}
	m, err := newModel(s.family, s.heads)
	if err != nil {
		return err
	}
	// A folder that cannot be made should be found out now, and not after the training.
	if err := os.MkdirAll(s.out, 0o777); err != nil {
		return err
	}

	var size int
	for _, p := range m.Parameters() {
		size += len(p.Value.Data())
	}
	fmt.Fprintf(w, "Training %.2fM parameters of %s on %d kB of text. Losses are in nats a byte.\n",
		float64(size)/1e6, s.family, len(text)/1000)
	if err := learn(ctx, w, m, training, heldOut, s); err != nil {
		return err
	}
	if err := m.Save(s.out); err != nil {
		return err
	}
	const command = `go run ./cmd/linattn generate %q "// The" -tokens 300 -temperature 0.7`
	fmt.Fprintf(w, "Saved. Now try:\n\n\t"+command+"\n\n", s.out)
	if s.compare {
		return comparePrecisions(ctx, w, s.out, heldOut)
	}
	return nil
}

// batchSize is the number of passages in an update.
const batchSize = 8

// learn trains until the updates or the time run out, and reports at each tenth of the way.
func learn(ctx context.Context, w io.Writer, m *train.Model, training, heldOut []passage, s settings) error {
	const reports = 10
	optimiser, err := train.NewAdamW(m, train.AdamWOptions{Beta2: 0.95, WeightDecay: 0.1, MaxNorm: 1})
	if err != nil {
		return err
	}
	random := rand.New(rand.NewPCG(1, 2))
	check := examplesOf(spread(heldOut, 2*batchSize))
	start := time.Now()
	var progress float64

	for update := 1; progress < 1; update++ {
		batch := make([]passage, batchSize)
		for i := range batch {
			batch[i] = training[random.IntN(len(training))]
		}
		loss, err := m.Backward(ctx, examplesOf(batch))
		if err != nil {
			return err
		}
		if _, err := optimiser.Step(learningRate(update, progress)); err != nil {
			return err
		}

		elapsed, before := time.Since(start), progress
		progress = max(float64(update)/float64(s.updates), elapsed.Seconds()/s.limit.Seconds())
		if update == 1 || int(progress*reports) > int(before*reports) {
			heldOutLoss, err := m.Loss(ctx, check)
			if err != nil {
				return err
			}
			fmt.Fprintf(w, "update %5d  %5.1f s  loss %.3f  held out %.3f\n",
				update, elapsed.Seconds(), loss, heldOutLoss)
		}
	}
	return nil
}

// learningRate rises over the first updates, and falls to 0 as the progress reaches 1.
func learningRate(update int, progress float64) float64 {
	const peak, warmUpUpdates = 4e-3, 20
	return peak * min(float64(update)/warmUpUpdates, 1) * (1 - progress)
}
