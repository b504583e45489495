package model

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestSamplesFollowTheirDistribution(t *testing.T) {
	const draws = 4000
	probabilities := []float64{0.1, 0.05, 0.4, 0.15, 0.3, 0}
	var logits []float32
	for _, p := range probabilities {
		logits = append(logits, float32(max(math.Log(p), -1000)+80))
	}

	for name, c := range map[string]struct {
		Sampling
		weights []float64
	}{
		"plain":       {Sampling{Temperature: 1}, probabilities},
		"cold":        {Sampling{Temperature: 0.5, TopP: 1}, []float64{100, 25, 1600, 225, 900, 0}},
		"frozen":      {Sampling{Temperature: 1e-300}, []float64{0, 0, 1, 0, 0, 0}},
		"top-k":       {Sampling{Temperature: 1, TopK: 2}, []float64{0, 0, 4, 0, 3, 0}},
		"large top-k": {Sampling{Temperature: 1, TopK: 99}, probabilities},
		"top-p":       {Sampling{Temperature: 1, TopP: 0.72}, []float64{0, 0, 40, 15, 30, 0}},
		"tiny top-p":  {Sampling{Temperature: 1, TopP: 1e-9}, []float64{0, 0, 1, 0, 0, 0}},

		// The two likeliest have 0.7 of all the probability, but 0.82 of what top-k leaves.
		"both": {Sampling{Temperature: 1, TopK: 3, TopP: 0.72}, []float64{0, 0, 4, 0, 3, 0}},
	} {
		s := newSampler(c.Sampling)
		counts := make([]float64, len(logits))
		for position := range draws {
			token, err := s.next(slices.Clone(logits), position)
			if err != nil {
				t.Fatal(err)
			}
			counts[token]++
		}
		var total float64
		for _, weight := range c.weights {
			total += weight
		}
		for token, weight := range c.weights {
			p := weight / total
			require.InDelta(t, draws*p, counts[token], 4*math.Sqrt(draws*p*(1-p)), "%s, token %d", name, token)
		}
	}
}

func TestTopKFindsTheBestInAnyOrder(t *testing.T) {
	const tokens = 1000
	shuffled := rand.New(rand.NewPCG(1, 1)).Perm(tokens)
	for _, order := range [][]int{shuffled, slices.Sorted(slices.Values(shuffled))} {
		var logits []float32
		for _, logit := range order {
			logits = append(logits, float32(logit))
		}
		s := newSampler(Sampling{TopK: 7})
		s.findBest(logits)
		require.Len(t, s.best, 7)
		for rank, c := range s.best {
			require.Equal(t, tokens-1-rank, order[c.token])
		}
	}
}

func TestLogitsThatAreNotFiniteAreAnError(t *testing.T) {
	for _, bad := range []float64{math.NaN(), math.Inf(1)} {
		_, err := newSampler(Sampling{Temperature: 1}).next([]float32{1, float32(bad), 2}, 0)
		require.ErrorIs(t, err, errOverflow)
	}
}
