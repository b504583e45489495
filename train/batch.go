package train

import (
	"fmt"
	"slices"
)

// An Example is one sequence. Each token from index max(Prompt, 1) on is predicted from those before it.
type Example struct {
	_      struct{}
	Tokens []int
	Prompt int

	// Predicted, unless it is nil, has an element for each token, and the tokens with false are only read.
	// The tokenizer's EncodeAnswers returns such a slice for the answers of a chat.
	Predicted []bool
}

func (e Example) predicts(index int) bool {
	return index >= max(e.Prompt, 1) && (e.Predicted == nil || e.Predicted[index])
}

// Predictions returns how many of the tokens are predicted, which is the example's weight in a batch's loss.
func (e Example) Predictions() int {
	marked := len(e.Tokens)
	if e.Predicted != nil {
		marked = min(marked, len(e.Predicted))
	}
	var count int
	for i := range marked {
		if e.predicts(i) {
			count++
		}
	}
	return count
}

// Positions returns the most tokens that the model can read. An [Example] may have one more, to predict.
func (m *Model) Positions() int {
	if !m.isLoaded() {
		return 0
	}
	return m.loaded.Positions
}

func (e Example) check(vocabulary, positions int) error {
	if len(e.Tokens)-1 > positions {
		return fmt.Errorf("has %d tokens, want no more than the model's %d positions (max_position_embeddings) "+
			"and one to predict", len(e.Tokens), positions)
	}
	if e.Prompt < 0 || e.Prompt > len(e.Tokens) {
		return fmt.Errorf("has a Prompt of %d, want 0 to its %d tokens", e.Prompt, len(e.Tokens))
	}
	if e.Predicted != nil && len(e.Predicted) != len(e.Tokens) {
		return fmt.Errorf("has a Predicted of length %d, want nil or one for each of its %d tokens",
			len(e.Predicted), len(e.Tokens))
	}
	for i, token := range e.Tokens {
		if token < 0 || token >= vocabulary {
			return fmt.Errorf("has the token %d at index %d, want one in the vocabulary: 0 to %d",
				token, i, vocabulary-1)
		}
	}
	return nil
}

// defaultPassTokens is enough to hide the cost of reading each weight once in a pass.
const defaultPassTokens = 512

// A dividedBatch is a batch that has been checked.
type dividedBatch struct {
	passes      [][]Example // the examples that run together
	predictions int         // at least one
}

// divide checks a batch, and divides it into passes. The examples keep their order.
func (m *Model) divide(batch []Example) (dividedBatch, error) {
	if !m.isLoaded() {
		return dividedBatch{}, errNotLoaded
	}
	var d dividedBatch
	var first, tokens int // of the pass that is being filled
	for n, example := range batch {
		if err := example.check(m.loaded.Vocabulary, m.loaded.Positions); err != nil {
			return dividedBatch{}, fmt.Errorf("example %d %w", n, err)
		}
		read := len(m.tokensRead(example))
		startsPass := tokens > 0 && read > 0 && read > m.passTokens-tokens
		if startsPass {
			d.passes = append(d.passes, batch[first:n])
			first, tokens = n, 0
		}
		tokens += read
		d.predictions += example.Predictions()
	}
	if d.predictions == 0 {
		return dividedBatch{}, fmt.Errorf("the batch of %d examples is empty of tokens to predict, want an example "+
			"with a token after both its first and its prompt, and with true in any Predicted", len(batch))
	}
	d.passes = append(d.passes, batch[first:])
	return d, nil
}

// tokensRead returns the tokens of an example that the loss depends on as inputs. Those are the ones before
// its last prediction, but a router's loss counts them all.
func (m *Model) tokensRead(e Example) []int {
	if m.loaded.HasRouterLoss {
		return e.Tokens
	}
	for i := len(e.Tokens) - 1; i > 0; i-- {
		if e.predicts(i) {
			return e.Tokens[:i]
		}
	}
	return nil
}

// A lesson is the packed sequences of one pass, and what a model should predict from them.
type lesson struct {
	tokens  []int
	offsets []int // the start of each sequence, and then the number of tokens

	// The logits of token rows[i] should predict targets[i].
	rows, targets []int
}

// pack puts examples end to end.
func (m *Model) pack(examples []Example) lesson {
	l := lesson{offsets: []int{0}}
	for _, example := range examples {
		for i, token := range example.Tokens {
			if example.predicts(i) {
				l.rows = append(l.rows, len(l.tokens)+i-1)
				l.targets = append(l.targets, token)
			}
		}
		l.tokens = append(l.tokens, m.tokensRead(example)...)
		l.offsets = append(l.offsets, len(l.tokens))
	}
	l.offsets = slices.Compact(l.offsets)
	return l
}
