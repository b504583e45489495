package engine

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/linattn/linattn/model"
)

func TestTheTreeFindsWhatAListWould(t *testing.T) {
	someTokens := rapid.SliceOfN(rapid.IntRange(0, 1), 1, 7)
	rapid.Check(t, func(t *rapid.T) {
		c := cache{roots: map[salt]*node{}}
		listed := map[*model.Snapshot][]int{}
		evict := func() {
			before := slices.Clone(c.entries)
			snapshots := map[*node]*model.Snapshot{}
			for _, n := range before {
				snapshots[n] = n.snapshot
			}
			c.evict()
			for _, n := range before {
				if n.snapshot == nil {
					delete(listed, snapshots[n])
				}
			}
		}
		for range 40 {
			tokens := someTokens.Draw(t, "tokens")
			var want match
			for _, prefix := range listed {
				shared := commonLength(prefix, tokens)
				want.shared = max(want.shared, shared)
				if shared == len(prefix) {
					want.cached = max(want.cached, shared)
				}
			}
			got := c.find(salt{}, tokens)
			require.Equal(t, []int{want.cached, want.shared}, []int{got.cached, got.shared})
			if got.entry != nil {
				require.Equal(t, tokens[:got.cached], listed[got.entry.snapshot])
			}

			if got.cached < len(tokens) {
				snapshot := new(model.Snapshot)
				listed[snapshot] = tokens
				c.insert(salt{}, tokens, snapshot)
			}
			c.clock++
			if rapid.IntRange(0, 2).Draw(t, "eviction") == 0 {
				evict()
			}
		}
		for len(listed) > 0 {
			evict()
		}
		require.Empty(t, c.roots)
		require.Zero(t, c.bytes)
	})
}
