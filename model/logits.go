package model

import (
	"cmp"
	"math"
	"slices"

	"github.com/linattn/linattn/internal/simd"
)

// LogSoftmax replaces a row of logits with the natural logarithms of the tokens' probabilities.
// [Sampler.Next] leaves its row as it is, so these are the model's own, before any setting changes them.
func LogSoftmax(logits []float32) {
	if len(logits) == 0 {
		return
	}
	subtract(logits, logits[argmax(logits)])

	var sum float64
	var scratch [spanLength]float32
	for _, span := range spans(logits) {
		weights := scratch[:len(span)]
		simd.Fastest().Exp(weights, span)
		sum += sumOf(weights)
	}
	subtract(logits, float32(math.Log(sum)))
}

// Likeliest returns the n likeliest tokens of a row of logits or log-probabilities, from the likeliest down.
// It returns fewer if fewer are possible.
func Likeliest(logits []float32, n int) []int {
	if n < 1 {
		return nil
	}
	var tokens []int
	for _, c := range findBest(nil, logits, min(n, len(logits))) {
		tokens = append(tokens, c.token)
	}
	return tokens
}

// argmax returns the first of the highest logits, or a NaN if there is one.
func argmax(logits []float32) int {
	start, top := 0, ruledOut
	for first, span := range spans(logits) {
		highest := highestOf(span)
		if isNaN(highest) {
			return first + slices.IndexFunc(span, isNaN)
		}
		if highest > top {
			start, top = first, highest
		}
	}
	return start + slices.Index(logits[start:], top)
}

func isNaN(x float32) bool { return math.IsNaN(float64(x)) }

type candidate struct {
	token int
	logit float32
}

// findBest lists the n highest logits in the memory of best. It collects those that beat the last of the
// best so far, and drops the lower half whenever it has twice as many as it needs.
func findBest(best []candidate, logits []float32, n int) []candidate {
	best = best[:0]
	threshold := ruledOut
	for first, span := range spans(logits) {
		if highestOf(span) <= threshold {
			continue
		}
		for i, logit := range span {
			if logit <= threshold {
				continue
			}
			best = append(best, candidate{token: first + i, logit: logit})
			if len(best) == 2*n {
				best = trimBest(best, n)
				threshold = best[n-1].logit
			}
		}
	}
	return trimBest(best, n)
}

func trimBest(best []candidate, n int) []candidate {
	slices.SortFunc(best, func(a, b candidate) int {
		return cmp.Or(cmp.Compare(b.logit, a.logit), cmp.Compare(a.token, b.token))
	})
	return best[:min(n, len(best))]
}
