package conversation

import (
	"context"
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/linattn/linattn/model"
	"github.com/linattn/linattn/tokenizer"
)

// The tests of the generate command cover the rest of this package.

func TestCancelledPromptIsForgotten(t *testing.T) {
	const dir = "../../testdata/chat"
	m, err := model.Load(dir, model.Options{})
	require.NoError(t, err)
	tok, err := tokenizer.Load(dir)
	require.NoError(t, err)
	speaker := Speaker{Model: m, Tokenizer: tok, Limit: 12}

	ask := func(c *Conversation, prompt string) Answer {
		answer, err := c.Ask(t.Context(), io.Discard, prompt)
		require.NoError(t, err)
		return answer
	}
	for _, raw := range []bool{false, true} {
		begin := func() *Conversation {
			c, err := Resume(speaker, Record{Transcript: Transcript{Raw: raw}})
			require.NoError(t, err)
			ask(c, "Why is the sky blue?")
			return c
		}
		want := ask(begin(), "And at night?")

		c := begin()
		ctx, cancel := context.WithCancel(t.Context())
		ctx = model.WithProgress(ctx, func(_, _ int64) { cancel() })
		_, err := c.Ask(ctx, io.Discard, strings.Repeat("1", 600))
		require.ErrorIs(t, err, context.Canceled)

		got := ask(c, "And at night?")
		require.Equal(t, want.Tokens, got.Tokens)
		require.Equal(t, want.PromptTokens, got.PromptTokens)
	}
}
