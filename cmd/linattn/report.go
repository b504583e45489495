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
	"github.com/linattn/linattn/internal/work"
)

func printReport(w io.Writer, r *judge.Report) {
	printProblem(w, r.Problem)
	printVerdicts(w, r.Verdicts)
	if r.Right() {
		fmt.Fprintln(w, "\nRight: every head and row of every result is within its tolerance (relative L2 error).")
		return
	}
	wrong := 0
	for _, v := range r.Verdicts {
		if v.Right() {
			continue
		}
		wrong++
		printMap(w, v.Name, v.Map)
		fmt.Fprintf(w, "Wrong in %s.\n", v.Where)
		if v.Cause != "" {
			fmt.Fprintf(w, "Likely cause: %s.\n", v.Cause)
		}
	}
	fmt.Fprintf(w, "\n%s\nWrong: %d of %d results.\n", legend, wrong, len(r.Verdicts))
}

func printProblem(w io.Writer, p *dump.Problem) {
	fmt.Fprintf(w, "B=%d T=%d", p.B, p.T)
	if p.Tk != p.T {
		fmt.Fprintf(w, " Tk=%d", p.Tk)
	}
	fmt.Fprintf(w, " Hq=%d Hk=%d H=%d K=%d V=%d N=%d", p.Hq, p.Hk, p.H, p.K, p.V, p.N)
	fmt.Fprintf(w, ", rule %v, scale %.6g", p.Rule, p.Scale)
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

func printVerdicts(w io.Writer, verdicts []*judge.Verdict) {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "\nresult\ttype\tverdict\terror\ttolerance\tworst at\tworst row")
	for _, v := range verdicts {
		verdict := "right"
		if !v.Right() {
			verdict = "WRONG"
		}
		size := fmt.Sprintf("%.1e", v.Max())
		if v.GotNonFinite > 0 {
			size = fmt.Sprint(v.GotNonFinite, " NaN or Inf")
		}
		worstRow := fmt.Sprintf("%.1e", v.RowError)
		if token, ok := v.WorstToken(); ok {
			worstRow += fmt.Sprint(" at token ", token)
		}
		fmt.Fprintf(table, "%s\t%v\t%s\t%s\t%.2g\t%v\t%s\n",
			v.Name, v.Type, verdict, size, v.Tolerance, v.Worst, worstRow)
	}
	table.Flush()
}

const (
	// A map has at most so many lines, and characters in each.
	mapLines, mapColumns = 16, 64

	legend = "· within tolerance   ░ past it   ▒ 10 times   ▓ 100 times   █ 1000 times   ! NaN or Inf"
)

// printMap draws a character for each block of heads and positions, which shows its worst error.
func printMap(w io.Writer, name string, m *judge.Map) {
	positions := len(m.Excess[0])
	headsInLine := work.CeilDiv(len(m.Excess), mapLines)
	positionsInColumn := work.CeilDiv(positions, mapColumns)
	if m.Axis != "" {
		name += fmt.Sprintf(" by %s, %d to a column", m.Axis, positionsInColumn)
	}
	fmt.Fprintf(w, "\n%s\n", name)

	firstHead := 0
	for heads := range slices.Chunk(m.Excess, headsInLine) {
		worst := make([]float64, work.CeilDiv(positions, positionsInColumn))
		for _, head := range heads {
			for position, excess := range head {
				column := position / positionsInColumn
				worst[column] = max(worst[column], excess)
			}
		}
		var line strings.Builder
		for _, excess := range worst {
			line.WriteRune(shade(excess))
		}
		fmt.Fprintf(w, "  head %-3d %s\n", firstHead, &line)
		firstHead += len(heads)
	}
}

// shade returns the character in the legend for an error of so many times the tolerance.
func shade(excess float64) rune {
	switch {
	case excess <= 1:
		return '·'
	case excess <= 10:
		return '░'
	case excess <= 100:
		return '▒'
	case excess <= 1000:
		return '▓'
	case excess <= math.MaxFloat64:
		return '█'
	}
	return '!'
}
