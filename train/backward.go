package train

import (
	"context"
	"errors"
	"fmt"

	"github.com/linattn/linattn/internal/graph"
	"github.com/linattn/linattn/internal/simd"
)

// Backward returns the mean cross-entropy of the predicted tokens, plus the router's loss if the config
// asks for that. It adds the gradient to each Parameter's, and uses each Value as it then is. The examples may
// have any lengths up to the model's positions, and none sees another's tokens.
//
// The batch may have any size. Its examples run a few at a time, as [Options.PassTokens] says, and the gradient
// is that of the whole batch. So make one call for each update, since several calls add up several means.
//
// After an error the gradients are as they were. It is an error if the context is cancelled, if a
// token is outside the vocabulary, if no token is predicted, or if the loss or a gradient is not finite.
func (m *Model) Backward(ctx context.Context, batch []Example) (loss float64, err error) {
	loss, err = m.backward(ctx, batch)
	return loss, named(err)
}

func (m *Model) backward(ctx context.Context, batch []Example) (float64, error) {
	divided, err := m.divide(batch)
	if err != nil {
		return 0, err
	}

	// The passes add to the staged gradients, so that an error leaves the caller's as they were.
	// They see them only during this call, which is why Loss computes no gradient.
	trained := m.trained()
	for _, p := range trained {
		if p.staged == nil {
			p.staged = make([]float32, len(p.weight.Value))
		}
		p.weight.Gradient = p.staged
		defer func() { p.weight.Gradient = nil }()
	}
	m.eachChunk(trained, func(c chunk) { clear(c.stagedGradient()) })

	loss, err := m.learn(ctx, divided, m.memory)
	if err != nil {
		return 0, err
	}
	if _, faulty := m.norm(trained, chunk.stagedGradient); faulty != nil {
		return 0, m.explain(fmt.Errorf("the gradient of %s is not finite", faulty.Name))
	}
	m.eachChunk(trained, func(c chunk) {
		sum := simd.RowOf(c.gradient())
		m.options.Kernels.Add(sum, sum, simd.RowOf(c.stagedGradient()))
	})
	return loss, nil
}

// Loss returns what [Model.Backward] would, for text that is held out. It computes no gradient.
func (m *Model) Loss(ctx context.Context, batch []Example) (float64, error) {
	divided, err := m.divide(batch)
	if err != nil {
		return 0, named(err)
	}
	loss, err := m.learn(ctx, divided, graph.Recompute)
	return loss, named(err)
}

// learn returns the loss of a batch, and adds to the gradient of each weight that has one.
func (m *Model) learn(ctx context.Context, batch dividedBatch, memory graph.Memory) (float64, error) {
	if ctx == nil {
		return 0, errors.New("the context is nil")
	}
	m.loaded.Refresh() // The caller may have written to any value.
	loss, err := m.runPasses(ctx, batch, memory)
	switch {
	case errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded):
		return 0, err
	case err != nil:
		return 0, m.explain(fmt.Errorf("the loss is not finite: %w", err))
	case !isFinite(loss):
		return 0, m.explain(fmt.Errorf("the loss is %v", loss))
	}
	return loss, nil
}

func (m *Model) runPasses(ctx context.Context, batch dividedBatch, memory graph.Memory) (float64, error) {
	p, loss := &m.pass, graph.NewLoss(batch.predictions)
	forward := func(l lesson) graph.Value {
		p.StartTraining(ctx, l.offsets, memory, m.options)
		return m.loaded.HeadInput(p, m.loaded.Forward(p, l.tokens, l.rows))
	}

	if m.loaded.HasRouterLoss {
		for _, examples := range batch.passes[1:] {
			forward(m.pack(examples))
			if err := p.Survey(loss); err != nil {
				return 0, err
			}
		}
	}
	for _, examples := range batch.passes {
		lesson := m.pack(examples)
		if err := p.Learn(loss, m.loaded.Head, forward(lesson), lesson.targets); err != nil {
			return 0, err
		}
	}
	return loss.Value(), nil
}

// explain adds the likeliest cause to an error about a NaN or an Inf: a parameter that has one, or
// else the one with the largest element.
func (m *Model) explain(symptom error) error {
	if err := m.checkValues(); err != nil {
		return fmt.Errorf("%w; %w", err, symptom)
	}
	element, holder := largestElement(m.parameters, chunk.value)
	return fmt.Errorf("%w; the largest weight is %.3g, in %s", symptom, element, holder.Name)
}
