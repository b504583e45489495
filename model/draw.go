package model

import (
	"encoding/binary"
	"math"
	"slices"

	"github.com/linattn/linattn/internal/simd"
)

func (s *Sampler) seed(position int) {
	var seed [32]byte
	binary.LittleEndian.PutUint64(seed[:], s.settings.Seed)
	binary.LittleEndian.PutUint64(seed[8:], uint64(position))
	s.source.Seed(seed)
}

// sample draws a token, given the highest logit, and overwrites the logits. It passes over them a few times,
// and never sorts them all.
func (s *Sampler) sample(logits []float32, top float32) int {
	if s.settings.TopK == 0 || s.settings.TopK >= len(logits) {
		return s.draw(s.weigh(logits, top))
	}
	s.best = findBest(s.best, logits, s.settings.TopK)
	weights := logits[:len(s.best)]
	for i, c := range s.best {
		weights[i] = c.logit
	}
	drawn := s.draw(s.weigh(weights, top))
	return s.best[drawn].token
}

// weigh replaces logits with weights that are in proportion to their probabilities, and returns them.
// The greatest weight is 1.
func (s *Sampler) weigh(logits []float32, top float32) []float32 {
	inverse := float32(min(1/s.settings.Temperature, math.MaxFloat32))
	for i, logit := range logits {
		logits[i] = (logit - top) * inverse
	}
	simd.Fastest().Exp(logits, logits)
	return logits
}

// draw returns the index of one of the weights that TopP and MinP keep.
//
// TopP keeps a weight if the greater ones hold less than TopP of the total. That is checked after a
// draw. If it fails, no weight up to the drawn one is kept, so the next draw is among the greater ones.
func (s *Sampler) draw(weights []float32) int {
	var floor float32
	mass := sumAbove(weights, floor)
	kept := s.settings.TopP * mass
	if s.settings.MinP > 0 {
		floor = math.Nextafter32(float32(s.settings.MinP), 0) // A weight of exactly MinP is kept.
		mass = sumAbove(weights, floor)
	}
	keepsAll := s.settings.TopP == 0 || s.settings.TopP == 1
	for {
		i := pickAbove(weights, floor, s.random.Float64()*mass)
		if keepsAll {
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
