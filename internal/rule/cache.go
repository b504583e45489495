package rule

import (
	"fmt"

	"github.com/linattn/linattn/internal/operand"
)

// checkCache checks that each sequence has a key for each of its queries. For a rule that takes
// no cache, the shape of K has already settled that.
func checkCache(p *Problem) error {
	switch {
	case p.Tk < p.T:
		return p.Values[K].Mismatch(fmt.Sprintf("at least the %d tokens of Q", p.T))
	case p.KeyOffsets != nil:
		return checkKeyOffsets(p)
	case p.Offsets != nil && p.Tk != p.T:
		return fmt.Errorf("%w: KeyOffsets is nil, want it set because K has %d tokens and Q has %d",
			operand.ErrOffsets, p.Tk, p.T)
	}
	return nil
}

func checkKeyOffsets(p *Problem) error {
	if !p.Rule.TakesCache() {
		return fmt.Errorf("%w: KeyOffsets is set, want nil because the rule takes no cache", operand.ErrOffsets)
	}
	if err := operand.CheckNamedOffsets("KeyOffsets", p.KeyOffsets, "Tk", p.Tk); err != nil {
		return err
	}
	if len(p.KeyOffsets) != len(p.Offsets) {
		return fmt.Errorf("%w: KeyOffsets has %d elements, want the %d of Offsets",
			operand.ErrOffsets, len(p.KeyOffsets), len(p.Offsets))
	}
	for n := range p.N {
		keys, queries := p.KeySequence(n).Len, p.Sequence(n).Len
		if keys < queries {
			return fmt.Errorf("%w: KeyOffsets gives sequence %d only %d keys, want at least its %d queries",
				operand.ErrOffsets, n, keys, queries)
		}
	}
	return nil
}
