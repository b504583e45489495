package main

import (
	"encoding/json"
	"io"
	"math"

	"github.com/linattn/linattn/internal/judge"
)

// jsonReport is documented in docs/checking.md. Scripts depend on its names.
type jsonReport struct {
	OK      bool         `json:"ok"`
	Error   string       `json:"error,omitempty"`
	Scale   float64      `json:"scale,omitempty"`
	Results []jsonResult `json:"results,omitempty"`
	Unused  []string     `json:"unused,omitempty"`
}

type jsonResult struct {
	Name      string     `json:"name"`
	Type      string     `json:"type"`
	OK        bool       `json:"ok"`
	Error     *float64   `json:"error"`
	Tolerance float64    `json:"tolerance"`
	Worst     []int      `json:"worst"`
	NonFinite int        `json:"non_finite"`
	Heads     []*float64 `json:"heads"`
	Cause     string     `json:"cause,omitempty"`
}

func printJSON(w io.Writer, subject *judge.Case, verdicts []*judge.Verdict, outcome error) error {
	report := jsonReport{OK: outcome == nil}
	if verdicts == nil {
		report.Error = outcome.Error()
	} else {
		report.Scale, report.Unused = subject.Problem.Scale, subject.File.Unused
	}
	for _, v := range verdicts {
		result := jsonResult{v.Name, v.Type.String(), v.Right(), orNull(v.Max()), v.Tolerance, v.Worst, v.GotNonFinite, nil, v.Cause}
		for _, relative := range v.Heads {
			result.Heads = append(result.Heads, orNull(relative))
		}
		report.Results = append(report.Results, result)
	}
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	return encoder.Encode(report)
}

// orNull stands in for infinity, which JSON lacks.
func orNull(x float64) *float64 {
	if math.IsInf(x, 0) {
		return nil
	}
	return &x
}
