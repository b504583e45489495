package scan

// TileSize is the most tokens that are related to each other by cumulative products
// of their decays, and the default chunk size. The tiles of a longer chunk are
// related by matrix products.
const TileSize = 16

// A tiling cuts a sequence into chunks, and each chunk into tiles. There may be a
// lead token before them, which positions count, and a last one after them. Each of
// those is a chunk of its own.
type tiling struct {
	count            int // tiles
	lead, body, last int // tokens
	chunk, perChunk  int // tokens and tiles in a whole chunk
}

func newTiling(lead, body, last, chunk int) tiling {
	perChunk := ceilDiv(chunk, TileSize)
	return tiling{lead + body/chunk*perChunk + ceilDiv(body%chunk, TileSize) + last, lead, body, last, chunk, perChunk}
}

// start returns the position of tile i, or the end if i is the count.
func (t *tiling) start(i int) int {
	switch {
	case i == t.count:
		return t.lead + t.body + t.last
	case i <= t.lead:
		return i
	}
	i -= t.lead
	return t.lead + min(i/t.perChunk*t.chunk+i%t.perChunk*TileSize, t.body)
}

// startsChunk reports whether a chunk starts or ends just before tile i.
func (t *tiling) startsChunk(i int) bool {
	return i <= t.lead || i >= t.count-t.last || (i-t.lead)%t.perChunk == 0
}

func (t *tiling) has(i int) bool { return 0 <= i && i < t.count }
