package model

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

func samplerFor(t *testing.T, s Sampling, prompt []int, logits []float32) *Sampler {
	sampler, err := newSampler(s, prompt, len(logits))
	require.NoError(t, err)
	return sampler
}

// answerTo returns the tokens that a sampler chooses if every row has the same logits.
func answerTo(t *testing.T, s Sampling, prompt []int, logits []float32, length int) (answer []int) {
	sampler := samplerFor(t, s, prompt, logits)
	for i := range length {
		token, err := sampler.Next(logits, len(s.History)+len(prompt)+i)
		require.NoError(t, err)
		answer = append(answer, token)
	}
	return answer
}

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

		"min-p":       {Sampling{Temperature: 1, MinP: 0.3}, []float64{0, 0, 40, 15, 30, 0}},
		"cold min-p":  {Sampling{Temperature: 0.5, MinP: 0.3}, []float64{0, 0, 16, 0, 9, 0}},
		"whole min-p": {Sampling{Temperature: 1, MinP: 1}, []float64{0, 0, 1, 0, 0, 0}},

		// If min-p came first, top-p would keep only two.
		"top-p, then min-p": {Sampling{Temperature: 1, TopP: 0.72, MinP: 0.3}, []float64{0, 0, 40, 15, 30, 0}},

		"bias": {
			Sampling{Temperature: 1, Bias: map[int]float64{1: math.Log(4), 2: math.Inf(-1), 99: math.Inf(-1)}},
			[]float64{10, 20, 0, 15, 30, 0},
		},
	} {
		counts := make([]float64, len(logits))
		for _, token := range answerTo(t, c.Sampling, nil, logits, draws) {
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
		best := Likeliest(logits, 7)
		require.Len(t, best, 7)
		for rank, token := range best {
			require.Equal(t, tokens-1-rank, order[token])
		}
	}
}

func TestPenaltiesCountTheRightTokens(t *testing.T) {
	positive, negative := []float32{10, 8, 7, 1}, []float32{-10, -12, -13, -50}
	prompt := []int{1}
	for name, c := range map[string]struct {
		Sampling
		logits []float32
		want   []int
	}{
		"repetition":           {Sampling{RepetitionPenalty: 2}, positive, []int{0, 2, 0, 0}},
		"negative repetition":  {Sampling{RepetitionPenalty: 2}, negative, []int{0, 2, 0, 0}},
		"history":              {Sampling{RepetitionPenalty: 2, History: []int{0, 0}}, positive, []int{2, 0, 0, 0}},
		"bias before that":     {Sampling{RepetitionPenalty: 2, Bias: map[int]float64{1: 8}}, positive, []int{0, 1, 1}},
		"presence":             {Sampling{PresencePenalty: 4, History: []int{0}}, positive, []int{0, 1, 2, 0, 0}},
		"frequency":            {Sampling{FrequencyPenalty: 1.25}, positive, []int{0, 0, 1, 0, 2, 1}},
		"no repeated token":    {Sampling{NoRepeatNGram: 1}, positive, []int{0, 2, 3}},
		"no repeated pair":     {Sampling{NoRepeatNGram: 2}, positive, []int{0, 0, 1, 1, 2, 0}},
		"no end before two":    {Sampling{MinTokens: 2, EndTokens: []int{0, 99}}, positive, []int{1, 1, 0}},
		"n-gram past the text": {Sampling{NoRepeatNGram: 9}, positive, []int{0, 0, 0}},
	} {
		require.Equal(t, c.want, answerTo(t, c.Sampling, prompt, c.logits, len(c.want)), name)
	}
}

func TestSamplerRefusesWhatItCannotChooseFrom(t *testing.T) {
	for _, bad := range []float64{math.NaN(), math.Inf(1)} {
		logits := []float32{1, float32(bad), 2}
		_, err := samplerFor(t, Sampling{Temperature: 1}, nil, logits).Next(logits, 0)
		require.ErrorIs(t, err, errNotFinite)
	}
	none := []float32{ruledOut, ruledOut}
	_, err := samplerFor(t, Sampling{Temperature: 1}, nil, none).Next(none, 0)
	require.ErrorIs(t, err, errNoTokenLeft)
	_, err = samplerFor(t, Sampling{}, nil, none).Next([]float32{1, 2, 3}, 0)
	require.ErrorContains(t, err, "the row has 3 logits, want 2")
	_, err = new(Sampler).Next(nil, 0)
	require.ErrorContains(t, err, "want one from NewSampler")

	for _, s := range []Sampling{{Bias: map[int]float64{2: 1}}, {RepetitionPenalty: 2, History: []int{2}}} {
		_, err = newSampler(s, nil, 2)
		require.ErrorIs(t, err, ErrToken)
	}
}

func TestLogSoftmax(t *testing.T) {
	const tokens = 3000
	const total = tokens * (tokens - 1) / 2
	logits := make([]float32, tokens)
	for token := range logits {
		logits[token] = float32(math.Log(float64(token)) + 100)
	}
	LogSoftmax(logits)
	require.Equal(t, ruledOut, logits[0])
	for token := 1; token < tokens; token++ {
		require.InDelta(t, math.Log(float64(token)/total), logits[token], 1e-5)
	}
	require.Len(t, Likeliest(logits, math.MaxInt), tokens-1)
	require.Empty(t, Likeliest(logits, 0))
}

// Tokens that are ruled out change nothing, wherever the others lie among the spans of a row.
func TestAWideRowGivesTheDrawsOfItsPossibleTokens(t *testing.T) {
	places := []int{3, spanLength - 1, spanLength, 3*spanLength + 17, 4*spanLength + 20}
	narrow := []float32{0.5, -1, 1.5, 2, 1}
	wide := slices.Repeat([]float32{ruledOut}, 4*spanLength+21)
	for i, place := range places {
		wide[place] = narrow[i]
	}
	for _, s := range []Sampling{{}, {Temperature: 1}, {Temperature: 2, TopP: 0.7}, {Temperature: 1, TopK: 2}} {
		want := answerTo(t, s, nil, narrow, 100)
		for i, token := range want {
			want[i] = places[token]
		}
		require.Equal(t, want, answerTo(t, s, nil, wide, 100), "%+v", s)
	}

	for _, place := range places {
		broken := make([]float32, len(wide))
		broken[place] = float32(math.NaN())
		_, err := samplerFor(t, Sampling{}, nil, broken).Next(broken, 0)
		require.ErrorIs(t, err, errNotFinite, place)
	}

	LogSoftmax(narrow)
	LogSoftmax(wide)
	for i, place := range places {
		require.InDelta(t, narrow[i], wide[place], 1e-6)
	}
}
