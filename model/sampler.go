package model

import (
	"cmp"
	"encoding/binary"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/linattn/linattn/internal/simd"
)

// A sampler chooses the tokens of one generation. It passes over the logits a few times, and never
// sorts them all.
type sampler struct {
	Sampling
	present map[int]bool // the tokens that it has chosen

	source rand.ChaCha8
	random *rand.Rand // draws from the source

	best    []candidate
	weights []float32 // of the best
}

type candidate struct {
	token int
	logit float32
}

func newSampler(settings Sampling) *sampler {
	s := &sampler{Sampling: settings, present: map[int]bool{}}
	s.random = rand.New(&s.source)
	return s
}

// next returns the token for a position, and overwrites the logits.
func (s *sampler) next(logits []float32, position int) (int, error) {
	for token := range s.present {
		logits[token] -= float32(s.PresencePenalty)
	}
	token := argmax(logits)
	top := logits[token]
	if finite := math.Abs(float64(top)) <= math.MaxFloat32; !finite {
		return 0, errOverflow
	}
	if s.Temperature > 0 {
		s.seed(position)
		token = s.sample(logits, top)
	}
	if s.PresencePenalty != 0 {
		s.present[token] = true
	}
	return token, nil
}

// argmax returns the first of the highest logits, or a NaN if there is one.
func argmax(logits []float32) int {
	best, top := 0, logits[0]
	for token, logit := range logits {
		if logit <= top {
			continue
		}
		if math.IsNaN(float64(logit)) {
			return token
		}
		best, top = token, logit
	}
	return best
}

func (s *sampler) seed(position int) {
	var seed [32]byte
	binary.LittleEndian.PutUint64(seed[:], s.Seed)
	binary.LittleEndian.PutUint64(seed[8:], uint64(position))
	s.source.Seed(seed)
}

// sample draws a token, given the highest logit.
func (s *sampler) sample(logits []float32, top float32) int {
	if s.TopK == 0 || s.TopK >= len(logits) {
		return s.draw(s.weigh(logits, top))
	}
	s.findBest(logits)
	s.weights = s.weights[:0]
	for _, c := range s.best {
		s.weights = append(s.weights, c.logit)
	}
	return s.best[s.draw(s.weigh(s.weights, top))].token
}

// findBest lists the TopK highest logits. It collects those that beat the last of the best so far,
// and drops the lower half whenever it has twice as many as it needs.
func (s *sampler) findBest(logits []float32) {
	s.best = s.best[:0]
	threshold := float32(math.Inf(-1))
	for token, logit := range logits {
		if logit <= threshold {
			continue
		}
		s.best = append(s.best, candidate{token: token, logit: logit})
		if len(s.best) == 2*s.TopK {
			s.trimBest()
			threshold = s.best[s.TopK-1].logit
		}
	}
	s.trimBest()
}

func (s *sampler) trimBest() {
	slices.SortFunc(s.best, func(a, b candidate) int {
		return cmp.Or(cmp.Compare(b.logit, a.logit), cmp.Compare(a.token, b.token))
	})
	s.best = s.best[:min(s.TopK, len(s.best))]
}

// weigh replaces logits with weights that are in proportion to their probabilities, and returns them.
func (s *sampler) weigh(logits []float32, top float32) []float32 {
	inverse := float32(min(1/s.Temperature, math.MaxFloat32))
	for i, logit := range logits {
		logits[i] = (logit - top) * inverse
	}
	simd.Fastest().Exp(logits, logits)
	return logits
}

// draw returns the index of one of the weights that TopP keeps.
//
// A weight is kept if the greater ones hold less than TopP of the total. That is checked after a
// draw. If it fails, no weight up to the drawn one is kept, so the next draw is among the greater ones.
func (s *sampler) draw(weights []float32) int {
	var floor float32
	mass := sumAbove(weights, floor)
	kept := s.TopP * mass
	for {
		i := pickAbove(weights, floor, s.random.Float64()*mass)
		if keepsAll := s.TopP == 0 || s.TopP == 1; keepsAll {
			return i
		}
		floor = weights[i]
		mass = sumAbove(weights, floor)
		if mass < kept {
			return i
		}
	}
}

func sumAbove(weights []float32, floor float32) (sum float64) {
	for _, weight := range weights {
		sum += above(weight, floor)
	}
	return sum
}

// pickAbove returns the index at which the sum of the weights above a floor passes a target,
// which must be less than their whole sum.
func pickAbove(weights []float32, floor float32, target float64) int {
	var sum float64
	return slices.IndexFunc(weights, func(weight float32) bool {
		sum += above(weight, floor)
		return sum > target
	})
}

// above returns a weight if it is above the floor, and otherwise 0. Neither is negative, so their bits
// are in the same order, and comparing those needs no branch that the CPU would have to guess.
func above(weight, floor float32) float64 {
	bits := math.Float32bits(weight)
	if bits <= math.Float32bits(floor) {
		bits = 0
	}
	return float64(math.Float32frombits(bits))
}
