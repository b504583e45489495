package model

import (
	"errors"

	"github.com/linattn/linattn/internal/slots"
)

// A Snapshot is a copy of a slot that takes up no slot itself, so a cache of them can grow and shrink.
// It shares the slot's keys and values. Using it counts as a use of the [States] that it came from.
type Snapshot struct {
	fork *slots.Pool // or nil, once it is freed
}

// Snapshot copies a slot. [States.Bytes] counts the copy until it is freed.
func (s *States) Snapshot(slot int) (*Snapshot, error) {
	if err := s.checkSlot(slot); err != nil {
		return nil, named(err)
	}
	return &Snapshot{fork: s.pool.Fork(slot)}, nil
}

// Resume sets a slot to a snapshot of any slot of these states. It continues with the same bits.
func (s *States) Resume(slot int, snapshot *Snapshot) error {
	if err := s.checkSlot(slot); err != nil {
		return named(err)
	}
	if !snapshot.isLive() || !s.pool.HasFork(snapshot.fork) {
		return named(errors.New("the Snapshot is nil, freed, or from other States"))
	}
	s.pool.Resume(slot, snapshot.fork)
	return nil
}

func (s *Snapshot) isLive() bool { return s != nil && s.fork != nil }

// Bytes returns the memory that Free would give back, which leaves out the keys and values that are shared.
func (s *Snapshot) Bytes() int64 {
	if !s.isLive() {
		return 0
	}
	return s.fork.OwnBytes()
}

// Free gives the snapshot's memory back. A second call does nothing.
func (s *Snapshot) Free() {
	if s.isLive() {
		s.fork.Release()
		s.fork = nil
	}
}
