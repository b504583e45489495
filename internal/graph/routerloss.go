package graph

import (
	"github.com/linattn/linattn/internal/simd"
	"github.com/linattn/linattn/internal/work"
)

// A routerLoss is the Switch Transformer's loss, which spreads the tokens over the experts:
//
//	factor · experts · Σ over experts of (choices ÷ rows) · (probabilities ÷ rows)
//
// As in transformers, the rows of all the layers are pooled.
type routerLoss struct {
	factor        float64
	rows          float64
	choices       []float64 // how many went to each expert
	probabilities []float64 // their sum for each expert

	// slopes is the loss's gradient at any row's probabilities. It is nil until the forward pass has ended.
	slopes []float32
}

// add counts the rows of one layer. A layer that is run a second time counts only once.
func (b *routerLoss) add(routing *Routing, choices []choice, probabilities simd.Mat) {
	if routing.BalanceLoss == 0 || b.slopes != nil {
		return
	}
	b.factor = routing.BalanceLoss
	b.rows += float64(probabilities.Rows)
	b.choices = work.Grown(b.choices, probabilities.Cols)
	b.probabilities = work.Grown(b.probabilities, probabilities.Cols)
	for _, c := range choices {
		b.choices[c.index]++
	}
	for token := range probabilities.Rows {
		for expert, probability := range probabilities.Row(token) {
			b.probabilities[expert] += float64(probability)
		}
	}
}

// finish returns the loss, which is 0 if no layer has been counted.
func (b *routerLoss) finish() (loss float64) {
	experts := float64(len(b.choices))
	for expert, choices := range b.choices {
		slope := b.factor * experts * choices / (b.rows * b.rows)
		b.slopes = append(b.slopes, float32(slope))
		loss += slope * b.probabilities[expert]
	}
	return loss
}
