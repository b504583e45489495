// Package slots keeps the states of many requests, and takes a call through them.
//
// A [Layout] lists what a model remembers of a sequence, and a [Pool] has room for that in each of its
// slots. A [Call] divides any number of tokens into batches, and leaves the pool as it was if one fails.
// Packages layer and model both serve in this way.
package slots

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/linattn/linattn/internal/attention"
	"github.com/linattn/linattn/internal/neural"
	"github.com/linattn/linattn/internal/simd"
	"github.com/linattn/linattn/pool"
	"github.com/linattn/linattn/tensor"
)

// A Layout lists what a slot holds, in the order in which the blocks asked for it.
type Layout struct {
	States []State
	Caches []attention.Layout // The keys and values of each softmax layer, which grow with the sequence.
}

// A State is a float32 tensor of fixed size, which starts as zeros.
type State struct {
	Name  string // Saved slots use it, so it must never change.
	Shape []int
}

func (s State) floats() int {
	floats := 1
	for _, length := range s.Shape {
		floats *= length
	}
	return floats
}

const float32Size = 4

// StateBytes returns the memory that a slot's states take.
func (l *Layout) StateBytes() (bytes int) {
	for _, s := range l.States {
		bytes += float32Size * s.floats()
	}
	return bytes
}

// A Pool has a slot for each request. Only one call at a time may use it.
type Pool struct {
	layout *Layout
	format Format
	states []*tensor.Tensor[float32] // The first axis of each is the slot.
	pasts  []past

	// isLarge marks the slots in which huge tokens have left values that can make ordinary ones overflow.
	isLarge []bool

	store *store // It is shared with the pool's forks.
}

// NewPool returns a pool of empty slots that are saved in some format. It panics if their number is negative.
func NewPool(layout *Layout, format Format, slots int) *Pool {
	return newPool(layout, format, slots, &store{pageFloats: layout.PageFloats()})
}

func newPool(layout *Layout, format Format, slots int, s *store) *Pool {
	p := &Pool{layout: layout, format: format, pasts: make([]past, slots), isLarge: make([]bool, slots), store: s}
	for _, s := range layout.States {
		p.states = append(p.states, tensor.New[float32](append([]int{slots}, s.Shape...)...))
	}
	return p
}

// Check returns an error unless there is a pool, and it has this slot.
func (p *Pool) Check(slot int) error {
	if p == nil {
		return errors.New("the States are nil or zero, want them from NewStates of something that was loaded")
	}
	if slot < 0 || slot >= p.Count() {
		return fmt.Errorf("%w: slot is %d, want one of the pool's %d slots", pool.ErrRoute, slot, p.Count())
	}
	return nil
}

// Fits reports whether there is a pool, and its states have the shapes of a layout's.
func (p *Pool) Fits(layout *Layout) bool {
	sameShape := func(a, b State) bool { return slices.Equal(a.Shape, b.Shape) }
	return p != nil && slices.EqualFunc(p.layout.States, layout.States, sameShape)
}

// Count returns the number of slots.
func (p *Pool) Count() int { return len(p.pasts) }

// State returns one of the layout's states in all the slots.
func (p *Pool) State(index int) *tensor.Tensor[float32] { return p.states[index] }

// Tokens returns how many tokens a slot has seen, which is 0 for [pool.None].
func (p *Pool) Tokens(slot int) int { return p.past(slot).tokens }

// IsLarge reports whether a slot has values that could make even ordinary tokens overflow.
func (p *Pool) IsLarge(slot int) bool { return slot != pool.None && p.isLarge[slot] }

// elements returns those of one state in one slot.
func (p *Pool) elements(state, slot int) []float32 {
	floats := p.layout.States[state].floats()
	return p.states[state].Data()[slot*floats:][:floats]
}

// Clear empties a slot.
func (p *Pool) Clear(slot int) { p.copy(slot, p, pool.None) }

// copy sets a slot to one of another pool, or empties it for [pool.None]. The two share their pages.
func (p *Pool) copy(to int, source *Pool, from int) {
	for state := range p.states {
		if from == pool.None {
			clear(p.elements(state, to))
		} else {
			copy(p.elements(state, to), source.elements(state, from))
		}
	}
	p.pasts[to].set(source.past(from), source.Tokens(from))
	p.isLarge[to] = source.IsLarge(from)
}

// Fork returns a pool whose only slot is a copy of one in p. It must be released.
func (p *Pool) Fork(slot int) *Pool {
	fork, isReused := p.store.idleForks.Get().(*Pool)
	if !isReused {
		fork = newPool(p.layout, p.format, 1, p.store)
	}
	fork.copy(0, p, slot)
	p.store.forks++
	return fork
}

// HasFork reports whether a fork was made from p.
func (p *Pool) HasFork(fork *Pool) bool { return p != nil && fork != nil && p.store == fork.store }

// Resume sets a slot to the one of a fork.
func (p *Pool) Resume(slot int, fork *Pool) { p.copy(slot, fork, 0) }

// Release ends the life of a fork.
func (p *Pool) Release() {
	p.pasts[0].set(&noPast, 0)
	p.store.forks--
	p.store.idleForks.Put(p)
}

// gauge notes whether a slot's states are large, and reports whether they are finite.
func (p *Pool) gauge(slot int) (isFinite bool) {
	var largest float64
	isFinite = true
	for state, s := range p.layout.States {
		rows := rowsOf(p.elements(state, slot), max(s.Shape[len(s.Shape)-1], 1))
		norm, notFinite := neural.Gauge(simd.Fastest(), simd.AsView(rows))
		if notFinite != nil {
			norm, isFinite = math.Inf(1), false
		}
		largest = max(largest, norm)
	}
	p.isLarge[slot] = largest > neural.LargestSafeValue
	return isFinite
}

func rowsOf(data []float32, width int) simd.Mat {
	return simd.MatOf(data, len(data)/width, width, width)
}
