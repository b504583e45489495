package openai

import (
	"maps"
	"math"
	"math/rand/v2"

	"github.com/linattn/linattn/internal/checkpoint/untrusted"
	"github.com/linattn/linattn/model"
)

// readSampling returns the default settings with those that a request gives.
func readSampling(p *parameters, s model.Sampling) model.Sampling {
	takeWithin(p, "temperature", &s.Temperature, 0, 2)
	takeWithin(p, "presence_penalty", &s.PresencePenalty, -2, 2)
	takeWithin(p, "frequency_penalty", &s.FrequencyPenalty, -2, 2)

	// These are not OpenAI's, but vLLM's.
	takeWithin(p, "min_p", &s.MinP, 0, 1)
	takeWithin(p, "repetition_penalty", &s.RepetitionPenalty, 0.01, 100)
	takeWithin(p, "min_tokens", &s.MinTokens, 0, math.MaxInt32)
	takeWithin(p, "top_k", &s.TopK, -1, math.MaxInt32)
	s.TopK = max(s.TopK, 0) // Both -1 and 0 keep all tokens.

	// To a sampler 0 means all tokens, where the protocol means the fewest.
	if takeWithin(p, "top_p", &s.TopP, 0, 1) && s.TopP == 0 {
		s.TopK = 1
	}

	seed := rand.Int64()
	p.take("seed", &seed)
	s.Seed = uint64(seed)

	var stops oneOrMore[string]
	if p.take("stop", &stops) {
		s.StopStrings = append(stops, s.StopStrings...)
		if _, err := model.NewStopper(s.StopStrings); err != nil {
			p.fail(invalid("stop", "%w", err))
		}
	}
	s.Bias = readBias(p, s.Bias)
	return s
}

// mostBiases keeps a request small, since each of its choices has a copy of them.
const mostBiases = 1024

func readBias(p *parameters, defaults map[int]float64) map[int]float64 {
	var given map[int]float64
	if !p.take("logit_bias", &given) {
		return defaults
	}
	if len(given) > mostBiases {
		p.fail(invalid("logit_bias", "it is %w of %d tokens", untrusted.ErrLimit, mostBiases))
	}
	for token, bias := range given {
		if token < 0 || math.Abs(bias) > 100 {
			p.fail(invalid("logit_bias", "token %d has %v, want an id from 0 up with -100 to 100", token, bias))
		}
	}
	biases := map[int]float64{}
	maps.Copy(biases, defaults)
	maps.Copy(biases, given)
	return biases
}
