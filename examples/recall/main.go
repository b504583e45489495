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
	keys, values  = 8, 16
	features      = keys + values + keys // a token is three one-hot vectors
	batch, tokens = 16, 48
	width         = 16 // of the one head
	tau           = 1
	steps, rate   = 600, 2
)

type matrix = tensor.Tensor[float32]

func main() {
	random := rand.New(rand.NewPCG(1, 2))
	m := newModel(random)
	// Every batch is new, so each accuracy is on sequences that the model has not seen.
	for step := range steps + 1 {
		if accuracy := m.learn(newBatch(random)); step%100 == 0 {
			fmt.Printf("step %3d: %5.1f%% right\n", step, 100*accuracy)
		}
	}
}

// newBatch returns a row for each token, and the value that it asks for.
func newBatch(random *rand.Rand) (x *matrix, answers []int) {
	x = tensor.New[float32](batch*tokens, features)
	for range batch {
		var latest [keys]int
		var stored []int
		for range tokens {
			key, value := random.IntN(keys), random.IntN(values)
			latest[key], stored = value, append(stored, key)
			query := stored[random.IntN(len(stored))]
			for _, feature := range []int{key, keys + value, keys + values + query} {
				x.Set(1, len(answers), feature)
			}
			answers = append(answers, latest[query])
		}
	}
	return x, answers
}

// A model projects a token to q, k, v and a gate, and the layer's output to a score for each value.
type model struct{ q, k, v, gate, out *matrix }

func newModel(random *rand.Rand) *model {
	weights := func(rows, cols int) *matrix {
		w := tensor.New[float32](rows, cols)
		for i := range w.Data() {
			w.Data()[i] = 0.3 * float32(random.NormFloat64())
		}
		return w
	}
	return &model{weights(features, width), weights(features, width), weights(features, width), weights(features, width), weights(width, values)}
}

// learn takes one step of gradient descent, and returns the accuracy before it.
func (m *model) learn(x *matrix, answers []int) (accuracy float64) {
	asHeads := func(t *matrix) *matrix { return must(t.Reshape(batch, tokens, 1, width)) }
	asRows := func(t *matrix) *matrix { return must(t.Reshape(batch*tokens, width)) }
	project := func(w *matrix) *matrix { return asHeads(must(tensor.MatMul(x, w))) }

	z := project(m.gate)
	in := gla.Inputs[float32]{Q: project(m.q), K: project(m.k), V: project(m.v), G: decay.LogSigmoid(z, tau)}
	o := asRows(must(gla.Forward(in, gla.Options{})).O)
	dScores, accuracy := crossEntropy(must(tensor.MatMul(o, m.out)), answers)

	do := asHeads(must(tensor.MatMul(dScores, m.out.Permute(1, 0))))
	d := must(gla.Backward(in, gla.Outputs[float32]{O: do}, gla.Options{}))
	dz := must(tensor.Mul(d.G, decay.LogSigmoidDerivative(z, tau)))

	descend := func(w, input, dOutput *matrix) *matrix {
		return must(tensor.AddScaled(w, -rate, must(tensor.MatMul(input.Permute(1, 0), dOutput))))
	}
	*m = model{
		descend(m.q, x, asRows(d.Q)), descend(m.k, x, asRows(d.K)), descend(m.v, x, asRows(d.V)),
		descend(m.gate, x, asRows(dz)), descend(m.out, o, dScores),
	}
	return accuracy
}

// crossEntropy turns scores into the mean loss's gradient at them.
func crossEntropy(scores *matrix, answers []int) (gradient *matrix, accuracy float64) {
	n := float64(len(answers))
	for i, answer := range answers {
		row := scores.Slice(0, i, i+1).Data()
		best, sum := slices.Max(row), float32(0)
		if slices.Index(row, best) == answer {
			accuracy += 1 / n
		}
		for j, score := range row {
			row[j] = float32(math.Exp(float64(score - best)))
			sum += row[j]
		}
		row[answer] -= sum
		for j := range row {
			row[j] /= sum * float32(n)
		}
	}
	return scores, accuracy
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}
