package model_test

import (
	"math"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/linattn/linattn/model"
)

// readSampling reads a generation_config.json with these keys, beside a config whose end token is 2.
func readSampling(t *testing.T, keys string) (model.Sampling, error) {
	return model.ReadSampling(copyOf(t, "qwen3_5").Write("generation_config.json", "{"+keys+"}").Dir, 9)
}

func TestReadSampling(t *testing.T) {
	ends := []int{2, 9}
	defaults := model.Sampling{TopK: 50, TopP: 1, EndTokens: ends}
	s, err := model.ReadSampling(dirOf("qwen3_5"), 9)
	require.NoError(t, err)
	require.Equal(t, defaults, s)

	never := math.Inf(-1)
	for keys, want := range map[string]model.Sampling{
		`"do_sample": true, "temperature": 0.6, "top_k": 20.0, "top_p": 0.9, "min_p": 0.1`: {
			Temperature: 0.6, TopK: 20, TopP: 0.9, MinP: 0.1, EndTokens: ends,
		},
		`"repetition_penalty": 1.1, "presence_penalty": 1.5, "frequency_penalty": 2, "no_repeat_ngram_size": 3`: {
			TopK: 50, TopP: 1, EndTokens: ends,
			RepetitionPenalty: 1.1, PresencePenalty: 1.5, FrequencyPenalty: 2, NoRepeatNGram: 3,
		},
		`"sequence_bias": [[[1], 2.5], [[3], 1.0]], "bad_words_ids": [[2], [3]], "suppress_tokens": [4]`: {
			TopK: 50, TopP: 1, EndTokens: ends, Bias: map[int]float64{1: 2.5, 3: never, 4: never},
		},
		`"do_sample": true, "eos_token_id": 5`:       {Temperature: 1, TopK: 50, TopP: 1, EndTokens: []int{2, 5, 9}},
		`"temperature": 0.6, "eos_token_id": [9, 4]`: {TopK: 50, TopP: 1, EndTokens: []int{2, 4, 9}},

		`"do_sample": true, "top_p": 0`:           {Temperature: 1, TopK: 1, EndTokens: ends},
		`"do_sample": true, "penalty_alpha": 0.6`: {Temperature: 1, TopK: 50, TopP: 1, EndTokens: ends},
		`"min_new_tokens": 4, "min_length": 30`:   {TopK: 50, TopP: 1, MinTokens: 4, EndTokens: ends},
		`"top_k": -1, "stop_strings": "."`:        {TopP: 1, StopStrings: []string{"."}, EndTokens: ends},
		`"top_k": 0, "stop_strings": ["a", "b"]`:  {TopP: 1, StopStrings: []string{"a", "b"}, EndTokens: ends},

		`"num_beams": 1, "typical_p": 1.0, "epsilon_cutoff": 0.0, "eta_cutoff": 0, "guidance_scale": 1,
		"encoder_repetition_penalty": 1.0, "encoder_no_repeat_ngram_size": 0, "min_length": 1, "top_h": null,
		"suppress_tokens": [], "begin_suppress_tokens": [], "bad_words_ids": [], "sequence_bias": [],
		"token_healing": false, "watermarking_config": null, "length_penalty": 2.0, "max_new_tokens": 9`: defaults,
	} {
		s, err := readSampling(t, keys)
		require.NoError(t, err)
		require.Equal(t, want, s, keys)
	}
}

func TestReadSamplingRefusesKeysByName(t *testing.T) {
	for _, setting := range []string{
		`"num_beams": 4`, `"penalty_alpha": 0.6`, `"dola_layers": "high"`, `"force_words_ids": [[1]]`,
		`"constraints": [{}]`, `"guidance_scale": 2`, `"encoder_repetition_penalty": 1.2`,
		`"encoder_no_repeat_ngram_size": 2`, `"watermarking_config": {}`, `"begin_suppress_tokens": [1]`,
		`"forced_bos_token_id": 0`, `"forced_eos_token_id": 2`, `"force_bos_token_to_be_generated": true`,
		`"exponential_decay_length_penalty": [5,1.5]`, `"token_healing": true`, `"min_length": 30`,
		`"bad_words_ids": [[1,3]]`, `"sequence_bias": [[[1,3],2.0]]`, `"sequence_bias": [1]`,
		`"top_k": 2.5`, `"eos_token_id": "x"`, `"stop_strings": 1`,
	} {
		_, err := readSampling(t, setting)
		key, value, _ := strings.Cut(setting[1:], `": `)
		require.ErrorContains(t, err, "generation_config.json: "+key+" is "+value)
	}
	_, err := readSampling(t, `"top_p": 2`)
	require.ErrorContains(t, err, "generation_config.json: option out of range: top-p is 2")
	_, err = readSampling(t, `"`)
	require.ErrorContains(t, err, "generation_config.json")
}

func TestOtherWaysToDrawBlockOnlyDraws(t *testing.T) {
	for _, key := range []string{"typical_p", "top_h", "epsilon_cutoff", "eta_cutoff"} {
		s, err := readSampling(t, `"do_sample": true, "`+key+`": 0.5`)
		require.NoError(t, err)
		require.ErrorContains(t, s.Check(), key+" is 0.5")
		s.Temperature = 0
		require.NoError(t, s.Check())
	}
}
