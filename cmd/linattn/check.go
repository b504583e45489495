package main

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/linattn/linattn/cmd/linattn/internal/dump"
	"github.com/linattn/linattn/cmd/linattn/internal/judge"
	"github.com/linattn/linattn/internal/check/rules"
	"github.com/linattn/linattn/internal/rule"
)

const checkHelp = `Usage: linattn check FILE [flags]

check recomputes the results in a safetensors file in float64, and says whether they
are right, and if not, where and why.

Every rule takes q, k and v, and gives o. Its other tensors are:

%s
A file may also have cu_seqlens, scale, and any gradient, with d in front of the name.
It needs at least one result, and gradients need do or that at a final state.

Examples:
  linattn check dump.safetensors
  linattn check dump.safetensors -chunk 64 -head-first -scale 1 -json
`

// listTensors returns a line for each rule, with the names that not every rule has.
func listTensors() string {
	var lines strings.Builder
	for _, r := range rules.All {
		var names []string
		for _, field := range dump.Fields(r) {
			if common := field.ID <= rule.V || field.ID == rule.O; !common && !field.IsGradient {
				names = append(names, field.Name)
			}
		}
		fmt.Fprintf(&lines, "  %-12s %s\n", r, cmp.Or(strings.Join(names, ", "), "none"))
	}
	return lines.String()
}

func (c console) check(args []string) error {
	var (
		file    fileFlags
		subject judge.Case
	)
	flags := flag.NewFlagSet("check", flag.ContinueOnError)
	file.define(flags, "delta if the file has beta, dplr if it has a and b, and otherwise gla")
	flags.IntVar(&subject.Chunk, "chunk", 0, "the chunk size of the checked kernel (default: try 16 to 256)")
	flags.Float64Var(&subject.Tolerance, "tol", 0, "the relative L2 error allowed in each head; "+
		"a row gets four times as much (default: to suit the element types)")
	asJSON := flags.Bool("json", false, "print the report as JSON")

	files, err := c.parse(flags, fmt.Sprintf(checkHelp, listTensors()), args)
	if errors.Is(err, flag.ErrHelp) {
		return err
	}
	var report *judge.Report
	if err == nil {
		report, err = c.judgeFile(files, file, subject)
	}
	if err != nil {
		if *asJSON {
			return cmp.Or(printJSON(c.out, jsonReport{Error: err.Error()}), err)
		}
		return err
	}

	if !*asJSON {
		printReport(c.out, report)
	} else if err := printJSON(c.out, newJSONReport(report)); err != nil {
		return err
	}
	if !report.Right() {
		return errWrong
	}
	return nil
}

func (c console) judgeFile(files []string, flags fileFlags, subject judge.Case) (*judge.Report, error) {
	if len(files) != 1 {
		return nil, fmt.Errorf("check got %d files, want one", len(files))
	}
	if subject.Chunk < 0 {
		return nil, fmt.Errorf("-chunk is %d, want at least 1", subject.Chunk)
	}
	if err := cmp.Or(checkNotNegative("tol", subject.Tolerance), flags.check()); err != nil {
		return nil, err
	}
	path := files[0]
	file, err := dump.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()

	subject.File = file
	subject.Options = flags.Options
	subject.Watch = c.showProgress
	report, err := subject.Judge()
	if err == nil {
		err = flags.checkUnused(report.Problem)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return report, nil
}

// showProgress keeps one line of a terminal up to date, and erases it when stopped.
func (c console) showProgress(pass string, fraction func() float64) (stop func()) {
	if !c.errIsTerminal {
		return func() {}
	}
	done := make(chan struct{})
	var painter sync.WaitGroup
	painter.Go(func() {
		tick := time.Tick(200 * time.Millisecond)
		for {
			line := fmt.Sprintf("%-8s %3.0f%%", pass, 100*fraction())
			fmt.Fprint(c.screen, "\r", line)
			select {
			case <-tick:
			case <-done:
				fmt.Fprint(c.screen, "\r", strings.Repeat(" ", len(line)), "\r")
				return
			}
		}
	})
	return func() {
		close(done)
		painter.Wait()
	}
}
