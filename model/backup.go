package model

import (
	"github.com/linattn/linattn/internal/block"
	"github.com/linattn/linattn/pool"
)

// A backup has the slots that a call will write, so that a failed call can put them back.
type backup struct {
	slots  *block.Slots
	copies map[int]*block.Slots // nil for a slot that was empty
}

func backUp(slots *block.Slots, route pool.Route) backup {
	b := backup{slots: slots, copies: map[int]*block.Slots{}}
	for _, slot := range route.To {
		b.add(slot)
	}
	for _, snapshot := range route.Snapshots {
		b.add(snapshot.To)
	}
	return b
}

func (b backup) add(slot int) {
	switch {
	case slot == pool.None:
	case b.slots.Tokens(slot) == 0:
		b.copies[slot] = nil
	default:
		b.copies[slot] = b.slots.Fork(slot)
	}
}

func (b backup) restore() {
	for slot, saved := range b.copies {
		if saved == nil {
			b.slots.Clear(slot)
		} else {
			b.slots.Copy(slot, saved, 0)
		}
	}
}
