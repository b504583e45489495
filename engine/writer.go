package engine

import (
	"fmt"
	"maps"
	"slices"

	"github.com/linattn/linattn/internal/answer"
	"github.com/linattn/linattn/internal/grammar"
	"github.com/linattn/linattn/model"
)

// A writer turns rows of logits into the events of one answer.
type writer struct {
	sampler   *model.Sampler
	endTokens []int
	matcher   *grammar.Matcher // or nil, if any text will do
	text      *answer.Decoder

	wantsLogProbs bool
	topLogProbs   int
}

func (e *Engine) newWriter(r Request) (*writer, error) {
	sampling := r.Sampling
	sampling.Bias = maps.Clone(sampling.Bias)
	sampling.EndTokens = slices.Clone(sampling.EndTokens)
	if len(sampling.EndTokens) == 0 {
		sampling.EndTokens = e.tokenizer.EndTokens()
	}
	sampler, err := e.model.NewSampler(sampling, r.Prompt)
	if err != nil {
		return nil, err
	}
	text, err := answer.NewDecoder(e.tokenizer, r.Prompt, r.Raw, sampling.StopStrings)
	if err != nil {
		return nil, err
	}
	var matcher *grammar.Matcher
	if r.Grammar != nil {
		matcher, err = e.newMatcher(r, sampling.EndTokens)
		if err != nil {
			return nil, err
		}
	}
	return &writer{
		matcher:       matcher,
		sampler:       sampler,
		endTokens:     sampling.EndTokens,
		text:          text,
		wantsLogProbs: r.LogProbs || r.TopLogProbs > 0,
		topLogProbs:   r.TopLogProbs,
	}, nil
}

// next draws the token at a position, and may overwrite the logits. For an end token, the event has NoToken.
func (w *writer) next(logits []float32, position int) (Event, error) {
	token, err := w.choose(logits, position)
	if err != nil || slices.Contains(w.endTokens, token) {
		return Event{Token: NoToken}, err
	}

	text := w.text.Add(token)
	event := Event{Token: token, Thinking: text.Thinking, Content: text.Content}
	if w.wantsLogProbs {
		model.LogSoftmax(logits)
		event.LogProb = float64(logits[token])
		for _, likely := range model.Likeliest(logits, w.topLogProbs) {
			event.Likeliest = append(event.Likeliest, Candidate{Token: likely, LogProb: float64(logits[likely])})
		}
	}
	return event, nil
}

func (w *writer) choose(logits []float32, position int) (int, error) {
	if w.matcher == nil {
		return w.sampler.Next(logits, position)
	}
	w.matcher.Mask(logits)
	token, err := w.sampler.Next(logits, position)
	if err != nil {
		return 0, err
	}
	next, isAllowed := w.matcher.Next(token)
	if !isAllowed {
		return 0, fmt.Errorf("the grammar refuses token %d, which its mask has allowed", token)
	}
	*w.matcher = next
	return token, next.CheckLoad()
}

// last returns the event that ends the answer, with the text that was held back.
func (w *writer) last(end End) Event {
	text := w.text.Flush()
	if w.text.Stopped() {
		end = AtStopString // What was held back may have completed one.
	}
	return Event{Token: NoToken, Thinking: text.Thinking, Content: text.Content, End: end}
}
