package main

import (
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/linattn/linattn/cmd/linattn/internal/dump"
	"github.com/linattn/linattn/cmd/linattn/internal/judge"
)

func printReport(w io.Writer, r *judge.Report) {
	printProblem(w, r.Problem)
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "\nresult\ttype\tverdict\terror\ttolerance\tworst at\tworst row")
	var wrong []*judge.Verdict
	for _, v := range r.Verdicts {
		verdict, size := "right", fmt.Sprintf("%.1e", v.Max())
		if !v.Right() {
			verdict, wrong = "WRONG", append(wrong, v)
		}
		if v.GotNonFinite > 0 {
			size = fmt.Sprint(v.GotNonFinite, " NaN or Inf")
		}
		fmt.Fprintf(table, "%s\t%v\t%s\t%s\t%.2g\t%v\t%s\n", v.Name, v.Type, verdict, size, v.Tolerance, v.Worst, worstRow(v))
	}
	table.Flush()

	for _, v := range wrong {
		printMap(w, v.Name, v.Map)
		fmt.Fprintf(w, "Wrong in %s.\n", v.Where)
		if v.Cause != "" {
			fmt.Fprintf(w, "Likely cause: %s.\n", v.Cause)
		}
	}
	if len(wrong) == 0 {
		fmt.Fprintln(w, "\nRight: every head and row of every result is within its tolerance (relative L2 error).")
		return
	}
	fmt.Fprintf(w, "\n%s\nWrong: %d of %d results.\n", legend, len(wrong), len(r.Verdicts))
}

func printProblem(w io.Writer, p *dump.Problem) {
	fmt.Fprintf(w, "B=%d T=%d Hq=%d Hk=%d H=%d K=%d V=%d N=%d, rule %v, scale %.6g", p.B, p.T, p.Hq, p.Hk, p.H, p.K, p.V, p.N, p.Rule, p.Scale)
	if p.ScaleSource != "" {
		fmt.Fprintf(w, " (%s)", p.ScaleSource)
	}
	if p.NormEpsilon > 0 {
		fmt.Fprintf(w, ", q and k normalised with ε = %g", p.NormEpsilon)
	}
	fmt.Fprintln(w)
	if len(p.Unused) > 0 {
		fmt.Fprintf(w, "Not used: %q\n", p.Unused) // quoted, since the names may hold anything
	}
}

func worstRow(v *judge.Verdict) string {
	text := fmt.Sprintf("%.1e", v.RowError)
	if token, ok := v.WorstToken(); ok {
		text += fmt.Sprint(" at token ", token)
	}
	return text
}

const (
	mapRows, mapColumns = 16, 64
	legend              = "· within tolerance   ░ past it   ▒ 10 times   ▓ 100 times   █ 1000 times   ! NaN or Inf"
)

// printMap draws the worst error in each block of heads and columns.
func printMap(w io.Writer, name string, m *judge.Map) {
	columns := len(m.Excess[0])
	tall, wide := (len(m.Excess)+mapRows-1)/mapRows, (columns+mapColumns-1)/mapColumns
	if m.Axis != "" {
		name += fmt.Sprintf(" by %s, %d to a column", m.Axis, wide)
	}
	fmt.Fprintf(w, "\n%s\n", name)
	for head := 0; head < len(m.Excess); head += tall {
		var line strings.Builder
		for column := 0; column < columns; column += wide {
			var worst float64
			for _, row := range m.Excess[head:min(head+tall, len(m.Excess))] {
				worst = max(worst, slices.Max(row[column:min(column+wide, columns)]))
			}
			line.WriteRune(shade(worst))
		}
		fmt.Fprintf(w, "  head %-3d %s\n", head, &line)
	}
}

func shade(excess float64) rune {
	level, _ := slices.BinarySearch([]float64{1, 10, 100, 1000, math.MaxFloat64}, excess)
	return []rune("·░▒▓█!")[level]
}
