package main

import (
	"encoding/json"
	"io"
	"math"

	"github.com/linattn/linattn/cmd/linattn/internal/judge"
)

// jsonReport is documented in docs/checking.md. Scripts depend on its names.
type jsonReport struct {
	OK          bool         `json:"ok"`
	Error       string       `json:"error,omitempty"`
	Rule        string       `json:"rule,omitempty"`
	Scale       float64      `json:"scale,omitempty"`
	ScaleSource string       `json:"scale_source,omitempty"`
	NormEpsilon float64      `json:"norm_eps,omitempty"`
	Results     []jsonResult `json:"results,omitempty"`
	Unused      []string     `json:"unused,omitempty"`
}

type jsonResult struct {
	Name         string     `json:"name"`
	Type         string     `json:"type"`
	OK           bool       `json:"ok"`
	Error        *float64   `json:"error"`
	Tolerance    float64    `json:"tolerance"`
	Worst        []int      `json:"worst"`
	NonFinite    int        `json:"non_finite"`
	Heads        []*float64 `json:"heads"`
	RowError     *float64   `json:"row_error"`
	RowTolerance float64    `json:"row_tolerance"`
	WorstToken   *int       `json:"worst_token,omitempty"`
	Where        string     `json:"where,omitempty"`
	Cause        string     `json:"cause,omitempty"`
}

func printJSON(w io.Writer, report any) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	return encoder.Encode(report)
}

func newJSONReport(r *judge.Report) jsonReport {
	report := jsonReport{
		OK:          r.Right(),
		Rule:        r.Rule.Name,
		Scale:       r.Scale,
		ScaleSource: r.ScaleSource,
		NormEpsilon: r.NormEpsilon,
		Unused:      r.Unused,
	}
	for _, v := range r.Verdicts {
		report.Results = append(report.Results, newJSONResult(v))
	}
	return report
}

func newJSONResult(v *judge.Verdict) jsonResult {
	result := jsonResult{
		Name:         v.Name,
		Type:         string(v.Type),
		OK:           v.Right(),
		Error:        orNull(v.Max()),
		Tolerance:    v.Tolerance,
		Worst:        v.Worst,
		NonFinite:    v.GotNonFinite,
		RowError:     orNull(v.RowError),
		RowTolerance: v.RowTolerance(),
		Where:        v.Where,
		Cause:        v.Cause,
	}
	for _, relative := range v.Heads {
		result.Heads = append(result.Heads, orNull(relative))
	}
	if token, ok := v.WorstToken(); ok {
		result.WorstToken = &token
	}
	return result
}

// orNull returns nil for infinity, which JSON lacks.
func orNull(x float64) *float64 {
	if math.IsInf(x, 0) {
		return nil
	}
	return &x
}
