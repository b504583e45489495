package neural

import (
	"math"
	"slices"

	"github.com/linattn/linattn/internal/simd"
	"github.com/linattn/linattn/internal/work"
)

// CrossEntropy sets losses[i] to -log softmax(logits[i])[targets[i]]. It replaces the logits with
// the gradient of scale times the sum of those losses.
func CrossEntropy(set simd.Set, losses []float64, logits simd.Mat, targets []int, scale float64, workers int) {
	const logitsPerWorker = 1 << 16
	workers = work.Workers(workers, float64(logits.Rows)*float64(logits.Cols)/logitsPerWorker)
	call := entropyCall{set: set, losses: losses, logits: logits, targets: targets, scale: scale}
	entropyCalls.Run((*entropyCall).do, call, work.CeilDiv(logits.Rows, entropyRows), workers)
}

const (
	entropyRows  = 8  // in a task
	entropyLanes = 64 // A row is folded to so many columns, since the kernels reduce along columns.
)

type entropyCall struct {
	set     simd.Set
	losses  []float64
	logits  simd.Mat
	targets []int
	scale   float64
}

type entropyScratch struct{ shifts, sums [entropyLanes]float32 }

var entropyCalls work.Pool[entropyCall, entropyScratch]

func (c *entropyCall) do(s *entropyScratch, task int) {
	first := task * entropyRows
	for i := first; i < min(first+entropyRows, c.logits.Rows); i++ {
		row, target := c.logits.Row(i), c.targets[i]
		logit := float64(row[target])
		largest, sum := c.exponentiate(s, row)
		c.losses[i] = math.Log(sum) + (float64(largest) - logit)

		probability := float64(row[target]) / sum
		c.set.Scale(simd.RowOf(row), simd.RowOf(row), float32(c.scale/sum))
		row[target] = float32(c.scale * (probability - 1))
	}
}

// exponentiate replaces each element x of a row with exp(x - largest), and adds those up.
func (c *entropyCall) exponentiate(s *entropyScratch, row []float32) (largest float32, sum float64) {
	lanes := min(entropyLanes, len(row))
	shifts, sums := s.shifts[:lanes], s.sums[:lanes]
	folded := simd.RowOf(row).Split(0, lanes)
	rest := row[folded.Rows*lanes:]

	c.set.ColumnMax(shifts, folded)
	largest = slices.Max(shifts)
	for _, x := range rest {
		largest = max(largest, x)
	}

	c.set.Fill(simd.RowOf(shifts), largest)
	c.set.ExpColumns(folded, shifts, sums)
	for _, lane := range sums {
		sum += float64(lane)
	}
	for j, x := range rest {
		rest[j] = float32(math.Exp(float64(x - largest)))
		sum += float64(rest[j])
	}
	return largest, sum
}
