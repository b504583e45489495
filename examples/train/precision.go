package main

import (
	"context"
	"fmt"
	"io"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/linattn/linattn/model"
	"github.com/linattn/linattn/nn"
	"github.com/linattn/linattn/pool"
	"github.com/linattn/linattn/tensor"
)

// comparePrecisions serves held-out passages from the saved model. For each precision it reports the
// loss, and the KL divergence of the predictions from those in float32.
func comparePrecisions(ctx context.Context, w io.Writer, dir string, heldOut []passage) error {
	var sequences [][]int
	var targets []int
	for _, p := range spread(heldOut, 256) {
		tokens := p.tokens()
		sequences = append(sequences, tokens[:len(tokens)-1])
		targets = append(targets, tokens[1:]...)
	}

	fmt.Fprintf(w, "On %d held-out bytes:\n", len(targets))
	var exact [][]float64
	for _, p := range []struct {
		name      string
		precision nn.Precision
	}{{"Float32", nn.Float32}, {"BFloat16", nn.BFloat16}, {"Int8", nn.Int8}, {"Int4", nn.Int4}} {
		predictions, err := predict(ctx, dir, p.precision, sequences)
		if err != nil {
			return err
		}
		if p.precision == nn.Float32 {
			exact = predictions
		}
		var loss, divergence float64
		for i, target := range targets {
			loss -= predictions[i][target]
			for token, logP := range exact[i] {
				divergence += math.Exp(logP) * (logP - predictions[i][token])
			}
		}
		count := float64(len(targets))
		fmt.Fprintf(w, "%-9s loss %.5f  KL from Float32 %.1e\n", p.name, loss/count, divergence/count)
	}
	return nil
}

// predict returns the log-probability of each next token, after every token of some sequences.
func predict(ctx context.Context, dir string, p nn.Precision, sequences [][]int) ([][]float64, error) {
	m, err := model.Load(dir, model.Options{Precision: p})
	if err != nil {
		return nil, err
	}
	logits := tensor.New[float32](len(slices.Concat(sequences...)), m.Vocabulary())
	none := slices.Repeat([]int{pool.None}, len(sequences))
	if err := m.ServeAll(ctx, logits, sequences, m.NewStates(0), pool.Route{From: none, To: none}); err != nil {
		return nil, err
	}

	predictions := slices.Collect(slices.Chunk(tensor.Convert[float64](logits).Data(), m.Vocabulary()))
	for _, row := range predictions {
		floats.AddConst(-floats.LogSumExp(row), row)
	}
	return predictions, nil
}
