package block_test

import (
	"testing"

	"github.com/linattn/linattn/internal/block"
	"github.com/linattn/linattn/internal/test/blockcheck"
)

func TestLatentAttention(t *testing.T) {
	plain := block.LatentAttention{Hidden: hidden, Heads: 2, OwnWidth: 2, ValueWidth: 3, KeyValueRank: 5}
	full := plain
	full.SharedWidth, full.QueryRank, full.Bias = 1, 5, true
	runAll(t, map[string]blockcheck.Load{"plain": plain.Load, "every option": full.Load})
}
