package model_test

import (
	"math"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/linattn/linattn/gla"
	"github.com/linattn/linattn/internal/checkpoint/safetensors"
	"github.com/linattn/linattn/pool"
	"github.com/linattn/linattn/tensor"
)

// wantScore returns the log-probability that transformers gives a token of the fixture.
func (f fixture) wantScore(index int) float64 {
	var total float64
	for _, logit := range f.want.Slice(0, index-1, index).Data() {
		total += math.Exp(logit)
	}
	return f.want.At(index-1, f.tokens[index]) - math.Log(total)
}

func TestScoresAreThoseOfTransformers(t *testing.T) {
	f := open(t, dirOf("granite"))
	f.SetBatchTokens(50)
	states := f.NewStates(1)
	f.serve(states, between(none, 0), span{0, 9})

	spans := []span{{9, 133}, {9, 9}, {9, 10}, {0, 20}}
	sequences, _ := f.sequences(spans...)
	forks := pool.Route{From: []int{0, 0, 0, none}, To: []int{none, none, none, none}}
	scores, err := f.Score(t.Context(), sequences, states, forks)
	require.NoError(t, err)
	require.Len(t, scores, len(spans))
	for n, s := range spans {
		require.Len(t, scores[n], max(s.end-s.start-1, 0))
		for i, score := range scores[n] {
			require.InDelta(t, f.wantScore(s.start+i+1), score, 2e-5)
		}
	}
}

func TestHiddenStatesAreWhatTheHeadTakes(t *testing.T) {
	const logitsScaling = 1.5 // which transformers applies after the head
	f := open(t, dirOf("granite"))
	hidden := tensor.New[float32](len(f.tokens), f.Hidden())
	require.NoError(t, f.ServeHidden(t.Context(), hidden, [][]int{f.tokens}, f.NewStates(0), between(none, none)))

	head, err := safetensors.Load[float32](copyOf(t, "granite").Tensor("lm_head.weight"))
	require.NoError(t, err)
	logits := tensor.New[float32](len(f.tokens), f.Vocabulary())
	for row := range logits.Dim(0) {
		for token := range logits.Dim(1) {
			var dot float32
			for i := range f.Hidden() {
				dot += hidden.At(row, i) * head.At(token, i)
			}
			logits.Set(dot/logitsScaling, row, token)
		}
	}
	require.LessOrEqual(t, f.errorOf(logits, 0), tolerance)
	require.ErrorIs(t, f.ServeHidden(t.Context(), logits, [][]int{f.tokens}, f.NewStates(0), between(none, none)), gla.ErrShape)
}
