package model

import (
	"context"
	"slices"

	"github.com/linattn/linattn/internal/neural"
	"github.com/linattn/linattn/internal/simd"
)

// An output is what a call makes of the last hidden states. The zero value makes nothing.
type output struct {
	wants selection

	// isHidden says that write takes the hidden states themselves, and not what the head takes.
	isHidden bool

	write  writer
	finish func(c *call) // It runs after the last batch, unless it is nil.

	dst simd.View // the caller's tensor

	// For tails, each sequence has the number of its last tokens that are wanted, and the row after theirs.
	tails, tailEnds []int

	// For scores, each token has the one that follows it, and gets the loss of predicting that.
	targets []int
	losses  []float64
}

// A selection says which tokens an output has a row for.
type selection int

const (
	noTokens selection = iota
	lastTokens
	tailTokens
	everyToken
)

// A writer makes some neighbouring rows of an output, from row first on.
type writer func(c *call, first int, x simd.Mat)

// fewRows is so many rows that a large head costs as much on them as a layer does on a batch.
const fewRows = 32

// writeRuns makes the rows of the output that are listed in places, from the rows of x.
func (c *call) writeRuns(ctx context.Context, write writer, x simd.Mat) error {
	longestRun := len(c.places)
	if ctx.Done() != nil {
		longestRun = fewRows
	}
	for first := 0; first < len(c.places); {
		if err := ctx.Err(); err != nil {
			return err
		}
		rows := 1
		for rows < min(longestRun, len(c.places)-first) && c.places[first+rows] == c.places[first]+rows {
			rows++
		}
		write(c, c.places[first], x.RowRange(first, rows))
		first += rows
	}
	return nil
}

func (c *call) writeLogits(first int, x simd.Mat) {
	c.model.loaded.Head.Multiply(c.dst.RowRange(first, x.Rows), simd.AsView(x), c.model.options.Workers)
}

func (c *call) writeHidden(first int, x simd.Mat) { c.dst.Store(c.model.options.Kernels, first, x) }

// writeScores makes the logits of a few rows at a time, and keeps only one number of each.
func (c *call) writeScores(first int, x simd.Mat) {
	opt := c.model.options
	for done := 0; done < x.Rows; done += fewRows {
		rows := x.RowRange(done, min(fewRows, x.Rows-done))
		logits := c.scratch.Mat(rows.Rows, c.model.Vocabulary())
		c.model.loaded.Head.Multiply(simd.AsView(logits), simd.AsView(rows), opt.Workers)
		neural.CrossEntropy(opt.Kernels, c.losses[first+done:], logits, c.targets[first+done:], 1, opt.Workers)
	}
}

// lastRows has what the head takes, for the last token of each sequence.
func (c *call) lastRows() simd.Mat { return c.scratch.Mat(len(c.tokens), c.model.Hidden()) }

func (c *call) keepLast(first int, x simd.Mat) {
	c.model.options.Kernels.Copy(c.lastRows().RowRange(first, x.Rows), x)
}

// writeLastLogits reads the head's weights once for all the sequences, whichever batches they ended in.
func (c *call) writeLastLogits() {
	c.places = c.places[:0]
	last := c.lastRows()
	for n, sequence := range c.tokens {
		if len(sequence) > 0 {
			copy(last.Row(len(c.places)), last.Row(n))
			c.places = append(c.places, n)
		}
	}
	c.writeRuns(context.Background(), (*call).writeLogits, last) // It is too late to cancel.
}

// scoresOutput returns the output that scores some sequences.
func scoresOutput(tokens [][]int) output {
	// The last token of a sequence has nothing to predict. Any target will do, since its loss is dropped.
	targets := slices.Concat(tokens...)
	copy(targets, targets[min(1, len(targets)):])
	return output{wants: everyToken, write: (*call).writeScores, targets: targets, losses: make([]float64, len(targets))}
}
