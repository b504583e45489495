package main

import (
	"cmp"
	"fmt"
	"math"
	"runtime"
	"slices"
	"text/tabwriter"
	"time"

	"github.com/linattn/linattn/decay"
	"github.com/linattn/linattn/internal/check/synth"
	"github.com/linattn/linattn/internal/check/verify"
	"github.com/linattn/linattn/internal/rule"
	"github.com/linattn/linattn/internal/scan"
	"github.com/linattn/linattn/tensor"
)

// A layer describes generated inputs.
type layer struct {
	synth.Spec
	index, count int // of Lightning layers
}

// maxElements keeps a mistyped shape from filling the machine's memory: the oracle
// needs about 100 bytes for each.
const maxElements = 1 << 28

func (l layer) check() error {
	switch {
	case min(l.B, l.T, l.H, l.K, l.V) < 1:
		return fmt.Errorf("-batch, -tokens, -heads, -k and -v are %d, %d, %d, %d and %d, want each at least 1", l.B, l.T, l.H, l.K, l.V)
	case float64(l.B)*float64(l.H)*float64(max(l.K, l.V))*float64(max(l.T, min(l.K, l.V))) > maxElements:
		return fmt.Errorf("the shape is too large, want at most %d elements in each tensor", maxElements)
	case !slices.Contains(synth.Gates(l.Rule), l.Gate):
		return fmt.Errorf("-gate is %q, want one of %v for the rule %v", l.Gate, synth.Gates(l.Rule), l.Rule)
	case l.index < 0 || l.index >= l.count:
		return fmt.Errorf("-layer is %d of %d, want 0 ≤ layer < layers", l.index, l.count)
	}
	return nil
}

// runLayer prints a row of speeds and errors for each chunk size.
func (c console) runLayer(l layer, chunks []int, workers int) error {
	if err := l.check(); err != nil {
		return err
	}
	l.State, l.Norm = true, true
	in, grad := l.Make()
	gate := string(l.Gate)
	if in.Gamma != nil {
		in.Gamma = decay.Lightning(l.H, l.index, l.count)
		gate += fmt.Sprintf(" (Lightning layer %d of %d)", l.index, l.count)
	}
	trials := make([]trial, len(chunks))
	for i, chunk := range chunks {
		if err := trials[i].run(in, grad, rule.Options{ChunkSize: chunk, Workers: workers}); err != nil {
			return err
		}
	}
	want, err := verify.Expect(in, grad)
	if err != nil {
		return err
	}

	fmt.Fprintf(c.out, "B=%d T=%d H=%d K=%d V=%d, rule %v, gate %s\n%s kernels, %d of %d cores\n\n", l.B, l.T, l.H, l.K, l.V, l.Rule, gate,
		tensor.InstructionSet(), min(cmp.Or(workers, math.MaxInt), runtime.GOMAXPROCS(0)), runtime.GOMAXPROCS(0))
	table := tabwriter.NewWriter(c.out, 0, 0, 2, ' ', tabwriter.AlignRight)
	row := func(label, limit string, cell func(i int) string) {
		fmt.Fprintf(table, "%-26s\t", label)
		for i := range trials {
			fmt.Fprint(table, cell(i), "\t")
		}
		fmt.Fprintln(table, limit)
	}
	rate := func(d time.Duration) string { return fmt.Sprintf("%.0f", float64(l.B*l.T)/d.Seconds()) }
	row("chunk", "limit\t", func(i int) string { return fmt.Sprint(cmp.Or(chunks[i], scan.TileSize)) })
	row("tokens/s, forward", "\t", func(i int) string { return rate(trials[i].forward) })
	row("tokens/s, with backward", "\t", func(i int) string { return rate(trials[i].forward + trials[i].backward) })
	var outcome error
	for _, name := range verify.Names {
		if trials[0].results[name] == nil {
			continue
		}
		row("error in "+name, fmt.Sprintf("%.0e\t", verify.Tolerance(name)), func(i int) string {
			diff, err := verify.Compare(want, name, trials[i].results[name])
			if err != nil || diff.Max() > verify.Tolerance(name) {
				outcome = cmp.Or(err, errWrong)
				return fmt.Sprintf("WRONG %.1e", diff.Max())
			}
			return fmt.Sprintf("%.1e", diff.Max())
		})
	}
	table.Flush()
	verdict := "All are within their limits."
	if outcome != nil {
		verdict = "Some are past their limits."
	}
	fmt.Fprintln(c.out, "\nErrors are relative L2 against float64, in the worst head.", verdict)
	return outcome
}

// A trial is the results and the best times at one chunk size.
type trial struct {
	results           verify.Results
	forward, backward time.Duration
}

func (t *trial) run(in rule.Args[float32, float32], grad rule.Results[float32, float32], opt rule.Options) error {
	out, err := rule.Forward(in, opt)
	if err != nil {
		return err
	}
	d, err := rule.Backward(in, grad, opt)
	t.forward = bestTime(func() { err = cmp.Or(err, rule.ForwardInto(out, in, opt)) })
	t.backward = bestTime(func() { err = cmp.Or(err, rule.BackwardInto(d, in, grad, opt)) })
	t.results = verify.Collect(out, d)
	return err
}

func bestTime(f func()) time.Duration {
	best := time.Duration(math.MaxInt64)
	for range 5 {
		start := time.Now()
		f()
		best = min(best, max(time.Since(start), 1))
	}
	return best
}
