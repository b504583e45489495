package dataset

import (
	"math/bits"
	"math/rand/v2"

	"github.com/linattn/linattn/train"
)

// A Selection is some of a set's examples, in some order.
type Selection struct {
	Len int

	set     *Set
	indexOf func(place int) int // in the set
}

// All returns the examples in the order of their files.
func (s *Set) All() Selection {
	return Selection{Len: s.Examples, set: s, indexOf: func(place int) int { return place }}
}

// Shuffled returns the same examples in an order that depends only on a seed and on the number of a round.
func (s Selection) Shuffled(seed uint64, round int) Selection {
	order := newPermutation(s.Len, rand.NewPCG(seed, uint64(round)))
	return Selection{Len: s.Len, set: s.set, indexOf: func(place int) int { return s.indexOf(order.at(place)) }}
}

// Slice returns the examples from one place up to another, or up to the end if that comes first.
func (s Selection) Slice(start, end int) Selection {
	length := min(end, s.Len) - start
	return Selection{Len: length, set: s.set, indexOf: func(place int) int { return s.indexOf(start + place) }}
}

// Examples reads the examples into memory.
func (s Selection) Examples() ([]train.Example, error) {
	examples := make([]train.Example, s.Len)
	for place := range examples {
		example, err := s.set.Example(s.indexOf(place))
		if err != nil {
			return nil, err
		}
		examples[place] = example
	}
	return examples, nil
}

// A permutation shuffles the numbers below some length, with no table of them. It is a Feistel network,
// which permutes all the numbers of so many bits. A result that is too large goes through it again.
//
// A saved run resumes in the same order, so this order is part of that format.
type permutation struct {
	length   uint64
	halfBits int
	keys     [6]uint64 // one for each round of the network
}

func newPermutation(length int, source rand.Source) permutation {
	const fewestHalfBits = 4 // A narrower network favours some orders.
	p := permutation{length: uint64(length), halfBits: max((bits.Len(uint(length))+1)/2, fewestHalfBits)}
	for i := range p.keys {
		p.keys[i] = source.Uint64()
	}
	return p
}

func (p permutation) at(place int) int {
	x := p.scramble(uint64(place))
	for x >= p.length {
		x = p.scramble(x)
	}
	return int(x)
}

func (p permutation) scramble(x uint64) uint64 {
	mask := uint64(1)<<p.halfBits - 1
	left, right := x>>p.halfBits, x&mask
	for _, key := range p.keys {
		noise := rand.NewPCG(key, right).Uint64()
		left, right = right, left^(noise&mask)
	}
	return left<<p.halfBits | right
}
