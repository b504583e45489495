package scan

// tileSize is the most tokens that are related to each other by running products
// of their decays. The tiles of a chunk are related by matrix products.
const tileSize = 16

// A tiling cuts a sequence into chunks, and each chunk into tiles.
type tiling struct {
	count           int // tiles
	tokens, regular int // any token past the regular ones is a chunk of its own
	chunk, perChunk int // tokens and tiles in a whole chunk
}

func newTiling(tokens, regular, chunk int) tiling {
	perChunk := ceilDiv(chunk, tileSize)
	count := regular/chunk*perChunk + ceilDiv(regular%chunk, tileSize) + tokens - regular
	return tiling{count, tokens, regular, chunk, perChunk}
}

// start returns the first token of tile i, or the end if i is the count.
func (t *tiling) start(i int) int {
	if i == t.count {
		return t.tokens
	}
	return min(i/t.perChunk*t.chunk+i%t.perChunk*tileSize, t.regular)
}

// tile returns the first token of tile i, and its length.
func (t *tiling) tile(i int) (start, n int) {
	start = t.start(i)
	return start, t.start(i+1) - start
}

// updateBefore reports whether the state is updated between tiles i-1 and i.
func (t *tiling) updateBefore(i int) bool {
	return 0 < i && i < t.count && (i%t.perChunk == 0 || t.start(i) == t.regular)
}

func ceilDiv(a, b int) int { return (a + b - 1) / b }
