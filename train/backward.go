package train

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/linattn/linattn/internal/graph"
	"github.com/linattn/linattn/internal/simd"
)

// An Example is one sequence. Each token from index max(Prompt, 1) on is predicted from those before it.
type Example struct {
	_      struct{}
	Tokens []int
	Prompt int
}

// Backward returns the mean cross-entropy of the predicted tokens, plus the router's loss if the config
// asks for that. It adds the gradient to each Parameter's, and uses each Value as it then is. The examples may
// have any lengths up to the model's positions, and none sees another's tokens.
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

	// The pass adds to the staged gradients, so that an error leaves the caller's as they were.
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
	loss, err := m.learn(ctx, lesson, graph.Recompute)
	return loss, named(err)
}

// A lesson is some packed sequences, and what a model should predict from them.
type lesson struct {
	tokens  []int
	offsets []int // the start of each sequence, and then the number of tokens

	// The logits of token rows[i] should predict targets[i]. There is at least one.
	rows, targets []int
}

// learn returns the loss of a lesson, and adds to the gradient of each weight that has one.
func (m *Model) learn(ctx context.Context, l lesson, memory graph.Memory) (float64, error) {
	if ctx == nil {
		return 0, errors.New("the context is nil")
	}
	m.loaded.Refresh() // The caller may have written to any value.
	p := &m.pass
	p.StartTraining(ctx, l.offsets, memory, m.options)
	hidden := m.loaded.Forward(p, l.tokens, l.rows)
	loss, err := p.Learn(m.loaded.Head, m.loaded.HeadInput(p, hidden), l.targets)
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

// pack checks a batch, and puts its examples end to end.
func (m *Model) pack(batch []Example) (lesson, error) {
	if !m.isLoaded() {
		return lesson{}, errNotLoaded
	}
	l := lesson{offsets: []int{0}}
	for n, example := range batch {
		if err := example.check(m.loaded.Vocabulary, m.loaded.Positions); err != nil {
			return lesson{}, fmt.Errorf("example %d %w", n, err)
		}
		var read int // No prediction depends on the last token, or on an example that is only a prompt.
		for i := max(example.Prompt, 1); i < len(example.Tokens); i++ {
			l.rows = append(l.rows, len(l.tokens)+i-1)
			l.targets = append(l.targets, example.Tokens[i])
			read = i
		}
		if m.loaded.HasRouterLoss {
			read = len(example.Tokens)
		}
		l.tokens = append(l.tokens, example.Tokens[:read]...)
		l.offsets = append(l.offsets, len(l.tokens))
	}
	if len(l.targets) == 0 {
		return lesson{}, fmt.Errorf("the batch of %d examples is empty of tokens to predict, "+
			"want an example with a token after both its first and its prompt", len(batch))
	}
	l.offsets = slices.Compact(l.offsets)
	return l, nil
}

func (e Example) check(vocabulary, positions int) error {
	if len(e.Tokens)-1 > positions {
		return fmt.Errorf("has %d tokens, want no more than the model's %d positions (max_position_embeddings) "+
			"and one to predict", len(e.Tokens), positions)
	}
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
