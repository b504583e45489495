package model_test

import (
	"context"
	"fmt"
	"log"
	"math"

	"github.com/linattn/linattn/model"
	"github.com/linattn/linattn/pool"
	"github.com/linattn/linattn/tensor"
)

// This makes the draws of Generate, and gives the probability of each token and of the model's first choice.
func ExampleSampler() {
	m, err := model.Load("testdata/qwen3_5", model.Options{})
	if err != nil {
		log.Fatal(err)
	}
	next := []int{3, 1, 4, 1, 5}
	sampler, err := m.NewSampler(model.Sampling{Temperature: 1, RepetitionPenalty: 1.1, Seed: 7}, next)
	if err != nil {
		log.Fatal(err)
	}

	states, logits := m.NewStates(1), tensor.New[float32](1, m.Vocabulary())
	route := pool.Route{From: []int{0}, To: []int{0}}
	for range 2 {
		if err := m.Serve(context.Background(), logits, [][]int{next}, states, route); err != nil {
			log.Fatal(err)
		}
		row := logits.Data()
		token, err := sampler.Next(row, states.Len(0))
		if err != nil {
			log.Fatal(err)
		}
		model.LogSoftmax(row)
		best := model.Likeliest(row, 1)[0]
		fmt.Printf("%d: %.2f, %d: %.2f\n", token, math.Exp(float64(row[token])), best, math.Exp(float64(row[best])))
		next = []int{token}
	}
	// Output:
	// 13: 0.10, 16: 0.17
	// 5: 0.04, 9: 0.15
}

func ExampleStopper() {
	stopper, err := model.NewStopper([]string{"\nUser:"})
	if err != nil {
		log.Fatal(err)
	}
	for _, piece := range []string{"Blue.\n", "Us", "ually.\nUs", "er: Why?"} {
		text, stopped := stopper.Add(piece)
		fmt.Printf("%q %t\n", text, stopped)
	}
	// Output:
	// "Blue." false
	// "" false
	// "\nUsually." false
	// "" true
}
