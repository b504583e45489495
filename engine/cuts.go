package engine

import (
	"slices"

	"github.com/linattn/linattn/tokenizer"
)

// These are numbers of tokens.
const (
	// longestPiece is the most of a prompt that the other streams have to wait for.
	longestPiece = 48

	// shortestPiece keeps snapshots apart. Reading fewer tokens costs little more than a step does.
	shortestPiece = 16

	// snapshotInterval is about the most that is read again after a change within a long message. The snapshot
	// is taken at the first cut past each multiple of it.
	snapshotInterval = 1024
)

// A cutter divides prompts into pieces. Its cuts depend on nothing but a prompt's own tokens, so the other
// requests have no effect on the rounding of its logits.
//
// It cuts at boundaries, where a later prompt may branch off. There is one before each token that can open or
// close a message. There is also one before the last token, since a snapshot keeps no logits.
type cutter struct {
	isDivider []bool // for each token of the vocabulary
}

func newCutter(t *tokenizer.Tokenizer, vocabulary int) cutter {
	endTokens := t.EndTokens() // RWKV closes a message with an ordinary token.
	c := cutter{isDivider: make([]bool, vocabulary)}
	for token := range c.isDivider {
		c.isDivider[token] = t.IsSpecial(token) || slices.Contains(endTokens, token)
	}
	return c
}

// next returns the end of the piece that starts after so many tokens.
func (c cutter) next(tokens []int, start int) int {
	last := len(tokens) - 1
	if start == 0 && 0 < last && last < shortestPiece {
		return last // Even the shortest prompt gets a snapshot.
	}
	end := min(start+longestPiece, len(tokens))
	return c.firstBoundary(tokens, start+shortestPiece, end)
}

// lastWithin returns the last cut after start that is within some length, or start if there is none.
// The end of the tokens is no cut.
func (c cutter) lastWithin(tokens []int, start, length int) int {
	for {
		cut := c.next(tokens, start)
		if cut > length || cut == len(tokens) {
			return start
		}
		start = cut
	}
}

// deservesSnapshot reports whether the state at the end of a piece is worth keeping. Each boundary gets
// the last cut before it, which is less than shortestPiece away.
func (c cutter) deservesSnapshot(tokens []int, start, cut int) bool {
	reach := min(cut+shortestPiece, len(tokens))
	servesBoundary := c.firstBoundary(tokens, cut, reach) < reach
	endsInterval := start/snapshotInterval < cut/snapshotInterval
	return servesBoundary || endsInterval
}

// firstBoundary returns the first from start on, or end if there is none before that.
func (c cutter) firstBoundary(tokens []int, start, end int) int {
	for i := start; i < end; i++ {
		if c.isDivider[tokens[i]] || i == len(tokens)-1 {
			return i
		}
	}
	return end
}
