package train

import (
	"context"
	"errors"
	"fmt"

	"github.com/linattn/linattn/internal/block"
	"github.com/linattn/linattn/internal/simd"
)

// An Example is one sequence. Each token from index max(Prompt, 1) on is predicted from those before it.
type Example struct {
	_      struct{}
	Tokens []int
	Prompt int
}

// Backward returns the mean cross-entropy of the predicted tokens, and adds its gradient to each
// Parameter's. It uses each Value as it then is. The examples may have any lengths, and none
// sees another's tokens.
//
// After an error the gradients are as they were. It is an error if the context is cancelled, if a
// token is outside the vocabulary, if no token is predicted, or if the loss or a gradient is not finite.
func (m *Model) Backward(ctx context.Context, batch []Example) (loss float64, err error) {
	loss, err = m.backward(ctx, batch)
	return loss, named(err)
}

func (m *Model) backward(ctx context.Context, batch []Example) (float64, error) {
	lesson, err := m.pack(batch)
	if err != nil {
		return 0, err
	}

	// The trainer adds to the staged gradients, so that an error leaves the caller's as they were.
	// It sees them only during this call, which is why Loss computes no gradient.
	trained := m.trained()
	for _, p := range trained {
		if p.staged == nil {
			p.staged = make([]float32, len(p.weight.Value))
		}
		p.weight.Gradient = p.staged
		defer func() { p.weight.Gradient = nil }()
	}
	m.eachChunk(trained, func(c chunk) { clear(c.stagedGradient()) })

	loss, err := m.learn(ctx, lesson, m.memory)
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
	lesson, err := m.pack(batch)
	if err != nil {
		return 0, named(err)
	}
	loss, err := m.learn(ctx, lesson, block.Recompute)
	return loss, named(err)
}

// learn returns the loss of a lesson, and adds to the gradient of each weight that has one.
func (m *Model) learn(ctx context.Context, lesson block.Lesson, memory block.Memory) (float64, error) {
	loss, err := m.trainer.Learn(ctx, lesson, memory)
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

// explain adds the likeliest cause to an error about a NaN or an Inf: a parameter that has one, or
// else the one with the largest element.
func (m *Model) explain(symptom error) error {
	if err := m.checkValues(); err != nil {
		return fmt.Errorf("%w; %w", err, symptom)
	}
	element, holder := largestElement(m.parameters, chunk.value)
	return fmt.Errorf("%w; the largest weight is %.3g, in %s", symptom, element, holder.Name)
}

// pack checks a batch, and puts its examples end to end. It leaves out the tokens that no prediction
// depends on: the last of each example, and all those of one that is only a prompt.
func (m *Model) pack(batch []Example) (block.Lesson, error) {
	if !m.isLoaded() {
		return block.Lesson{}, errNotLoaded
	}
	lesson := block.Lesson{Offsets: []int{0}}
	for n, example := range batch {
		if err := example.check(m.vocabulary); err != nil {
			return block.Lesson{}, fmt.Errorf("example %d %w", n, err)
		}
		firstPredicted := max(example.Prompt, 1)
		if firstPredicted >= len(example.Tokens) {
			continue
		}
		for i := firstPredicted; i < len(example.Tokens); i++ {
			lesson.Rows = append(lesson.Rows, len(lesson.Tokens)+i-1)
			lesson.Targets = append(lesson.Targets, example.Tokens[i])
		}
		lesson.Tokens = append(lesson.Tokens, example.Tokens[:len(example.Tokens)-1]...)
		lesson.Offsets = append(lesson.Offsets, len(lesson.Tokens))
	}
	if len(lesson.Targets) == 0 {
		return block.Lesson{}, fmt.Errorf("the batch of %d examples is empty of tokens to predict, "+
			"want an example with a token after both its first and its prompt", len(batch))
	}
	return lesson, nil
}

func (e Example) check(vocabulary int) error {
	if e.Prompt < 0 || e.Prompt > len(e.Tokens) {
		return fmt.Errorf("has a Prompt of %d, want 0 to its %d tokens", e.Prompt, len(e.Tokens))
	}
	for i, token := range e.Tokens {
		if token < 0 || token >= vocabulary {
			return fmt.Errorf("has the token %d at index %d, want one in the vocabulary: 0 to %d",
				token, i, vocabulary-1)
		}
	}
	return nil
}
