package block

import "github.com/linattn/linattn/pool"

// Slots is a whole model's pool, with a slot for each request.
type Slots struct {
	model  *Model
	mixers []*States
	cache  *cache
}

// NewSlots returns a pool of empty slots. It panics if their number is negative.
func (m *Model) NewSlots(slots int) *Slots {
	s := &Slots{model: m, cache: &cache{layouts: m.layouts, slots: make([]past, slots)}}
	for _, shape := range m.Mixers {
		s.mixers = append(s.mixers, NewStates(shape, slots))
	}
	return s
}

// Count returns the number of slots.
func (s *Slots) Count() int { return len(s.cache.slots) }

// Tokens returns how many tokens a slot has seen, which is 0 for [pool.None].
func (s *Slots) Tokens(slot int) int { return s.cache.past(slot).tokens }

// Fork returns a new pool whose only slot is a copy of one in s, or empty for [pool.None].
func (s *Slots) Fork(slot int) *Slots {
	fork := s.model.NewSlots(1)
	if slot != pool.None {
		fork.Copy(0, s, slot)
	}
	return fork
}

// Copy sets a slot to one of another pool. The two share their keys and values.
func (s *Slots) Copy(to int, source *Slots, from int) {
	for i, mixer := range s.mixers {
		mixer.copySlot(to, source.mixers[i], from)
	}
	s.cache.slots[to].set(source.cache.past(from), source.Tokens(from))
}

// Clear empties a slot.
func (s *Slots) Clear(slot int) {
	for _, mixer := range s.mixers {
		for _, part := range mixer.parts(slot) {
			clear(part.Data())
		}
	}
	s.cache.slots[slot] = past{}
}
