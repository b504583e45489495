package model_test

import (
	"context"
	"fmt"
	"log"

	"github.com/linattn/linattn/hub"
	"github.com/linattn/linattn/model"
	"github.com/linattn/linattn/nn"
	"github.com/linattn/linattn/pool"
	"github.com/linattn/linattn/tensor"
	"github.com/linattn/linattn/tokenizer"
)

// This downloads a model, and streams its answer to a question without any thinking.
func Example() {
	ctx := context.Background()
	dir, err := hub.Resolve(ctx, "Qwen/Qwen3.5-0.8B", hub.Options{})
	if err != nil {
		log.Fatal(err)
	}
	m, err := model.Load(dir, model.Options{Precision: nn.Int8})
	if err != nil {
		log.Fatal(err)
	}
	t, err := tokenizer.Load(dir)
	if err != nil {
		log.Fatal(err)
	}
	sampling, err := model.ReadSampling(dir, t.EndTokens()...)
	if err != nil {
		log.Fatal(err)
	}
	question := tokenizer.Message{Role: "user", Content: "Why is the sky blue?"}
	prompt, err := t.EncodeChat([]tokenizer.Message{question}, tokenizer.ChatOptions{})
	if err != nil {
		log.Fatal(err)
	}

	decoder := t.NewAnswerDecoder(prompt)
	for token, err := range m.Generate(ctx, prompt, m.NewStates(1), 0, sampling) {
		if err != nil {
			log.Fatal(err)
		}
		text, err := decoder.Add(token)
		if err != nil {
			log.Fatal(err)
		}
		fmt.Print(text.Content)
	}
	fmt.Println(decoder.Flush().Content)
}

// Two requests share a prompt, which is run once.
func ExampleModel_Serve() {
	m, err := model.Load("testdata/qwen3_5", model.Options{})
	if err != nil {
		log.Fatal(err)
	}
	ctx, states := context.Background(), m.NewStates(3)
	prefill := pool.Route{From: []int{pool.None}, To: []int{0}}
	if err := m.Serve(ctx, nil, [][]int{{3, 1, 4, 1, 5}}, states, prefill); err != nil {
		log.Fatal(err)
	}

	logits := tensor.New[float32](2, m.Vocabulary())
	fork := pool.Route{From: []int{0, 0}, To: []int{1, 2}}
	if err := m.Serve(ctx, logits, [][]int{{9}, {2, 6}}, states, fork); err != nil {
		log.Fatal(err)
	}
	fmt.Println(states.Len(0), states.Len(1), states.Len(2), logits.Shape())
	// Output: 5 6 7 [2 19]
}
