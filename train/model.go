// Package train trains and fine-tunes whole language models in float32: every family that package
// model runs.
//
// [Load] starts from a checkpoint, and [New] from a config and a seed. An update is [Model.Backward]
// and then [AdamW.Step]. [Model.Save] writes a folder that transformers and package model both read.
// [NewAdapter] trains only a LoRA adapter, in far less memory.
// docs/training.md has the memory that this takes, and how to resume a run.
//
// The bits of a loss, a gradient or an update do not depend on the workers.
package train

import (
	"errors"
	"slices"

	"github.com/linattn/linattn/internal/family"
	"github.com/linattn/linattn/internal/graph"
	"github.com/linattn/linattn/internal/operand"
	"github.com/linattn/linattn/internal/peft"
	"github.com/linattn/linattn/internal/rule"
	"github.com/linattn/linattn/tensor"
)

// A Model is a language model whose weights can change. Only one goroutine may use it at a time.
type Model struct {
	loaded     *family.Model
	parameters []*parameter // in the order of their names
	extras     extras
	adapter    *peft.Adapter // or nil, if the whole model is trained

	pass    graph.Pass
	memory  graph.Memory
	options rule.Options

	passTokens int
}

// A Parameter has the name and the shape that it has in the checkpoint. Its tensors are the
// model's own, so a change to them is a change to the model.
type Parameter struct {
	_    struct{}
	Name string

	// Gradient is nil if the parameter is frozen.
	Value, Gradient *tensor.Tensor[float32]
}

type parameter struct {
	Parameter

	// weight shares the memory of Value, and is what a backward pass works on.
	weight *graph.Param

	// staged has one batch's share of the gradient, until that is known to be whole and finite.
	staged []float32
}

func (p *parameter) isFrozen() bool { return p.Gradient == nil }

// Parameters returns the model's parameters, in the order of their names. An embedding that is
// tied to the head is one parameter.
func (m *Model) Parameters() []Parameter {
	if !m.isLoaded() {
		return nil
	}
	parameters := make([]Parameter, len(m.parameters))
	for i, p := range m.parameters {
		parameters[i] = p.Parameter
	}
	return parameters
}

// Vocabulary returns the number of token ids.
func (m *Model) Vocabulary() int {
	if !m.isLoaded() {
		return 0
	}
	return m.loaded.Vocabulary
}

// Freeze freezes the parameters whose names it is given true for, and thaws all others. With nil it
// thaws them all. A frozen parameter has no gradient, and the optimiser leaves it as it is. A thawed
// one has a new Gradient of zeros, so ask for the [Model.Parameters] again.
func (m *Model) Freeze(frozen func(name string) bool) {
	if !m.isLoaded() {
		return
	}
	for _, p := range m.parameters {
		switch {
		case frozen != nil && frozen(p.Name):
			p.Gradient, p.staged = nil, nil
		case p.isFrozen():
			p.Gradient = tensor.New[float32](p.Value.Shape()...)
		}
	}
}

// ZeroGradients sets every gradient to zero. [AdamW.Step] does that too, unless it fails.
func (m *Model) ZeroGradients() {
	if m.isLoaded() {
		m.eachChunk(m.trained(), func(c chunk) { clear(c.gradient()) })
	}
}

// trained returns the parameters that are not frozen.
func (m *Model) trained() []*parameter {
	return slices.DeleteFunc(slices.Clone(m.parameters), (*parameter).isFrozen)
}

var errNotLoaded = errors.New("the Model is nil or zero, want one from Load, New or the functions for adapters")

func (m *Model) isLoaded() bool { return m != nil && m.loaded != nil }

func named(err error) error { return operand.InPackage("train", err) }
