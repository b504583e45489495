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
func (r *routerLoss) add(routing *Routing, choices []choice, probabilities simd.Mat) {
	if routing.BalanceLoss == 0 || r.slopes != nil {
		return
	}
	r.factor = routing.BalanceLoss
	r.rows += float64(probabilities.Rows)
	r.choices = work.Grown(r.choices, probabilities.Cols)
	r.probabilities = work.Grown(r.probabilities, probabilities.Cols)
	for _, c := range choices {
		r.choices[c.index]++
	}
	for token := range probabilities.Rows {
		for expert, probability := range probabilities.Row(token) {
			r.probabilities[expert] += float64(probability)
		}
	}
}

// finish returns the loss, which is 0 if no layer has been counted.
func (r *routerLoss) finish() (loss float64) {
	experts := float64(len(r.choices))
	for expert, choices := range r.choices {
		slope := r.factor * experts * choices / (r.rows * r.rows)
		r.slopes = append(r.slopes, float32(slope))
		loss += slope * r.probabilities[expert]
	}
	return loss
}
