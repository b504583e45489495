package graph

import (
	"github.com/linattn/linattn/internal/simd"
	"github.com/linattn/linattn/internal/work"
)

// A routerLoss is the Switch Transformer's loss, which spreads the tokens over the experts:
//
//	factor · experts · Σ over experts of (choices ÷ rows) · (probabilities ÷ rows)
//
// As in transformers, the rows of all the layers are pooled. So are those of all the passes of a batch.
type routerLoss struct {
	factor        float64
	rows          float64
	choices       []float64 // how many went to each expert
	probabilities []float64 // their sum for each expert

	// slopes is the loss's gradient at any row's probabilities. It is nil until all rows have been counted.
	slopes []float32
}

// add counts the rows of one layer. A layer that is run a second time counts only once.
func (r *routerLoss) add(routing *Routing, choices []choice, probabilities simd.Mat) {
	if routing.BalanceLoss == 0 || r.isFinished() {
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

// merge adds the counts of another pass.
func (r *routerLoss) merge(other *routerLoss) {
	r.factor = other.factor
	r.rows += other.rows
	r.choices = work.Grown(r.choices, len(other.choices))
	r.probabilities = work.Grown(r.probabilities, len(other.choices))
	for expert := range other.choices {
		r.choices[expert] += other.choices[expert]
		r.probabilities[expert] += other.probabilities[expert]
	}
}

// finish sets the slopes, once every row has been counted.
func (r *routerLoss) finish() {
	for expert := range r.choices {
		r.slopes = append(r.slopes, float32(r.slope(expert)))
	}
}

func (r *routerLoss) isFinished() bool { return r.slopes != nil }

func (r *routerLoss) slope(expert int) float64 {
	experts := float64(len(r.choices))
	return r.factor * experts * r.choices[expert] / (r.rows * r.rows)
}

// value returns the loss, which is 0 if no layer has been counted.
func (r *routerLoss) value() (loss float64) {
	for expert, probabilities := range r.probabilities {
		loss += r.slope(expert) * probabilities
	}
	return loss
}
