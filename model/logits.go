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
	top := logits[argmax(logits)]
	for token := range logits {
		logits[token] -= top
	}

	var sum float64
	var scratch [1024]float32
	for part := range slices.Chunk(logits, len(scratch)) {
		weights := scratch[:len(part)]
		simd.Fastest().Exp(weights, part)
		for _, weight := range weights {
			sum += float64(weight)
		}
	}
	logSum := float32(math.Log(sum))
	for token := range logits {
		logits[token] -= logSum
	}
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
	best, top := 0, logits[0]
	for token, logit := range logits {
		if logit <= top {
			continue
		}
		if math.IsNaN(float64(logit)) {
			return token
		}
		best, top = token, logit
	}
	return best
}

type candidate struct {
	token int
	logit float32
}

// findBest lists the n highest logits in the memory of best. It collects those that beat the last of the
// best so far, and drops the lower half whenever it has twice as many as it needs.
func findBest(best []candidate, logits []float32, n int) []candidate {
	best = best[:0]
	threshold := ruledOut
	for token, logit := range logits {
		if logit <= threshold {
			continue
		}
		best = append(best, candidate{token: token, logit: logit})
		if len(best) == 2*n {
			best = trimBest(best, n)
			threshold = best[n-1].logit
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
