package model

import (
	"fmt"
	"math"

	"github.com/linattn/linattn/internal/operand"
)

// Sampling says how [Model.Generate] and a [Sampler] choose each token, and when an answer ends. The zero
// value is greedy, and never stops by itself. [ReadSampling] returns what a model's authors chose.
//
// The settings apply in the order of transformers: Bias, RepetitionPenalty, the other two penalties,
// Temperature, TopK, TopP and MinP.
type Sampling struct {
	_ struct{}

	// Temperature divides the logits. With 0, the token with the highest logit is taken.
	Temperature float64

	// TopK keeps only so many of the likeliest tokens. 0 keeps them all.
	TopK int

	// TopP keeps only the likeliest tokens that together have this probability. 0 keeps them all, as 1 does.
	TopP float64

	// MinP keeps only the tokens that have at least this share of the likeliest one's probability.
	MinP float64

	// Bias is added to the logits of some tokens. -Inf rules a token out.
	Bias map[int]float64

	// RepetitionPenalty divides the logit of each token that the conversation has, or multiplies it if it
	// is negative. The conversation is the History, the prompt and the answer. 0 changes nothing, as 1 does.
	RepetitionPenalty float64

	// PresencePenalty is subtracted from the logit of each token that the answer has.
	PresencePenalty float64

	// FrequencyPenalty is subtracted from a token's logit once for each time that the answer has it.
	FrequencyPenalty float64

	// NoRepeatNGram keeps any run of so many tokens from coming twice in the conversation. 0 allows all.
	NoRepeatNGram int

	// History is every token that the slot saw before the prompt, since a slot does not keep them. Only
	// RepetitionPenalty and NoRepeatNGram need it, and with those a history of the wrong length is an error.
	History []int

	// Seed and a token's position in the slot settle the random draws for that token.
	Seed uint64

	// EndTokens end an answer.
	EndTokens []int

	// MinTokens rules the end tokens out until the answer has so many tokens.
	MinTokens int

	// StopStrings end an answer's text. Generate sees no text and refuses them, so move them to a [Stopper].
	StopStrings []string

	// drawErr names a setting of the folder that is not supported, and that matters only to random draws.
	drawErr error
}

// Check returns an error if a setting is out of range. That wraps gla.ErrOption. With a temperature above 0,
// it also refuses a way to draw that [ReadSampling] found in the folder and that is not supported.
func (s Sampling) Check() error {
	if err := s.checkRanges(); err != nil {
		return err
	}
	if s.Temperature > 0 {
		return s.drawErr
	}
	return nil
}

func (s Sampling) checkRanges() error {
	const largest = math.MaxFloat32
	within := func(x, least, greatest float64) bool { return least <= x && x <= greatest }
	switch {
	case !within(s.Temperature, 0, largest):
		return outOfRange("the temperature", s.Temperature, "a finite number from 0 up")
	case s.TopK < 0:
		return outOfRange("top-k", s.TopK, "at least 1, or 0 for all tokens")
	case !within(s.TopP, 0, 1):
		return outOfRange("top-p", s.TopP, "a number from 0 to 1")
	case !within(s.MinP, 0, 1):
		return outOfRange("min-p", s.MinP, "a number from 0 to 1")
	case !within(s.RepetitionPenalty, 0, largest):
		return outOfRange("the repetition penalty", s.RepetitionPenalty, "a finite number from 0 up")
	case !within(s.PresencePenalty, -largest, largest):
		return outOfRange("the presence penalty", s.PresencePenalty, "a finite number")
	case !within(s.FrequencyPenalty, -largest, largest):
		return outOfRange("the frequency penalty", s.FrequencyPenalty, "a finite number")
	case s.NoRepeatNGram < 0:
		return outOfRange("the length of n-grams that may not repeat", s.NoRepeatNGram, "at least 1, or 0 for none")
	case s.MinTokens < 0:
		return outOfRange("the least number of tokens", s.MinTokens, "a number from 0 up")
	}
	for token, bias := range s.Bias {
		if token < 0 {
			return outOfRange("a token with a bias", token, "an id from 0 up")
		}
		if !within(bias, math.Inf(-1), largest) {
			return outOfRange(fmt.Sprint("the bias of token ", token), bias, "a finite number or -Inf")
		}
	}
	return checkStopStrings(s.StopStrings)
}

func outOfRange(name string, value any, want string) error {
	return fmt.Errorf("%w: %s is %v, want %s", operand.ErrOption, name, value, want)
}

func (s Sampling) penalizesRepetition() bool {
	return s.RepetitionPenalty != 0 && s.RepetitionPenalty != 1
}

func (s Sampling) needsConversation() bool { return s.penalizesRepetition() || s.NoRepeatNGram > 0 }
