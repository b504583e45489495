// Recall trains one GLA layer on associative recall: go run ./examples/recall
//
// Each token stores a value under a key, and asks for the value of a key. Keys
// are reused and only the latest value is right, so the gate has to learn to
// forget what a key held before.
package main

import (
	"fmt"
	"log"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/linattn/linattn/decay"
	"github.com/linattn/linattn/gla"
	"github.com/linattn/linattn/tensor"
)

const (
	keys   = 8
	values = 16

	// A token is three one-hot vectors: the key and the value that it stores, and the key that it asks for.
	features = keys + values + keys

	batch  = 16
	tokens = 48
	width  = 16 // of the one head
	tau    = 1  // the gate is logsigmoid(z)/tau

	steps        = 600
	learningRate = 2
)

type matrix = tensor.Tensor[float32]

func main() {
	rng := rand.New(rand.NewPCG(1, 2))
	m := newModel(rng)
	// Every batch is new, so each accuracy is on sequences that the model has not seen.
	for step := range steps + 1 {
		accuracy := m.learn(newBatch(rng))
		if step%100 == 0 {
			fmt.Printf("step %3d: %5.1f%% right\n", step, 100*accuracy)
		}
	}
}

// newBatch returns a row for each token, and the value that it asks for.
func newBatch(rng *rand.Rand) (x *matrix, answers []int) {
	x = tensor.New[float32](batch*tokens, features)
	for range batch {
		var latest [keys]int // the value under each key
		var stored []int     // the key of each token so far
		for range tokens {
			key := rng.IntN(keys)
			value := rng.IntN(values)
			latest[key] = value
			stored = append(stored, key)
			query := stored[rng.IntN(len(stored))]

			row := len(answers)
			x.Set(1, row, key)
			x.Set(1, row, keys+value)
			x.Set(1, row, keys+values+query)
			answers = append(answers, latest[query])
		}
	}
	return x, answers
}

// A model projects a token to q, k, v and a gate, and the layer's output to a score for each value.
type model struct{ q, k, v, gate, out *matrix }

func newModel(rng *rand.Rand) *model {
	weights := func(rows, cols int) *matrix {
		w := tensor.New[float32](rows, cols)
		for i := range w.Data() {
			w.Data()[i] = 0.3 * float32(rng.NormFloat64())
		}
		return w
	}
	return &model{
		q:    weights(features, width),
		k:    weights(features, width),
		v:    weights(features, width),
		gate: weights(features, width),
		out:  weights(width, values),
	}
}

// learn takes one step of gradient descent, and returns the accuracy before it.
func (m *model) learn(x *matrix, answers []int) float64 {
	// The forward pass.
	project := func(w *matrix) *matrix { return asHeads(multiply(x, w)) }
	z := project(m.gate)
	in := gla.Inputs[float32]{Q: project(m.q), K: project(m.k), V: project(m.v), G: decay.LogSigmoid(z, tau)}
	out := must(gla.Forward(in, gla.Options{}))
	o := asRows(out.O)
	scores := multiply(o, m.out)

	// The backward pass.
	dScores := crossEntropyGradient(scores, answers)
	do := asHeads(multiply(dScores, transposed(m.out)))
	d := must(gla.Backward(in, gla.Outputs[float32]{O: do}, gla.Options{}))
	dz := must(tensor.Mul(d.G, decay.LogSigmoidDerivative(z, tau)))

	m.q = descend(m.q, x, asRows(d.Q))
	m.k = descend(m.k, x, asRows(d.K))
	m.v = descend(m.v, x, asRows(d.V))
	m.gate = descend(m.gate, x, asRows(dz))
	m.out = descend(m.out, o, dScores)
	return shareRight(scores, answers)
}

// descend returns the weights of a projection after one step, given its input and the gradient at its output.
func descend(weights, input, dOutput *matrix) *matrix {
	gradient := multiply(transposed(input), dOutput)
	return must(tensor.AddScaled(weights, -learningRate, gradient))
}

// crossEntropyGradient returns the mean loss's gradient at the scores. For each token that is
// the softmax of its scores, less 1 at its answer.
func crossEntropyGradient(scores *matrix, answers []int) *matrix {
	gradient := tensor.New[float32](scores.Shape()...)
	for token, answer := range answers {
		row := rowOf(gradient, token)
		best := slices.Max(rowOf(scores, token))
		var sum float32
		for i, score := range rowOf(scores, token) {
			row[i] = float32(math.Exp(float64(score - best)))
			sum += row[i]
		}
		row[answer] -= sum
		for i := range row {
			row[i] /= sum * float32(len(answers))
		}
	}
	return gradient
}

// shareRight returns the share of the tokens whose highest score is at their answer.
func shareRight(scores *matrix, answers []int) float64 {
	right := 0
	for token, answer := range answers {
		row := rowOf(scores, token)
		if slices.Index(row, slices.Max(row)) == answer {
			right++
		}
	}
	return float64(right) / float64(len(answers))
}

// The projections work on a row for each token, and the operator on [batch, token, head, width].
func asHeads(x *matrix) *matrix { return must(x.Reshape(batch, tokens, 1, width)) }
func asRows(x *matrix) *matrix  { return must(x.Reshape(batch*tokens, width)) }

func rowOf(x *matrix, i int) []float32 { return x.Slice(0, i, i+1).Data() }
func transposed(x *matrix) *matrix     { return x.Permute(1, 0) }
func multiply(a, b *matrix) *matrix    { return must(tensor.MatMul(a, b)) }

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}
