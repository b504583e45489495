package judge

import (
	"fmt"
	"slices"

	"github.com/linattn/linattn/internal/verify"
)

// A span is the wrong part of one sequence, from first up to end.
type span struct{ sequence, length, first, end int }

func (s span) right() bool { return s.first == s.end }

// spans returns a span for each sequence that has tokens, if the result has too.
func (e *evidence) spans() (spans []span) {
	for n := 0; n < e.Problem.N && e.result.Map.Axis == "token"; n++ {
		if s := e.Problem.Sequence(n); s.Len > 0 {
			lo := s.Batch*e.Problem.T + s.Start
			first, end := e.result.Map.wrongColumns(lo, lo+s.Len)
			spans = append(spans, span{n, s.Len, first, end})
		}
	}
	return spans
}

// allWrongSpans returns the first wrong span, if there is one and they all fit.
func (e *evidence) allWrongSpans(fit func(span) bool) (span, bool) {
	wrong := slices.DeleteFunc(e.spans(), span.right)
	if len(wrong) == 0 || slices.ContainsFunc(wrong, func(s span) bool { return !fit(s) }) {
		return span{}, false
	}
	return wrong[0], true
}

// runsBackwards reports whether an error in the result spreads to earlier tokens.
func (e *evidence) runsBackwards() bool {
	return e.result.name != verify.O && e.result.name != verify.DQ
}

func (e *evidence) partialChunk() string {
	for _, chunk := range slices.Backward(e.chunks()) {
		// Some whole chunk must be right, or any error would fit.
		if !slices.ContainsFunc(e.spans(), func(s span) bool { return !s.right() && s.length > chunk }) {
			continue
		}
		if s, ok := e.allWrongSpans(func(s span) bool {
			start := s.length / chunk * chunk
			// A chunk size that is a guess needs more evidence.
			return s.first == start || s.first > start && e.Chunk > 0
		}); ok {
			return fmt.Sprintf("the error lies in the last partial chunk of %d, from token %d of sequence %d", chunk, s.first, s.sequence)
		}
	}
	return ""
}

// lastUpdate fits if only final states are wrong, and their sequences end inside a
// chunk. A right output shows that the state was right until then.
func (e *evidence) lastUpdate() string {
	if e.result.name != verify.FinalState || len(e.wrong) > 1 || e.File.Tensors[verify.O].Values == nil {
		return ""
	}
	for n := range e.Problem.N {
		if first, end := e.result.Map.wrongColumns(n, n+1); first < end && e.Problem.Sequence(n).Len%e.chunks()[0] == 0 {
			return ""
		}
	}
	return "o is right, so the error lies in the state's update by the last partial chunk"
}

// sequenceBoundary fits if the sequence that comes first is right, and the wrong
// ones are wrong from where they meet their neighbour.
func (e *evidence) sequenceBoundary() string {
	spans, backwards := e.spans(), e.runsBackwards()
	if backwards {
		slices.Reverse(spans)
	}
	s, ok := e.allWrongSpans(func(s span) bool { return backwards && s.end == s.length || !backwards && s.first == 0 })
	if !ok || !spans[0].right() {
		return ""
	}
	edge := map[bool]string{false: "first", true: "last"}[backwards]
	return fmt.Sprintf("the error starts at a sequence boundary, the %s token of sequence %d, as if a state crossed it", edge, s.sequence)
}

func (e *evidence) chunkBoundary() string {
	edges := []func(span) int{func(s span) int { return s.first }}
	if e.runsBackwards() {
		edges = append(edges, func(s span) int { return s.end })
	}
	for _, chunk := range slices.Backward(e.chunks()) {
		for _, edge := range edges {
			if s, ok := e.allWrongSpans(func(s span) bool { return edge(s)%chunk == 0 && 0 < edge(s) && edge(s) < s.length }); ok {
				return fmt.Sprintf("the error starts at a chunk boundary, before token %d of sequence %d (a multiple of %d), as if the state was carried wrongly",
					edge(s), s.sequence, chunk)
			}
		}
	}
	return ""
}
