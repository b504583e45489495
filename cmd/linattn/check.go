package main

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/linattn/linattn/internal/dump"
	"github.com/linattn/linattn/internal/judge"
	"github.com/linattn/linattn/internal/oracle"
)

const checkHelp = `Usage: linattn check FILE [flags]

check recomputes the results in a safetensors file in float64, and says whether they
are right, and if not, where and why.

Inputs:   q, k, v, and any of g (gk), g_gamma, initial_state (h0), cu_seqlens,
          do and dfinal_state (dht)
Results:  any of o, final_state (ht), dq, dk, dv, dg, dg_gamma, dinitial_state (dh0)

Examples:
  linattn check dump.safetensors
  linattn check dump.safetensors -chunk 64 -head-first -scale 1 -json
`

func (c console) check(args []string) error {
	var (
		file    fileFlags
		subject judge.Case
		flags   = flag.NewFlagSet("check", flag.ContinueOnError)
	)
	file.define(flags)
	flags.IntVar(&subject.Chunk, "chunk", 0, "the chunk size of the checked kernel (default: try 16 to 256)")
	flags.Float64Var(&subject.Tolerance, "tol", 0, "the relative L2 error allowed in each head (default: to suit the element types)")
	asJSON := flags.Bool("json", false, "print the report as JSON")
	files, err := c.parse(flags, checkHelp, args)
	var verdicts []*judge.Verdict
	if err == nil {
		verdicts, err = c.judgeFile(files, file, &subject)
	}
	if err == nil && slices.ContainsFunc(verdicts, func(v *judge.Verdict) bool { return !v.Right() }) {
		err = errWrong
	}
	switch {
	case *asJSON && !errors.Is(err, flag.ErrHelp):
		return cmp.Or(printJSON(c.out, &subject, verdicts, err), err)
	case verdicts != nil:
		printReport(c.out, &subject, verdicts)
	}
	return err
}

func (c console) judgeFile(files []string, flags fileFlags, subject *judge.Case) (verdicts []*judge.Verdict, err error) {
	switch {
	case len(files) != 1:
		return nil, fmt.Errorf("check got %d files, want one", len(files))
	case subject.Chunk < 0:
		return nil, fmt.Errorf("-chunk is %d, want at least 1", subject.Chunk)
	case !(0 <= subject.Tolerance && subject.Tolerance <= math.MaxFloat64):
		return nil, fmt.Errorf("-tol is %v, want a positive finite number", subject.Tolerance)
	}
	if subject.File, err = dump.Read(files[0], flags.Layout); err != nil {
		return nil, err
	}
	if subject.Problem, err = subject.File.Problem(flags.scale); err == nil {
		verdicts, err = subject.Judge(c.showProgress)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", files[0], err)
	}
	return verdicts, nil
}

// showProgress keeps one line of a terminal up to date, and erases it when stopped.
func (c console) showProgress(pass string, meter *oracle.Meter) (stop func()) {
	if !c.interactive {
		return func() {}
	}
	done := make(chan struct{})
	var painter sync.WaitGroup
	painter.Go(func() {
		for tick := time.Tick(200 * time.Millisecond); ; {
			fmt.Fprintf(c.err, "\r%-8s %3.0f%%", pass, 100*meter.Fraction())
			select {
			case <-tick:
			case <-done:
				fmt.Fprintf(c.err, "\r%13s\r", "")
				return
			}
		}
	})
	return func() {
		close(done)
		painter.Wait()
	}
}
