package block

import (
	"context"
	"fmt"
	"strings"

	"github.com/linattn/linattn/internal/rule"
	"github.com/linattn/linattn/internal/simd"
)

// A Trainer computes the loss of a model without experts, and its gradients. It runs the same
// blocks that serve the model, on a pass with a tape. It is for one goroutine.
type Trainer struct {
	settings *ModelSettings
	weights  Weights
	options  rule.Options

	pass    Pass
	streams []simd.LargeBuffer // after each residual, if its other values are not kept
}

// NoPadding stands for the padding token of a model that has none.
const NoPadding = -1

// NewTrainer gets a model's weights from a supplier. They are all frozen at first. Looking up the
// padding token adds nothing to the embedding's gradient.
func NewTrainer(s *ModelSettings, supply Supplier, padding int, opt rule.Options) (*Trainer, error) {
	for _, residual := range s.Residuals {
		for _, branch := range residual.Branches {
			if experts, ok := branch.Block.(Experts); ok {
				return nil, fmt.Errorf("%s%s has %d experts, and only dense models can be trained",
					residual.Prefix, strings.TrimSuffix(branch.Prefix, "."), experts.Count)
			}
		}
	}
	t := &Trainer{
		settings: s,
		weights:  Weights{byName: map[string]*Weight{}, supply: supply},
		options:  opt,
		pass:     Pass{tape: &tape{padding: padding, idle: map[int][]*simd.LargeBuffer{}}},
		streams:  make([]simd.LargeBuffer, len(s.Residuals)),
	}
	_, err := t.load()
	t.weights.supply = nil // the model has all its weights now
	return t, err
}

// Weights returns the model's weights, in the order of their names.
func (t *Trainer) Weights() []*Weight { return t.weights.sorted() }

// load makes the model's pieces from the weights as they now are. That is cheap enough for
// every batch, since projections and the embedding only refer to theirs.
func (t *Trainer) load() (*Model, error) {
	l := NewLoader(&t.weights, t.options.Kernels)
	l.weights = &t.weights
	m := t.settings.Load(l)
	return m, l.err
}

// A Lesson is some packed sequences, and what a model should predict from them.
type Lesson struct {
	Tokens  []int
	Offsets []int // the start of each sequence, and then the number of tokens

	// The logits of token Rows[i] should predict Targets[i]. There is at least one.
	Rows, Targets []int
}

// A Memory is a way to have a residual's values at hand for the backward pass.
type Memory func(t *Trainer, index int, residual func(h Value) Value, h Value) Value

// Keep is the [Memory] that keeps every value.
func Keep(_ *Trainer, _ int, residual func(Value) Value, h Value) Value { return residual(h) }

// Recompute is the [Memory] that keeps only the stream, and runs each residual a second time.
func Recompute(t *Trainer, index int, residual func(Value) Value, h Value) Value {
	stream := Value{Mat: t.streams[index].Mat(h.Mat.Rows, h.Mat.Cols)}
	return t.pass.recompute(stream, residual, h)
}

// Learn returns the mean cross-entropy of a lesson, and adds its gradient to that of each trained
// weight. After an error those gradients are meaningless.
func (t *Trainer) Learn(ctx context.Context, lesson Lesson, memory Memory) (float64, error) {
	m, err := t.load()
	if err != nil {
		return 0, err
	}
	p := &t.pass
	p.startTape(ctx, lesson.Offsets, t.options)
	defer p.endTape()

	// The mixers take only their shapes from these.
	var mixers []*States
	for _, shape := range m.Mixers {
		mixers = append(mixers, NewStates(shape, 0))
	}
	h := m.Embed(p, lesson.Tokens)
	for index, r := range m.Residuals {
		if !p.proceeds() {
			return 0, p.err
		}
		h = memory(t, index, func(h Value) Value { return r.Forward(p, h, mixers) }, h)
	}
	loss := p.recordLoss(m.Head.trained, m.Finish(p, p.Select(h, lesson.Rows)), lesson.Targets)
	p.rewind(0)
	return loss, p.err
}

// startTape is [Pass.Start] for a pass with a tape, whose sequences have no past.
func (p *Pass) startTape(ctx context.Context, offsets []int, opt rule.Options) {
	p.batch, p.options = &Batch{Offsets: offsets}, opt
	p.err = nil
	p.used = 0
	p.tape.ctx = ctx
	p.context.positions = p.context.positions[:0]
	for n := range len(offsets) - 1 {
		for position := range p.batch.length(n) {
			p.context.positions = append(p.context.positions, position)
		}
	}
}

// endTape lets go of the caller's context, and of any steps that an error left on the tape.
func (p *Pass) endTape() {
	p.tape.ctx = nil
	p.tape.truncate(0)
}
