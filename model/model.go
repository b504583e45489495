// Package model runs a whole language model, straight from the folder that transformers saved.
//
// [Load] reads the folder, [Model.NewStates] makes a pool with a slot for each request, and
// [Model.Generate] continues a slot token by token. [Model.Serve] is the call beneath that, which runs
// any number of requests together. Package tokenizer turns text into tokens and back.
//
// These values of model_type are supported:
//
//	qwen3_5            Qwen3.5, also as qwen3_5_text, qwen3_5_moe and qwen3_5_moe_text
//	qwen3_next         Qwen3-Next
//	mamba2             Mamba-2, as transformers or flash-linear-attention saves it
//	granitemoehybrid   Granite 4, with experts or without
//	falcon_h1          Falcon-H1
//	olmo_hybrid        OLMo Hybrid
//	nemotron_h         Nemotron-H and Nemotron 3, with experts or without
//	kimi_linear        Kimi Linear
//	minimax            MiniMax-Text-01 and MiniMax-M1, also as minimax_text_01 and minimax_m1
//
// The vision part of a model is skipped. Any other tensor or setting that would change the logits
// is either used, or an error that names it. docs/models.md lists every key.
//
// The bits of a request's logits depend on neither the other requests nor the workers.
package model

import (
	"errors"

	"github.com/linattn/linattn/internal/family"
	"github.com/linattn/linattn/internal/operand"
	"github.com/linattn/linattn/internal/rule"
)

// A Model is a language model. Any number of goroutines may use it at once, each with states
// of its own.
type Model struct {
	loaded      *family.Model
	options     rule.Options
	batchTokens int // the most that one pass runs
}

var errNotLoaded = errors.New("the Model is nil or zero, want one from Load")

func (m *Model) isLoaded() bool { return m != nil && m.loaded != nil }

// Vocabulary returns the number of token ids, and so of logits. It may exceed the tokenizer's.
func (m *Model) Vocabulary() int {
	if !m.isLoaded() {
		return 0
	}
	return m.loaded.Vocabulary
}

// Hidden returns the width of a token between the layers.
func (m *Model) Hidden() int {
	if !m.isLoaded() {
		return 0
	}
	return m.loaded.Hidden
}

// Positions returns the most tokens that a sequence may have. That is max_position_embeddings in the
// config, or as far as a scaled rotary embedding reaches. It is 2³⁰ for a model that has neither softmax
// attention nor a rotary embedding.
func (m *Model) Positions() int {
	if !m.isLoaded() {
		return 0
	}
	return m.loaded.Positions
}

func named(err error) error { return operand.InPackage("model", err) }
