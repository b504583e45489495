package engine

import (
	"fmt"

	"github.com/linattn/linattn/pool"
)

// A job is a request that has been accepted. From then on, only the scheduler uses it.
type job struct {
	stream  *Stream
	writer  *writer
	drafter drafter
	salt    salt

	tokens       []int // the prompt, and the answer so far
	promptLength int
	maxLength    int // of the tokens

	slot int // or pool.None while it waits
	seen int // how many of the tokens its slot has seen

	hasBegun    bool  // It has been given a slot at some time.
	isAnswering bool  // Its slot has seen the prompt.
	cached      int   // how many tokens it began with
	lastPiece   int64 // the batch that last had a piece of its prompt

	// branches are the cuts at which its tokens part from those of other requests.
	branches []int

	// While a job waits for a leader to read a prefix that both have, meeting is the length of that.
	leader  *job
	meeting int

	// One of these is set when it has ended.
	last Event
	err  error
}

func (j *job) isRunning() bool { return j.slot != pool.None }

func (j *job) hasEnded() bool { return j.last.End != 0 || j.err != nil }

// write draws tokens from the logits that follow the job's last token, and then each token of a draft. It goes
// on for as long as it draws what the draft has, so the answer is the one that steps would give. It returns
// how many of the draft's tokens were right.
func (j *job) write(logits []float32, draft []int) (accepted int) {
	defer func() {
		if cause := recover(); cause != nil {
			j.err = fmt.Errorf("engine: the request has caused a panic: %v", cause)
		}
	}()
	vocabulary := len(logits) / (len(draft) + 1)
	for {
		token := j.writeToken(logits[accepted*vocabulary:][:vocabulary])
		if accepted == len(draft) || token != draft[accepted] {
			return accepted
		}
		accepted++
		if j.hasEnded() {
			return accepted
		}
	}
}

// writeToken draws a token and gives it to the reader. It returns NoToken if the answer ends without one.
func (j *job) writeToken(logits []float32) int {
	event, err := j.writer.next(logits, len(j.tokens))
	if err != nil {
		j.err = fmt.Errorf("engine: %w", err)
		return NoToken
	}
	if event.Token == NoToken {
		j.finish(AtEndToken)
		return NoToken
	}

	j.tokens = append(j.tokens, event.Token)
	j.drafter.observe(j.tokens)
	j.stream.events <- event // There is room, since a job whose reader is behind does not run.
	if j.writer.text.Stopped() {
		j.finish(AtStopString)
	} else if len(j.tokens) == j.maxLength {
		j.finish(AtLimit)
	}
	return event.Token
}

func (j *job) finish(end End) {
	j.last = j.writer.last(end)
	j.last.Usage = Usage{
		PromptTokens: j.promptLength,
		CachedTokens: j.cached,
		AnswerTokens: len(j.tokens) - j.promptLength,
	}
}
