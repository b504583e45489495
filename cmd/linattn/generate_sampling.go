package main

import (
	"errors"
	"flag"
	"maps"
	"math/rand/v2"
	"strconv"
	"strings"

	"github.com/linattn/linattn/model"
)

func (f *generateFlags) defineSampling() {
	const fromFolder = " (default: from generation_config.json)"
	set, s := f.set, &f.sampling
	set.Float64Var(&s.Temperature, "temperature", 0, "divide the logits by `T`; 0 is greedy"+fromFolder)
	set.IntVar(&s.TopK, "top-k", 0, "draw from the `K` likeliest tokens; 0 is all"+fromFolder)
	set.Float64Var(&s.TopP, "top-p", 0, "draw from the likeliest tokens that sum to `P`"+fromFolder)
	set.Float64Var(&s.MinP, "min-p", 0, "draw from the tokens at least `P` times as likely as the best"+fromFolder)
	set.Float64Var(&s.RepetitionPenalty, "repetition-penalty", 0,
		"lower the logits of the tokens in the conversation by a factor of `X`; 1 is none"+fromFolder)
	set.Float64Var(&s.PresencePenalty, "presence-penalty", 0,
		"subtract `X` from the logits of the tokens that the answer already has"+fromFolder)
	set.Float64Var(&s.FrequencyPenalty, "frequency-penalty", 0,
		"subtract `X` from a token's logit for each time that the answer has it"+fromFolder)
	set.IntVar(&s.NoRepeatNGram, "no-repeat-ngram", 0, "let no run of `N` tokens come twice; 0 lets all"+fromFolder)
	set.IntVar(&s.MinTokens, "min-tokens", 0, "choose no end token before the answer has `N` tokens"+fromFolder)
	set.Func("bias", "with `ID=X`, add X to that token's logit; -inf rules it out; may be repeated", f.addBias)
	set.Func("stop", "end the answer before this `text`; may be repeated"+fromFolder, f.addStopString)
	set.Uint64Var(&s.Seed, "seed", 0, "the `number` that settles the draws (default: a random one)")
}

func (f *generateFlags) addBias(text string) error {
	tokenText, biasText, _ := strings.Cut(text, "=")
	token, tokenErr := strconv.Atoi(tokenText)
	bias, biasErr := strconv.ParseFloat(biasText, 64)
	if tokenErr != nil || biasErr != nil {
		return errors.New("want a token's id and a number, as in 198=-2.5")
	}
	if f.sampling.Bias == nil {
		f.sampling.Bias = map[int]float64{}
	}
	f.sampling.Bias[token] = bias
	return nil
}

func (f *generateFlags) addStopString(text string) error {
	f.sampling.StopStrings = append(f.sampling.StopStrings, text)
	return nil
}

// override returns a folder's sampling settings with those that the flags give.
func (f *generateFlags) override(s model.Sampling) model.Sampling {
	s.Seed = uint64(rand.Uint32()) // short enough to be typed again
	f.set.Visit(func(given *flag.Flag) {
		switch given.Name {
		case "temperature":
			s.Temperature = f.sampling.Temperature
		case "top-k":
			s.TopK = f.sampling.TopK
		case "top-p":
			s.TopP = f.sampling.TopP
		case "min-p":
			s.MinP = f.sampling.MinP
		case "repetition-penalty":
			s.RepetitionPenalty = f.sampling.RepetitionPenalty
		case "presence-penalty":
			s.PresencePenalty = f.sampling.PresencePenalty
		case "frequency-penalty":
			s.FrequencyPenalty = f.sampling.FrequencyPenalty
		case "no-repeat-ngram":
			s.NoRepeatNGram = f.sampling.NoRepeatNGram
		case "min-tokens":
			s.MinTokens = f.sampling.MinTokens
		case "bias":
			// The folder's biases stay for the tokens that no flag names.
			biases := map[int]float64{}
			maps.Copy(biases, s.Bias)
			maps.Copy(biases, f.sampling.Bias)
			s.Bias = biases
		case "stop":
			s.StopStrings = f.sampling.StopStrings
		case "seed":
			s.Seed = f.sampling.Seed
		}
	})
	return s
}
