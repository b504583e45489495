package route

import (
	"cmp"
	"fmt"

	"github.com/linattn/linattn/pool"
)

// check returns an error if a route names a slot, a sequence or a token that does not exist.
func check(r pool.Route, slots, sequences int, length func(sequence int) int) error {
	err := cmp.Or(checkSlots("From", r.From, slots, sequences), checkSlots("To", r.To, slots, sequences))
	if err != nil {
		return err
	}
	for i, s := range r.Snapshots {
		switch {
		case s.Sequence < 0 || s.Sequence >= sequences:
			return fmt.Errorf("Snapshots[%d].Sequence is %d, want one of the %d sequences", i, s.Sequence, sequences)
		case s.Tokens < 0 || s.Tokens > length(s.Sequence):
			return fmt.Errorf("Snapshots[%d].Tokens is %d, want 0 to the %d tokens of sequence %d",
				i, s.Tokens, length(s.Sequence), s.Sequence)
		case s.To < 0 || s.To >= slots:
			return fmt.Errorf("Snapshots[%d].To is %d, want one of the pool's %d slots", i, s.To, slots)
		}
	}
	return nil
}

// checkSlots checks a field of a route that has a slot, or None, for each sequence.
func checkSlots(field string, list []int, slots, sequences int) error {
	if len(list) != sequences {
		return fmt.Errorf("%s has %d slots, want one for each of the %d sequences", field, len(list), sequences)
	}
	for n, slot := range list {
		if slot < pool.None || slot >= slots {
			return fmt.Errorf("%s[%d] is %d, want None or one of the pool's %d slots", field, n, slot, slots)
		}
	}
	return nil
}
