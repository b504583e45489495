// Package model runs a whole language model, straight from the folder that transformers saved.
//
// [Load] reads the folder, [Model.NewStates] makes a pool with a slot for each request, and
// [Model.Generate] continues a slot token by token. [Model.Serve] is the call beneath that, which runs
// any number of requests together. Package tokenizer turns text into tokens and back.
//
// docs/models.md lists the families, from GLA, RWKV-7 and Mamba-2 to hybrids such as Qwen3.5.
//
// The vision part of a model is skipped. Any other tensor or setting that would change the logits
// is either used, or an error that names it.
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

// Workers returns the Options.Workers that the model was loaded with, so that work beside its calls can keep to that.
func (m *Model) Workers() int {
	if !m.isLoaded() {
		return 0
	}
	return m.options.Workers
}

func named(err error) error { return operand.InPackage("model", err) }
