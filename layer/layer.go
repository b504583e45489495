// Package layer runs the token mixer of a real model, straight from its checkpoint.
//
// [Load] reads one layer from a folder that transformers saved, [Layer.NewStates] makes a
// pool for its requests, and [Layer.Serve] runs them. docs/layers.md says which families it takes.
//
// A token mixer is the block that transformers calls mixer, mamba, attn, linear_attn or self_attn:
// its projections, convolution, operator and gated norm. The norm before it, the residual
// and the feed-forward block are the caller's; package nn has the pieces for those, and
// package model runs whole models.
//
// With Load, projections keep their weights in the checkpoint's own type, and all arithmetic
// is float32. Results are within 2e-5 of transformers' in float32, except where transformers
// rounds more or departs from a model's authors. docs/models.md lists those cases.
package layer

import (
	"errors"

	"github.com/linattn/linattn/internal/family"
	"github.com/linattn/linattn/internal/operand"
	"github.com/linattn/linattn/internal/simd"
)

// A Layer is one token mixer. Any number of goroutines may use it at once, each with
// states of its own.
type Layer struct {
	mixer       *family.Mixer
	kernels     simd.Set
	batchTokens int // the most that one pass runs
}

var errNotLoaded = errors.New("the Layer is nil or zero, want one from Load")

func (l *Layer) isLoaded() bool { return l != nil && l.mixer != nil }

// Hidden returns the width of a token.
func (l *Layer) Hidden() int {
	if !l.isLoaded() {
		return 0
	}
	return l.mixer.Hidden
}

// SlotBytes returns the memory that each slot of a pool takes. [States.Save] writes that many
// bytes, and a header of less than 512.
func (l *Layer) SlotBytes() int {
	if !l.isLoaded() {
		return 0
	}
	return l.mixer.Layout.StateBytes()
}

func named(err error) error { return operand.InPackage("layer", err) }
