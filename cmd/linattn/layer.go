package main

import (
	"cmp"
	"flag"
	"fmt"
	"math"
	"runtime"
	"slices"
	"text/tabwriter"
	"time"

	"github.com/linattn/linattn/cmd/linattn/internal/dump"
	"github.com/linattn/linattn/decay"
	"github.com/linattn/linattn/internal/check/rules"
	"github.com/linattn/linattn/internal/check/synth"
	"github.com/linattn/linattn/internal/check/verify"
	"github.com/linattn/linattn/internal/rule"
	"github.com/linattn/linattn/internal/scan"
	"github.com/linattn/linattn/tensor"
)

// A layer describes generated inputs.
type layer struct {
	synth.Spec
	index, count int // say which layer of a Lightning model it is, if it has that model's gates
}

func (l *layer) define(flags *flag.FlagSet) {
	flags.IntVar(&l.B, "batch", 1, "sequences")
	flags.IntVar(&l.T, "tokens", 1024, "tokens in each sequence")
	flags.IntVar(&l.H, "heads", 16, "heads")
	flags.IntVar(&l.K, "k", 128, "width of the queries and keys, and the number of slots if the rule has any")
	flags.IntVar(&l.V, "v", 128, "width of the values")
	gateHelp := fmt.Sprintf("`kind` of gate, one of %v; gamma is Lightning's (default: that of the rule's models)",
		synth.Gates(dump.DefaultRule))
	flags.StringVar((*string)(&l.Gate), "gate", "", gateHelp)
	flags.IntVar(&l.index, "layer", 0, "the Lightning layer, from 0")
	flags.IntVar(&l.count, "layers", 20, "layers in the Lightning model")
}

// maxElements keeps a mistyped shape from filling the machine's memory. The oracle needs about 100
// bytes for each element of the largest tensor.
const maxElements = 1 << 28

func (l *layer) check() error {
	// These products are in float64, which cannot overflow.
	heads := float64(l.B) * float64(l.H)
	inVectors := heads * float64(l.T) * float64(max(l.K, l.V))
	inStates := heads * float64(l.K) * float64(l.V)
	switch {
	case min(l.B, l.T, l.H, l.K, l.V) < 1:
		return fmt.Errorf("-batch, -tokens, -heads, -k and -v are %d, %d, %d, %d and %d, want each at least 1",
			l.B, l.T, l.H, l.K, l.V)
	case max(inVectors, inStates) > maxElements:
		return fmt.Errorf("the shape is too large, want at most %d elements in each tensor", maxElements)
	case !slices.Contains(synth.Gates(l.Rule), l.Gate):
		return fmt.Errorf("-gate is %q, want one of %v for the rule %v", l.Gate, synth.Gates(l.Rule), l.Rule)
	case l.index < 0 || l.index >= l.count:
		return fmt.Errorf("-layer is %d of %d, want 0 ≤ layer < layers", l.index, l.count)
	}
	return nil
}

// runLayer prints the speeds and the errors at each chunk size.
func (c console) runLayer(l layer, chunks []int, workers int) error {
	l.Gate = cmp.Or(l.Gate, synth.Gate(rules.Of(l.Rule).UsualGate))
	if err := l.check(); err != nil {
		return err
	}
	l.State = true
	l.Norm = true
	in, grad := l.Make()
	gate := string(l.Gate)
	if in.Gamma != nil {
		in.Gamma = decay.Lightning(l.H, l.index, l.count)
		gate += fmt.Sprintf(" (Lightning layer %d of %d)", l.index, l.count)
	}

	var timings []timing
	for _, chunk := range chunks {
		t, err := timeCall(in, grad, rule.Options{ChunkSize: chunk, Workers: workers})
		if err != nil {
			return err
		}
		timings = append(timings, t)
	}
	want, err := verify.Expect(in, grad)
	if err != nil {
		return err
	}

	cores := runtime.GOMAXPROCS(0)
	fmt.Fprintf(c.out, "B=%d T=%d H=%d K=%d V=%d, rule %v, gate %s\n", l.B, l.T, l.H, l.K, l.V, l.Rule, gate)
	fmt.Fprintf(c.out, "%s kernels, %d of %d cores\n\n",
		tensor.InstructionSet(), min(cmp.Or(workers, cores), cores), cores)
	table := timingTable{Writer: tabwriter.NewWriter(c.out, 0, 0, 2, ' ', tabwriter.AlignRight), timings: timings}
	table.printSpeeds(l.B * l.T)
	outcome := table.printErrors(want)
	table.Flush()

	verdict := "All are within their limits."
	if outcome != nil {
		verdict = "Some are past their limits."
	}
	fmt.Fprintln(c.out, "\nErrors are relative L2 against float64, in the worst head.", verdict)
	return outcome
}

// A timing has the results and the best times at one chunk size.
type timing struct {
	chunk             int
	results           verify.Results
	forward, backward time.Duration
}

func timeCall(in rules.Args, grad rule.Results[float32, float32], opt rule.Options) (timing, error) {
	out, err := rule.Forward(in, opt)
	if err != nil {
		return timing{}, err
	}
	gradients, err := rule.Backward(in, grad, opt)
	if err != nil {
		return timing{}, err
	}
	forward, forwardErr := bestTime(func() error { return rule.ForwardInto(out, in, opt) })
	backward, backwardErr := bestTime(func() error { return rule.BackwardInto(gradients, in, grad, opt) })
	return timing{
		chunk:    cmp.Or(opt.ChunkSize, scan.TileSize),
		results:  verify.Collect(out, gradients),
		forward:  forward,
		backward: backward,
	}, cmp.Or(forwardErr, backwardErr)
}

// bestTime returns the shortest time that a function takes in a few calls. That is never 0.
func bestTime(f func() error) (time.Duration, error) {
	const calls = 5
	best := time.Duration(math.MaxInt64)
	for range calls {
		start := time.Now()
		if err := f(); err != nil {
			return 0, err
		}
		best = min(best, time.Since(start))
	}
	return max(best, time.Nanosecond), nil
}

// A timingTable has a column of labels, a column for each timing, and a column of limits.
type timingTable struct {
	*tabwriter.Writer
	timings []timing
}

func (table timingTable) printRow(label, limit string, cell func(timing) string) {
	fmt.Fprintf(table, "%-26s\t", label)
	for _, t := range table.timings {
		fmt.Fprint(table, cell(t), "\t")
	}
	fmt.Fprint(table, limit, "\t\n")
}

func (table timingTable) printSpeeds(tokens int) {
	rate := func(d time.Duration) string { return fmt.Sprintf("%.0f", float64(tokens)/d.Seconds()) }
	table.printRow("chunk", "limit", func(t timing) string { return fmt.Sprint(t.chunk) })
	table.printRow("tokens/s, forward", "", func(t timing) string { return rate(t.forward) })
	table.printRow("tokens/s, with backward", "", func(t timing) string { return rate(t.forward + t.backward) })
}

// printErrors prints a row for each result. It returns an error if any is past its limit.
func (table timingTable) printErrors(want verify.Expected) (outcome error) {
	for _, name := range verify.Names {
		if table.timings[0].results[name] == nil {
			continue
		}
		limit := verify.Tolerance(name)
		table.printRow("error in "+name, fmt.Sprintf("%.0e", limit), func(t timing) string {
			diff, err := verify.Compare(want, name, t.results[name])
			if err != nil || diff.Max() > limit {
				outcome = cmp.Or(err, errWrong)
				return fmt.Sprintf("WRONG %.1e", diff.Max())
			}
			return fmt.Sprintf("%.1e", diff.Max())
		})
	}
	return outcome
}
