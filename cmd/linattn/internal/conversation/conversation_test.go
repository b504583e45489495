package conversation

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/linattn/linattn/model"
	"github.com/linattn/linattn/pool"
	"github.com/linattn/linattn/tokenizer"
)

// The tests of the generate command cover the rest of this package.

func ignore(tokenizer.AnswerText) error { return nil }

// begin returns a conversation that has had one turn.
func begin(t *testing.T, raw bool) *Conversation {
	const dir = "../../testdata/chat"
	m, err := model.Load(dir, model.Options{})
	require.NoError(t, err)
	tok, err := tokenizer.Load(dir)
	require.NoError(t, err)
	c, err := Resume(Speaker{Model: m, Tokenizer: tok, Limit: 12}, Record{Transcript: Transcript{Raw: raw}})
	require.NoError(t, err)
	ask(t, c, "Why is the sky blue?")
	return c
}

func ask(t *testing.T, c *Conversation, prompt string) Answer {
	answer, err := c.Ask(t.Context(), ignore, prompt)
	require.NoError(t, err)
	return answer
}

// A fuse is a context that is cancelled just after it has been looked at some number of times.
type fuse struct {
	context.Context
	cancel func()
	looks  int
}

func newFuse(t *testing.T, looks int) *fuse {
	ctx, cancel := context.WithCancel(t.Context())
	return &fuse{Context: ctx, cancel: cancel, looks: looks}
}

func (f *fuse) Err() error {
	defer func() {
		f.looks--
		if f.looks == 0 {
			f.cancel()
		}
	}()
	return f.Context.Err()
}

// looksOfServe returns how often a short call looks at its context.
func looksOfServe(t *testing.T, m *model.Model) int {
	counter := newFuse(t, 0)
	route := pool.Route{From: []int{0}, To: []int{0}}
	require.NoError(t, m.Serve(counter, nil, [][]int{{1, 2}}, m.NewStates(1), route))
	return -counter.looks
}

func TestAFailedTurnLeavesTheConversationAsItWas(t *testing.T) {
	for _, raw := range []bool{false, true} {
		want := ask(t, begin(t, raw), "And at night?")
		c := begin(t, raw)

		ctx, cancel := context.WithCancel(t.Context())
		ctx = model.WithProgress(ctx, func(_, _ int64) { cancel() })
		_, err := c.Ask(ctx, ignore, strings.Repeat("1", 600))
		require.ErrorIs(t, err, context.Canceled)

		// A short prompt is two calls of Serve, each of which runs to its end once it has begun.
		for looks := range 2 * looksOfServe(t, c.speaker.Model) {
			_, err = c.Ask(newFuse(t, looks+1), ignore, "Hi")
			require.ErrorIs(t, err, context.Canceled)
		}

		_, err = c.Ask(t.Context(), func(tokenizer.AnswerText) error { return errors.New("closed") }, "Hi")
		require.ErrorIs(t, err, ErrUnheard)

		got := ask(t, c, "And at night?")
		require.Equal(t, want.Tokens, got.Tokens)
		require.Equal(t, want.PromptTokens, got.PromptTokens)
	}
}

func TestARawAnswerKeepsSentencePiecesFirstSpace(t *testing.T) {
	tok, err := tokenizer.Load("../../../../tokenizer/testdata/pieces")
	require.NoError(t, err)
	word := tok.EncodeContinuation("the")[0]
	want := string(tok.TokenBytes(word))
	require.Regexp(t, `^ `, want)

	c := begin(t, true)
	c.speaker.Tokenizer = tok
	c.speaker.Sampling.Bias = map[int]float64{word: 1000}
	c.speaker.Limit = 1
	require.Equal(t, want, ask(t, c, "the").Content)
}

// A stall is a template's variable that cancels a turn while its chat is rendered, and then does not return.
type stall struct {
	cancel   func()
	released <-chan struct{}
}

func (s stall) MarshalJSON() ([]byte, error) {
	s.cancel()
	<-s.released
	return []byte("null"), nil
}

func TestACancelledTurnDoesNotWaitForItsEncoding(t *testing.T) {
	c := begin(t, false)
	ctx, cancel := context.WithCancelCause(t.Context())
	interrupt := func() { cancel(errors.New("a signal")) }
	c.speaker.Variables = map[string]any{"slow": stall{cancel: interrupt, released: t.Context().Done()}}
	_, err := c.Ask(ctx, ignore, "Hi")
	require.ErrorIs(t, err, context.Canceled)
}

func TestAHugePromptIsRefusedFromItsStart(t *testing.T) {
	for _, raw := range []bool{false, true} {
		c := begin(t, raw)
		huge := strings.Repeat("Why? ", 10*c.speaker.Model.Positions())
		_, err := c.Ask(t.Context(), ignore, huge)
		require.ErrorContains(t, err, "the start of the prompt alone has")
	}
}
