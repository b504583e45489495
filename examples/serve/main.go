// Serve holds several chats at once with one engine: go run ./examples/serve HuggingFaceTB/SmolLM2-135M-Instruct
//
// Each chat sends all of its messages at every turn, as the client of a server does. The engine runs the chats
// together, reads their system message once, and finds each one's earlier turns in its cache.
package main

import (
	"context"
	"errors"
	"log"
	"os"
	"sync"

	"github.com/linattn/linattn/engine"
	"github.com/linattn/linattn/hub"
	"github.com/linattn/linattn/model"
	"github.com/linattn/linattn/nn"
	"github.com/linattn/linattn/tokenizer"
)

const system = "You teach children about nature. Answer in one short sentence, and use only simple words."

var chats = [][]string{
	{"Why is the sky blue?", "And why is it red at sunset?"},
	{"What do bees eat?", "Where do they go in winter?"},
	{"How deep is the sea?", "What lives at the bottom?"},
}

func main() {
	if len(os.Args) != 2 {
		log.Fatal("Usage: serve MODEL")
	}
	if err := run(context.Background(), os.Args[1], log.New(os.Stdout, "", 0)); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, name string, out *log.Logger) error {
	dir, err := hub.Resolve(ctx, name, hub.Options{})
	if err != nil {
		return err
	}
	m, err := model.Load(dir, model.Options{Precision: nn.Int8})
	if err != nil {
		return err
	}
	t, err := tokenizer.Load(dir)
	if err != nil {
		return err
	}
	sampling, err := model.ReadSampling(dir, t.EndTokens()...)
	if err != nil {
		return err
	}
	e, err := engine.New(m, t, engine.Options{})
	if err != nil {
		return err
	}
	defer e.Close()

	var clients sync.WaitGroup
	errs := make([]error, len(chats))
	for i, questions := range chats {
		clients.Go(func() { errs[i] = chat(ctx, e, sampling, questions, out) })
	}
	clients.Wait()
	return errors.Join(errs...)
}

// chat asks one question after another, and prints each with its answer.
func chat(ctx context.Context, e *engine.Engine, sampling model.Sampling, questions []string, out *log.Logger) error {
	messages := []tokenizer.Message{{Role: "system", Content: system}}
	for _, question := range questions {
		messages = append(messages, tokenizer.Message{Role: "user", Content: question})
		prompt, err := e.Tokenizer().EncodeChat(messages, tokenizer.ChatOptions{})
		if err != nil {
			return err
		}
		stream, err := e.Submit(ctx, engine.Request{Prompt: prompt, Sampling: sampling, MaxTokens: 100})
		if err != nil {
			return err
		}

		answer := tokenizer.Message{Role: "assistant"}
		var usage engine.Usage
		for event, err := range stream.Events() {
			if err != nil {
				return err
			}
			answer.Content += event.Content
			usage = event.Usage // The last event has it.
		}
		messages = append(messages, answer)
		out.Printf("%s (%d of %d tokens cached)\n    %q",
			question, usage.CachedTokens, usage.PromptTokens, answer.Content)
	}
	return nil
}
