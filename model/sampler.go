package model

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"sync"

	"github.com/linattn/linattn/gla"
	"github.com/linattn/linattn/internal/simd"
)

// A Sampler chooses the tokens of one answer from rows of logits. Given the rows of [Model.Serve], it
// makes the draws that [Model.Generate] makes. It is not safe for concurrent use.
type Sampler struct {
	settings   Sampling
	vocabulary int

	conversation []int        // the history, the prompt and the answer so far, if a setting needs them
	isInUse      map[int]bool // which tokens the conversation has
	answerLength int
	answerCounts map[int]int // how often the answer has each token, if a setting needs that

	source rand.ChaCha8
	random *rand.Rand // draws from the source

	scores     []float32 // a copy of the logits, which the settings change; only while a token is chosen
	best       []candidate
	spanMasses []float64
}

// scoreBuffers keeps a server's waiting requests from holding a row of logits each.
var scoreBuffers = sync.Pool{New: func() any { return new(simd.Buffer) }}

// ruledOut is the logit of a token that must not be chosen.
var ruledOut = float32(math.Inf(-1))

var (
	errNotFinite   = errors.New("a logit is NaN or +Inf")
	errNoTokenLeft = errors.New("every token is ruled out")
)

// NewSampler returns a sampler for the answer to a prompt, which follows the settings' History.
// Ending the answer at an end token or a stop string is left to the caller.
func (m *Model) NewSampler(s Sampling, prompt []int) (*Sampler, error) {
	if !m.isLoaded() {
		return nil, named(errNotLoaded)
	}
	sampler, err := newSampler(s, prompt, m.Vocabulary())
	return sampler, named(err)
}

func newSampler(settings Sampling, prompt []int, vocabulary int) (*Sampler, error) {
	if err := settings.Check(); err != nil {
		return nil, err
	}
	for token, bias := range settings.Bias {
		// Ruling out a token that does not exist changes nothing, and transformers allows it.
		if token >= vocabulary && !math.IsInf(bias, -1) {
			return nil, fmt.Errorf("%w: %d has a bias, want one of the vocabulary's ids, 0 to %d",
				ErrToken, token, vocabulary-1)
		}
	}

	s := &Sampler{
		settings:     settings,
		isInUse:      map[int]bool{},
		answerCounts: map[int]int{},
		vocabulary:   vocabulary,
	}
	s.random = rand.New(&s.source)
	if !settings.needsConversation() {
		return s, nil
	}
	s.conversation = slices.Concat(settings.History, prompt)
	for _, token := range s.conversation {
		if token < 0 || token >= vocabulary {
			return nil, fmt.Errorf("%w: the history or the prompt has %d, want one of the vocabulary's ids, 0 to %d",
				ErrToken, token, vocabulary-1)
		}
		s.isInUse[token] = true
	}
	return s, nil
}

// Next chooses a token from a row of logits, and counts it as part of the answer. The position is the
// number of tokens before the new one, which is [States.Len] after the call that gave the row.
//
// The row is left as it is. To rule a token out, set its logit to -Inf.
func (s *Sampler) Next(logits []float32, position int) (int, error) {
	token, err := s.choose(logits, position)
	if err != nil {
		return 0, named(err)
	}
	s.count(token)
	return token, nil
}

func (s *Sampler) choose(logits []float32, position int) (int, error) {
	if s == nil || s.vocabulary == 0 {
		return 0, errors.New("the Sampler is nil or zero, want one from NewSampler")
	}
	if len(logits) != s.vocabulary {
		return 0, fmt.Errorf("%w: the row has %d logits, want %d", gla.ErrShape, len(logits), s.vocabulary)
	}
	if err := s.checkPosition(position); err != nil {
		return 0, err
	}

	buffer := scoreBuffers.Get().(*simd.Buffer)
	defer func() {
		s.scores = nil
		scoreBuffers.Put(buffer)
	}()
	s.scores = buffer.Floats(len(logits))
	copy(s.scores, logits)
	s.addBiases()
	s.penalize()
	s.ruleOutRepeats()
	s.ruleOutEarlyEnds()

	likeliest := argmax(s.scores)
	top := s.scores[likeliest]
	switch {
	case top == ruledOut:
		return 0, errNoTokenLeft
	case isNaN(top) || top > math.MaxFloat32:
		return 0, errNotFinite
	case s.settings.Temperature == 0:
		return likeliest, nil
	}
	s.seed(position)
	return s.sample(s.scores, top), nil
}

// checkPosition refuses to go on if a setting counts every token before a position, and some are unknown.
func (s *Sampler) checkPosition(position int) error {
	if s.settings.needsConversation() && position != len(s.conversation) {
		return fmt.Errorf("%w: RepetitionPenalty and NoRepeatNGram count all %d tokens of the conversation, "+
			"but %d are known; set Sampling.History to those that the slot saw before the prompt",
			gla.ErrOption, position, len(s.conversation))
	}
	return nil
}

func (s *Sampler) count(token int) {
	s.answerLength++
	if s.settings.PresencePenalty != 0 || s.settings.FrequencyPenalty != 0 {
		s.answerCounts[token]++
	}
	if s.settings.needsConversation() {
		s.conversation = append(s.conversation, token)
		s.isInUse[token] = true
	}
}

func (s *Sampler) addBiases() {
	for token, bias := range s.settings.Bias {
		if token < len(s.scores) {
			s.scores[token] += float32(bias)
		}
	}
}

func (s *Sampler) penalize() {
	if s.settings.penalizesRepetition() {
		penalty := float32(s.settings.RepetitionPenalty)
		for token := range s.isInUse {
			if s.scores[token] < 0 {
				s.scores[token] *= penalty
			} else {
				s.scores[token] /= penalty
			}
		}
	}
	for token, count := range s.answerCounts {
		s.scores[token] -= float32(s.settings.PresencePenalty + float64(count)*s.settings.FrequencyPenalty)
	}
}

// ruleOutRepeats rules out each token that would complete an n-gram which the conversation already has.
func (s *Sampler) ruleOutRepeats() {
	n := s.settings.NoRepeatNGram
	if n == 0 || n > len(s.conversation) {
		return
	}
	begun := s.conversation[len(s.conversation)-(n-1):]
	for last := n - 1; last < len(s.conversation); last++ {
		if slices.Equal(s.conversation[last-len(begun):last], begun) {
			s.scores[s.conversation[last]] = ruledOut
		}
	}
}

func (s *Sampler) ruleOutEarlyEnds() {
	if s.answerLength >= s.settings.MinTokens {
		return
	}
	for _, token := range s.settings.EndTokens {
		if 0 <= token && token < len(s.scores) {
			s.scores[token] = ruledOut
		}
	}
}
