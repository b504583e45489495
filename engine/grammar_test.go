package engine_test

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/linattn/linattn/engine"
	"github.com/linattn/linattn/model"
	"github.com/linattn/linattn/tokenizer"
)

const flagsSchema = `{"type": "array", "minItems": 12, "maxItems": 12, "items": {"enum": ["on", "überall"]}}`

func (f fixture) compile(schema string) *engine.Grammar {
	g, err := engine.CompileSchema([]byte(schema))
	require.NoError(f, err)
	return g
}

// The array's items repeat, so drafts run past its end, and into items that were not drawn.
func TestContentMeetsItsSchemaWithDraftsAndWithout(t *testing.T) {
	f := load(t, chatFolder)
	drafting, plain := f.start(engine.Options{}), f.start(engine.Options{NoDrafts: true})
	g := f.compile(flagsSchema)
	for seed := range uint64(10) {
		r := engine.Request{
			Prompt:   f.encode(tokenizer.ChatOptions{}, say("user", "Hi", 1)),
			Raw:      seed%2 == 1,
			Sampling: model.Sampling{Temperature: 1, Seed: seed},
			Grammar:  g,
		}
		got := f.ask(drafting, r)
		require.Equal(t, engine.AtEndToken, got.end)
		var flags []string
		require.NoError(t, json.Unmarshal([]byte(got.content), &flags), got.content)
		require.Len(t, flags, 12)
		require.Subset(t, []string{"on", "überall"}, flags)
		require.Equal(t, f.ask(plain, r).tokens, got.tokens)
	}
	require.NotZero(t, drafting.Stats().AcceptedTokens)
}

func TestThinkingIsFreeOfTheGrammar(t *testing.T) {
	f := load(t, chatFolder)
	r := f.saying("x!</think>y")
	r.MaxTokens = 0
	r.Grammar = f.compile(`{"const": 7}`)
	got := f.ask(f.start(engine.Options{}), r)
	require.Equal(t, "x!", got.thinking)
	require.JSONEq(t, "7", got.content)
}

func TestAGrammarEndsWithTheRequestsOwnEndToken(t *testing.T) {
	f := load(t, chatFolder)
	e := f.start(engine.Options{})
	for _, end := range []string{"<|im_end|>", "<|im_start|>"} {
		sampling := model.Sampling{EndTokens: f.tokenizer.EncodeContinuation(end)}
		r := engine.Request{Prompt: []int{1}, Raw: true, Sampling: sampling, Grammar: f.compile(`{"const": 7}`)}
		require.JSONEq(t, "7", f.ask(e, r).content)
	}
}

func TestASchemaThatCannotBeEnforcedIsRefused(t *testing.T) {
	_, err := engine.CompileSchema([]byte(`{"type": "array", "uniqueItems": true}`))
	require.ErrorContains(t, err, "uniqueItems")
}
