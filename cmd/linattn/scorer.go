package main

import (
	"context"
	"errors"
	"math"
	"slices"

	"github.com/linattn/linattn/model"
	"github.com/linattn/linattn/nn"
	"github.com/linattn/linattn/pool"
	"github.com/linattn/linattn/tensor"
)

// scoredRows is how many rows of logits a model has at a time. They take 128 MB for 250,000 tokens.
const scoredRows = 128

// A predictor is a model that reads a text, and keeps count of how well it foresees the tokens.
type predictor struct {
	model  *model.Model
	states *model.States
	rows   *tensor.Tensor[float32] // the log-probabilities of what follows each of the last tokens

	loss      float64 // summed over the predicted tokens
	predicted int
}

func newPredictor(m *model.Model) *predictor {
	return &predictor{model: m, states: m.NewStates(1), rows: tensor.New[float32](scoredRows, m.Vocabulary())}
}

func (p *predictor) row(i int) []float32 {
	width := p.model.Vocabulary()
	return p.rows.Data()[i*width:][:width]
}

// read runs the tokens of a piece from start up to end, after those before them.
func (p *predictor) read(piece []int, start, end int) error {
	route := pool.Route{From: []int{0}, To: []int{0}}
	if start == 0 {
		route.From[0] = pool.None
	}
	logits := p.rows.Slice(0, 0, end-start)
	if err := p.model.ServeAll(context.Background(), logits, [][]int{piece[start:end]}, p.states, route); err != nil {
		return err
	}
	for i := range end - start {
		model.LogSoftmax(p.row(i))
	}
	following := piece[start+1 : min(end+1, len(piece))]
	for i, token := range following {
		if token >= p.model.Vocabulary() {
			return errors.New("the tokenizer gives an id that the model does not have")
		}
		p.loss -= float64(p.row(i)[token])
		p.predicted++
	}
	return nil
}

func (p *predictor) meanLoss() float64 { return p.loss / float64(p.predicted) }

// A scorer reads a text with a model, and perhaps with the same model in float32 beside it.
type scorer struct {
	subject *predictor
	exact   *predictor // nil if there is nothing to compare

	tokens     int
	divergence float64 // summed over the tokens
	agreements int
}

// read cuts a text into pieces, and reads each from an empty state.
func (s *scorer) read(text []int, pieceLength int, progress model.Progress) error {
	for piece := range slices.Chunk(text, pieceLength) {
		for start := 0; start < len(piece); start += scoredRows {
			end := min(start+scoredRows, len(piece))
			if err := s.readPart(piece, start, end); err != nil {
				return err
			}
			s.tokens += end - start
			progress(int64(s.tokens), int64(len(text)))
		}
	}
	return nil
}

func (s *scorer) readPart(piece []int, start, end int) error {
	if err := s.subject.read(piece, start, end); err != nil {
		return err
	}
	if s.exact == nil {
		return nil
	}
	if err := s.exact.read(piece, start, end); err != nil {
		return err
	}
	for i := range end - start {
		exact, rounded := s.exact.row(i), s.subject.row(i)
		s.divergence += divergence(exact, rounded)
		if slices.Equal(model.Likeliest(exact, 1), model.Likeliest(rounded, 1)) {
			s.agreements++
		}
	}
	return nil
}

// divergence returns KL(p‖q), given the logarithms of both.
func divergence(logP, logQ []float32) (sum float64) {
	for token := range logP {
		sum += math.Exp(float64(logP[token])) * float64(logP[token]-logQ[token])
	}
	return sum
}

func (s *scorer) report(precision nn.Precision, piece int) *scoreReport {
	report := &scoreReport{
		Precision:  precision.String(),
		Tokens:     s.tokens,
		Piece:      piece,
		Loss:       s.subject.meanLoss(),
		Perplexity: orNull(math.Exp(s.subject.meanLoss())),
	}
	if s.exact != nil {
		report.comparison = &comparison{
			Float32Perplexity: orNull(math.Exp(s.exact.meanLoss())),
			KL:                s.divergence / float64(s.tokens),
			Agreement:         float64(s.agreements) / float64(s.tokens),
		}
	}
	return report
}
