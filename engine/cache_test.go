package engine_test

import (
	"context"
	"encoding/json"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/linattn/linattn/engine"
	"github.com/linattn/linattn/internal/test/folder"
	"github.com/linattn/linattn/tokenizer"
)

// mostReread is how many of the tokens before the first message that differs may run again.
const mostReread = 32

// The messages' lengths vary, so that their boundaries fall everywhere among the pieces.
func TestChatsResumeNearTheFirstMessageThatDiffers(t *testing.T) {
	f := load(t, chatFolder)
	thinking := tokenizer.ChatOptions{Variables: map[string]any{"enable_thinking": true}}
	for length := range 24 {
		if testing.Short() && length%6 > 0 {
			continue
		}
		e := f.start(engine.Options{})
		ask := func(known int, messages ...tokenizer.Message) result {
			t.Helper()
			prompt := f.encode(thinking, messages...)
			got := f.askAndCheck(e, engine.Request{Prompt: prompt, MaxTokens: 40})
			if known == len(messages) {
				require.GreaterOrEqual(t, got.CachedTokens, len(prompt)-mostReread)
			} else if known > 0 {
				before := f.encode(tokenizer.ChatOptions{NoGenerationPrompt: true}, messages[:known]...)
				require.GreaterOrEqual(t, got.CachedTokens, len(before)-mostReread)
			}
			return got
		}
		system, first := say("system", "Obey.", 10+length), say("user", "Why?", 1+2*length)
		require.Zero(t, ask(0, system, first).CachedTokens)
		ask(2, system, first)

		// The template drops the thinking, so the answer is the first message that differs.
		answer := say("assistant", "So.", 20)
		answer.Thinking = "Hmm."
		ask(2, system, first, answer, say("user", "And then?", 9))
		ask(3, system, first, answer, say("user", "But then?", 9))
		ask(1, system, say("user", "Who?", 20))
		e.Close()
	}
}

func TestTheNextTurnDoesNotReadTheAnswer(t *testing.T) {
	f := load(t, chatFolder)
	e := f.start(engine.Options{})
	for _, r := range []engine.Request{exactly(100, randomTokens(1, 50)), repetitive(1)} {
		said := slices.Concat(r.Prompt, f.ask(e, r).tokens)
		next := f.askAndCheck(e, exactly(10, slices.Concat(said, randomTokens(2, 30))))
		require.GreaterOrEqual(t, next.CachedTokens, len(said)-9)
	}
}

func TestTheSamePromptTwiceHitsHoweverShortItIs(t *testing.T) {
	f := load(t, chatFolder)
	e := f.start(engine.Options{})
	for length := 1; length < 100; length++ {
		r := exactly(1+length%2, randomTokens(uint64(length), length))
		r.Salt = string(rune(length))
		require.Zero(t, f.ask(e, r).CachedTokens)
		cached := f.askAndCheck(e, r).CachedTokens
		require.Less(t, cached, length)
		require.GreaterOrEqual(t, cached, max(min(1, length-1), length-16))
	}
}

func TestTheOrderOfAToolsKeysInAMapDoesNotMiss(t *testing.T) {
	const template = "<|im_start|>{{ tools | tojson }}<|im_end|>{{ messages[0].content }}"
	f := load(t, folder.CopyOf(t, chatFolder).Write("chat_template.jinja", template).Dir)
	e := f.start(engine.Options{})
	for i, text := range []string{
		`[{"name": "add", "description": "Adds two numbers.", "parameters": {"a": 1, "b": 2, "c": 3}}]`,
		`[{"parameters": {"c": 3, "b": 2, "a": 1}, "description": "Adds two numbers.", "name": "add"}]`,
	} {
		var tools any
		require.NoError(t, json.Unmarshal([]byte(text), &tools))
		got := f.ask(e, exactly(1, f.encode(tokenizer.ChatOptions{Tools: tools}, say("user", "Hi", 1))))
		require.Equal(t, i > 0, got.CachedTokens > got.PromptTokens-mostReread)
	}
}

func TestPromptsThatPartWithinAMessageGetASnapshotThere(t *testing.T) {
	f := load(t, chatFolder)
	e := f.start(engine.Options{})
	for i, want := range []int{0, 0, 288, 288} {
		prompt := slices.Concat(randomTokens(0, 300), randomTokens(uint64(i+1), 100))
		require.Equal(t, want, f.askAndCheck(e, exactly(5, prompt)).CachedTokens, i)
	}
}

func TestALongMessageGetsSnapshotsAtIntervals(t *testing.T) {
	f := load(t, folder.CopyOf(t, chatFolder).Add(`"max_position_embeddings": 4096`).Dir)
	e := f.start(engine.Options{})
	f.ask(e, exactly(1, randomTokens(0, 2500)))
	require.Equal(t, 2064, f.ask(e, exactly(1, randomTokens(0, 2200))).CachedTokens)
}

func TestRequestsThatArriveTogetherReadTheirPrefixOnce(t *testing.T) {
	f := load(t, chatFolder)
	var requests []engine.Request
	for i := range 6 {
		// All have the first part, and each pair has the second.
		prompt := slices.Concat(randomTokens(0, 200), randomTokens(uint64(1+i/2), 170))
		requests = append(requests, exactly(5, prompt))
	}
	want := []int{0, 369, 192, 369, 192, 369}
	for i, got := range f.askTogether(f.stepped(engine.Options{}), requests...) {
		require.Equal(t, want[i], got.CachedTokens, i)
		require.Equal(t, f.generate(requests[i]), got.tokens)
	}
}

func TestSaltsShareNothing(t *testing.T) {
	f := load(t, chatFolder)
	e := f.stepped(engine.Options{})
	salted := func(salt string) engine.Request {
		r := exactly(1, randomTokens(0, 80))
		r.Salt = salt
		return r
	}
	for _, got := range f.askTogether(e, salted(""), salted("a")) {
		require.Zero(t, got.CachedTokens)
	}
	require.EqualValues(t, 3, e.Stats().Batches, "one has waited for the other")
	later := f.askTogether(e, salted("a"), salted("b"))
	require.Equal(t, 79, later[0].CachedTokens)
	require.Zero(t, later[1].CachedTokens)
}

func TestACancelledPrefillStopsAndItsPrefixStays(t *testing.T) {
	f := load(t, chatFolder)
	e := f.stepped(engine.Options{})
	r := exactly(5, randomTokens(0, 900))
	ctx, cancel := context.WithCancel(t.Context())
	leader, err := e.Submit(ctx, r)
	require.NoError(t, err)
	follower := f.submit(e.Engine, r)
	for range 3 {
		e.Step()
	}
	cancel()
	e.Step()
	require.ErrorIs(t, read(leader).err, context.Canceled)
	require.EqualValues(t, 1, e.Stats().Cancelled)

	f.run(e)
	got := f.finish(follower)
	require.Equal(t, 3*48, got.CachedTokens)
	require.Equal(t, f.generate(r), got.tokens)
}
