package model

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"

	"github.com/linattn/linattn/internal/checkpoint"
	"github.com/linattn/linattn/internal/operand"
)

// Sampling says how [Model.Generate] chooses each token, and when it stops. The zero value is greedy,
// and never stops by itself. [ReadSampling] returns what a model's authors chose.
//
// The penalty comes first, then the temperature, TopK and TopP.
type Sampling struct {
	_ struct{}

	// Temperature divides the logits. With 0, the token with the highest logit is taken.
	Temperature float64

	// TopK keeps only so many of the likeliest tokens. 0 keeps them all.
	TopK int

	// TopP keeps only the likeliest tokens that together have this probability. 0 keeps them all, as 1 does.
	TopP float64

	// PresencePenalty is subtracted from the logit of each token that this generation has yielded.
	PresencePenalty float64

	// Seed and a token's position in the slot settle the random draws for that token.
	Seed uint64

	// EndTokens end a generation.
	EndTokens []int
}

// Check returns an error if a setting is out of range. That wraps gla.ErrOption.
func (s Sampling) Check() error {
	refuse := func(name string, value any, want string) error {
		return fmt.Errorf("%w: %s is %v, want %s", operand.ErrOption, name, value, want)
	}
	within := func(x, least, greatest float64) bool { return least <= x && x <= greatest }
	switch {
	case !within(s.Temperature, 0, math.MaxFloat32):
		return refuse("the temperature", s.Temperature, "a finite number from 0 up")
	case s.TopK < 0:
		return refuse("top-k", s.TopK, "at least 1, or 0 for all tokens")
	case !within(s.TopP, 0, 1):
		return refuse("top-p", s.TopP, "a number from 0 to 1")
	case !within(s.PresencePenalty, -math.MaxFloat32, math.MaxFloat32):
		return refuse("the presence penalty", s.PresencePenalty, "a finite number")
	}
	return nil
}

// ReadSampling returns the settings in a folder's generation_config.json, with the defaults of
// transformers: greedy unless do_sample is true, and a TopK of 50. A setting there that would change the
// tokens and is not supported, such as repetition_penalty, is an error that names it.
//
// The end tokens are those of config.json, those of generation_config.json, and any that are given.
// Pass the tokenizer's EndTokens, since all three can differ.
func ReadSampling(dir string, endTokens ...int) (Sampling, error) {
	s, err := readSampling(dir, endTokens)
	if err != nil {
		return Sampling{}, named(err)
	}
	return s, nil
}

func readSampling(dir string, endTokens []int) (Sampling, error) {
	config, err := checkpoint.ReadConfig(dir)
	if err != nil {
		return Sampling{}, err
	}
	// Before there were generation configs, their keys were in the model's config.
	generation := config
	path := filepath.Join(dir, "generation_config.json")
	if _, err := os.Lstat(path); !errors.Is(err, fs.ErrNotExist) {
		generation, err = checkpoint.ReadConfigFile(path)
		if err != nil {
			return Sampling{}, err
		}
	}

	s := Sampling{
		TopK:            generation.Int("top_k", 50, 0, math.MaxInt32),
		TopP:            generation.Float("top_p", 1),
		PresencePenalty: generation.Float("presence_penalty", 0),
		EndTokens:       slices.Clone(endTokens),
	}
	if s.TopP == 0 {
		s.TopK = 1 // transformers then keeps only the likeliest token, where a TopP of 0 keeps them all
	}
	if generation.Bool("do_sample", false) {
		s.Temperature = generation.Float("temperature", 1)
	}
	for _, c := range []*checkpoint.Config{config, config.Object("text_config"), generation} {
		s.EndTokens = append(s.EndTokens, c.IntOrInts("eos_token_id")...)
	}
	slices.Sort(s.EndTokens)
	s.EndTokens = slices.Compact(s.EndTokens)

	refuseOtherSampling(generation)
	if err := s.Check(); err != nil {
		return Sampling{}, fmt.Errorf("%s: %w", generation.Path(), err)
	}
	return s, cmp.Or(config.Err(), generation.Err())
}

// refuseOtherSampling refuses the settings with which transformers would choose other tokens.
func refuseOtherSampling(c *checkpoint.Config) {
	const advice = "want no such key: it is not supported"
	for _, key := range []string{"repetition_penalty", "typical_p", "num_beams", "guidance_scale"} {
		if c.Float(key, 1) != 1 {
			c.Refuse(key, advice)
		}
	}
	for _, key := range []string{
		"min_p", "top_h", "epsilon_cutoff", "eta_cutoff", "frequency_penalty", "penalty_alpha",
		"no_repeat_ngram_size", "min_length", "min_new_tokens",
	} {
		if c.Float(key, 0) != 0 {
			c.Refuse(key, advice)
		}
	}
	for _, key := range []string{
		"bad_words_ids", "suppress_tokens", "begin_suppress_tokens", "sequence_bias", "stop_strings",
		"forced_bos_token_id", "forced_eos_token_id", "exponential_decay_length_penalty",
	} {
		if c.Has(key) {
			c.Refuse(key, advice)
		}
	}
}
