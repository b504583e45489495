package scan

import "github.com/linattn/linattn/internal/work"

// TileSize is the most tokens that are related to each other by cumulative products of their
// decays, and the default chunk size. The tiles of a longer chunk are related by matrix products.
const TileSize = 16

// A tiling cuts a sequence into chunks, and each chunk into tiles. The last token may be set
// apart as a chunk of its own, and the tokens before it are then the body.
type tiling struct {
	count         int // tiles
	body, apart   int // tokens; apart is 0 or 1
	chunk         int // tokens in a whole chunk
	tilesPerChunk int
}

func newTiling(tokens, apart, chunk int) tiling {
	t := tiling{body: tokens - apart, apart: apart, chunk: chunk, tilesPerChunk: work.CeilDiv(chunk, TileSize)}
	wholeChunks, rest := t.body/chunk, t.body%chunk
	t.count = wholeChunks*t.tilesPerChunk + work.CeilDiv(rest, TileSize) + apart
	return t
}

func (t *tiling) has(tile int) bool { return 0 <= tile && tile < t.count }

// bodyTiles returns the number of tiles before the token that is set apart.
func (t *tiling) bodyTiles() int { return t.count - t.apart }

// start returns the first token of a tile. The tile after the last starts at the end.
func (t *tiling) start(tile int) int {
	if tile == t.count {
		return t.body + t.apart
	}
	chunk, within := tile/t.tilesPerChunk, tile%t.tilesPerChunk
	return min(chunk*t.chunk+within*TileSize, t.body)
}

// startsChunk reports whether a chunk starts or ends just before a tile.
func (t *tiling) startsChunk(tile int) bool {
	return tile%t.tilesPerChunk == 0 || tile >= t.bodyTiles()
}
