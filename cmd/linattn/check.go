package main

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"math"
	"sync"
	"time"

	"github.com/linattn/linattn/cmd/linattn/internal/dump"
	"github.com/linattn/linattn/cmd/linattn/internal/judge"
)

const checkHelp = `Usage: linattn check FILE [flags]

check recomputes the results in a safetensors file in float64, and says whether they
are right, and if not, where and why.

Inputs:   q, k, v, and any of g (gk), g_gamma, initial_state (h0), cu_seqlens, scale,
          do and dfinal_state (dht); beta for the delta rule; a and b for DPLR
Results:  any of o, final_state (ht), dq, dk, dv, dbeta, da, db, dg, dg_gamma and
          dinitial_state (dh0)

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
	file.define(flags, "the `rule`: gla, delta or dplr (default: delta if the file has beta, dplr if it has a and b)")
	flags.IntVar(&subject.Chunk, "chunk", 0, "the chunk size of the checked kernel (default: try 16 to 256)")
	flags.Float64Var(&subject.Tolerance, "tol", 0, "the relative L2 error allowed in each head; a row gets four times as much (default: to suit the element types)")
	asJSON := flags.Bool("json", false, "print the report as JSON")
	files, err := c.parse(flags, checkHelp, args)
	var report *judge.Report
	if err == nil {
		report, err = c.judgeFile(files, file, subject)
	}
	if err == nil && !report.Right() {
		err = errWrong
	}
	switch {
	case *asJSON && !errors.Is(err, flag.ErrHelp):
		return cmp.Or(printJSON(c.out, report, err), err)
	case report != nil:
		printReport(c.out, report)
	}
	return err
}

func (c console) judgeFile(files []string, flags fileFlags, subject judge.Case) (report *judge.Report, err error) {
	switch {
	case len(files) != 1:
		return nil, fmt.Errorf("check got %d files, want one", len(files))
	case subject.Chunk < 0:
		return nil, fmt.Errorf("-chunk is %d, want at least 1", subject.Chunk)
	case !(0 <= subject.Tolerance && subject.Tolerance <= math.MaxFloat64):
		return nil, fmt.Errorf("-tol is %v, want a positive finite number", subject.Tolerance)
	}
	if err := flags.check(); err != nil {
		return nil, err
	}
	if subject.File, err = dump.Open(files[0]); err != nil {
		return nil, err
	}
	defer subject.File.Close()
	subject.Options, subject.Watch = flags.Options, c.showProgress
	if report, err = subject.Judge(); err == nil {
		err = flags.checkUnused(report.Problem)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", files[0], err)
	}
	return report, nil
}

// showProgress keeps one line of a terminal up to date, and erases it when stopped.
func (c console) showProgress(pass string, fraction func() float64) (stop func()) {
	if !c.interactive {
		return func() {}
	}
	done := make(chan struct{})
	var painter sync.WaitGroup
	painter.Go(func() {
		for tick := time.Tick(200 * time.Millisecond); ; {
			fmt.Fprintf(c.err, "\r%-8s %3.0f%%", pass, 100*fraction())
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
