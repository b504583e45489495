package model

import (
	"encoding/binary"
	"math"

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
	inverse := float32(min(max(1/s.settings.Temperature, smallestNormal), math.MaxFloat32))
	subtract(logits, top)
	for _, span := range spans(logits) {
		simd.Fastest().Scale(simd.RowOf(span), simd.RowOf(span), inverse)
		simd.Fastest().Exp(span, span)
	}
	return logits
}

// smallestNormal is the least float32 that no kernel takes for zero.
const smallestNormal = 0x1p-126

// draw returns the index of one of the weights that TopP and MinP keep.
//
// TopP keeps a weight if the greater ones hold less than TopP of the total. That is checked after a
// draw. If it fails, no weight up to the drawn one is kept, so the next draw is among the greater ones.
func (s *Sampler) draw(weights []float32) int {
	var floor float32
	mass := s.sumAbove(weights, floor)
	kept := s.settings.TopP * mass
	if s.settings.MinP > 0 {
		floor = math.Nextafter32(float32(s.settings.MinP), 0) // A weight of exactly MinP is kept.
		mass = s.sumAbove(weights, floor)
	}
	keepsAll := s.settings.TopP == 0 || s.settings.TopP == 1
	for {
		i := s.pickAbove(weights, floor, s.random.Float64()*mass)
		if keepsAll {
			return i
		}
		floor = weights[i]
		mass = s.sumAbove(weights, floor)
		if mass < kept {
			return i
		}
	}
}

// sumAbove returns the sum of the weights above a floor, and notes that of each span.
func (s *Sampler) sumAbove(weights []float32, floor float32) (sum float64) {
	s.spanMasses = s.spanMasses[:0]
	for _, span := range spans(weights) {
		var mass float64
		if floor == 0 {
			mass = sumOf(span)
		} else if highestOf(span) > floor {
			for _, weight := range span {
				mass += above(weight, floor)
			}
		}
		s.spanMasses = append(s.spanMasses, mass)
		sum += mass
	}
	return sum
}

// pickAbove returns the index at which the sum of the weights above a floor passes a target, which must be
// less than their whole sum. It needs the masses that sumAbove has noted for that floor.
func (s *Sampler) pickAbove(weights []float32, floor float32, target float64) (picked int) {
	var sum float64
	var first int
	for _, mass := range s.spanMasses {
		if sum+mass > target {
			break
		}
		sum += mass
		first += spanLength
	}
	// A span's mass is rounded otherwise than this sum, which may thus never pass the target.
	for i := first; i < min(first+spanLength, len(weights)) && sum <= target; i++ {
		if weights[i] > floor {
			picked = i
			sum += float64(weights[i])
		}
	}
	return picked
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
