package model

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"slices"

	"github.com/linattn/linattn/internal/checkpoint"
)

// ReadSampling returns the settings in a folder's generation_config.json, with the defaults of
// transformers: greedy unless do_sample is true, and a TopK of 50. A setting there that would change the
// tokens and is not supported, such as num_beams, is an error that names it. One that matters only to
// random draws, such as typical_p, is left for [Sampling.Check], so that the model can still run greedily.
//
// The end tokens are those of config.json, those of generation_config.json, and any that are given.
// Pass the tokenizer's EndTokens, since all three can differ.
func ReadSampling(dir string, endTokens ...int) (Sampling, error) {
	s, err := checkpoint.Load(dir, func(source *checkpoint.Source) (Sampling, error) {
		return readSampling(source, endTokens)
	})
	if err != nil {
		return Sampling{}, named(err)
	}
	return s, nil
}

func readSampling(source *checkpoint.Source, endTokens []int) (Sampling, error) {
	config, err := source.Config()
	if err != nil {
		return Sampling{}, err
	}
	generation, err := source.GenerationConfig()
	if err != nil {
		return Sampling{}, err
	}

	s := samplingOf(generation)
	s.EndTokens = slices.Clone(endTokens)
	for _, c := range []*checkpoint.Config{config, config.Object("text_config"), generation} {
		s.EndTokens = append(s.EndTokens, c.IntOrInts("eos_token_id")...)
	}
	slices.Sort(s.EndTokens)
	s.EndTokens = slices.Compact(s.EndTokens)
	s.Bias = readBias(generation, s.EndTokens)

	refuseOtherSearches(generation, s)
	refuseOtherProcessors(generation)
	s.drawErr = otherDraws(generation)
	if err := s.checkRanges(); err != nil {
		return Sampling{}, fmt.Errorf("%s: %w", generation.Path(), err)
	}
	return s, cmp.Or(config.Err(), generation.Err())
}

// samplingOf reads the keys that each have a field of their own.
func samplingOf(c *checkpoint.Config) Sampling {
	s := Sampling{
		TopK:              readCount(c, "top_k", 50),
		TopP:              c.Float("top_p", 1),
		MinP:              c.Float("min_p", 0),
		RepetitionPenalty: c.Float("repetition_penalty", 0),
		PresencePenalty:   c.Float("presence_penalty", 0),
		FrequencyPenalty:  c.Float("frequency_penalty", 0),
		NoRepeatNGram:     readCount(c, "no_repeat_ngram_size", 0),
		MinTokens:         readCount(c, "min_new_tokens", 0),
	}
	if s.TopP == 0 {
		s.TopK = 1 // transformers then keeps only the likeliest token, where a TopP of 0 keeps them all
	}
	if c.Bool("do_sample", false) {
		s.Temperature = c.Float("temperature", 1)
	}
	if single, isString := checkpoint.Decode[any](c, "stop_strings", nil, "strings").(string); isString {
		s.StopStrings = []string{single}
	} else {
		s.StopStrings = c.Strings("stop_strings")
	}
	return s
}

// readCount reads a whole number, which may be written as 20.0. A negative one turns its setting off, as 0 does.
func readCount(c *checkpoint.Config, key string, fallback float64) int {
	count := c.Float(key, fallback)
	if count != math.Trunc(count) {
		c.Refuse(key, "want a whole number")
	}
	return int(min(max(count, 0), math.MaxInt32))
}

// readBias gathers the three keys that add to the logits of single tokens, or rule them out.
func readBias(c *checkpoint.Config, endTokens []int) map[int]float64 {
	const wantSingle = "want one token in each entry: longer sequences are not supported"
	biases := map[int]float64{}
	for _, entry := range checkpoint.Decode[[]sequenceBias](c, "sequence_bias", nil, "a list of [[id], bias]") {
		if len(entry.tokens) != 1 {
			c.Refuse("sequence_bias", wantSingle)
			continue
		}
		biases[entry.tokens[0]] = float64(entry.bias)
	}
	for _, word := range checkpoint.Decode[[][]int](c, "bad_words_ids", nil, "a list of lists of ids") {
		if len(word) != 1 {
			c.Refuse("bad_words_ids", wantSingle)
			continue
		}
		if !slices.Contains(endTokens, word[0]) {
			biases[word[0]] = math.Inf(-1)
		}
	}
	for _, token := range c.Ints("suppress_tokens") {
		biases[token] = math.Inf(-1)
	}
	if len(biases) == 0 {
		return nil
	}
	return biases
}

type sequenceBias struct {
	tokens []int
	bias   checkpoint.Number
}

// UnmarshalJSON reads the pair that transformers writes.
func (b *sequenceBias) UnmarshalJSON(data []byte) error {
	return json.Unmarshal(data, &[2]any{&b.tokens, &b.bias})
}

const notSupported = "want no such key: it is not supported"

// refuseOtherSearches refuses the keys with which transformers would not choose one token after another.
// The other keys of those searches, such as length_penalty, do nothing alone.
func refuseOtherSearches(c *checkpoint.Config, s Sampling) {
	refuseUnless(c, 1, "num_beams")
	if !c.Bool("do_sample", false) && s.TopK > 1 {
		refuseUnless(c, 0, "penalty_alpha")
	}
	refuseUnlessEmpty(c, "constraints", "force_words_ids", "dola_layers")
}

// refuseOtherProcessors refuses the keys with which transformers would change the prompt or the logits
// in ways that [Sampling] lacks.
func refuseOtherProcessors(c *checkpoint.Config) {
	refuseUnless(c, 1, "guidance_scale", "encoder_repetition_penalty")
	refuseUnless(c, 0, "encoder_no_repeat_ngram_size")
	refuseUnlessEmpty(c, "begin_suppress_tokens", "forced_bos_token_id", "forced_eos_token_id",
		"exponential_decay_length_penalty", "watermarking_config")
	for _, key := range []string{"token_healing", "force_bos_token_to_be_generated"} {
		if c.Bool(key, false) {
			c.Refuse(key, notSupported)
		}
	}
	// Every prompt has a token, and min_new_tokens takes this key's place.
	if c.Float("min_length", 0) > 1 && !c.Has("min_new_tokens") {
		c.Refuse("min_length", "want min_new_tokens in its place")
	}
}

func refuseUnless(c *checkpoint.Config, neutral float64, keys ...string) {
	for _, key := range keys {
		if c.Float(key, neutral) != neutral {
			c.Refuse(key, notSupported)
		}
	}
}

// refuseUnlessEmpty refuses keys that are anything but null or an empty list.
func refuseUnlessEmpty(c *checkpoint.Config, keys ...string) {
	for _, key := range keys {
		if len(checkpoint.Decode[[]json.RawMessage](c, key, nil, "no such key: it is not supported")) > 0 {
			c.Refuse(key, notSupported)
		}
	}
}

// otherDraws returns an error for a key with which transformers would draw from fewer tokens.
func otherDraws(c *checkpoint.Config) error {
	for _, key := range []string{"typical_p", "top_h", "epsilon_cutoff", "eta_cutoff"} {
		share := c.Float(key, 0)
		keepsAll := share <= 0 || share >= 1
		if key == "top_h" {
			keepsAll = share <= 0 // A top_h of 1 still keeps no more than 100 tokens.
		}
		if !keepsAll {
			return fmt.Errorf("%s: %s is %v, which is not supported; remove it, or use a temperature of 0",
				c.Path(), key, share)
		}
	}
	return nil
}
