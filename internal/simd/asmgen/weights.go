package main

import (
	"math/bits"

	"github.com/linattn/linattn/internal/simd/abi"
)

// The kernels here and the products in codes.go set dst = addend + x·w, where w is one slab of a panel of
// packed weights. The rows of x lie a constant stride apart, and x_Cols is the depth in words.
// Meanwhile they prefetch the slab that the argument ahead points at.

// A shape is the size of a register tile of those kernels.
type shape struct{ rows, vectors int }

// mulWeights describes the product in float32, with weights that are stored as e.
func mulWeights(e element) func(*asm) {
	return func(a *asm) {
		a.floatProduct(e, func(sums, w []vec, x scalar) {
			if a.byLane {
				a.fmaBy(sums, w, x)
				return
			}
			// A multiply-add could broadcast x itself, but a tall tile would then wait for its loads.
			defer a.scope()()
			spare := a.vec()
			a.broadcast(spare, x.at)
			for v, sum := range sums {
				a.do(fma, sum, w[v], spare)
			}
		})
	}
}

// mulPairs describes the product of pairs of bfloat16 values, with AVX512-BF16.
func mulPairs(a *asm) {
	a.floatProduct(f32, func(sums, w []vec, x scalar) {
		defer a.scope()()
		spare := a.vec()
		a.broadcast(spare, x.at)
		for v, sum := range sums {
			a.emit("%s", vdpbf16ps(sum, w[v], spare))
		}
	})
}

// floatProduct describes a product whose sums start from zero and meet the addend at the end.
// addProducts adds each vector of w, times the word at x, to one row of the sums.
func (a *asm) floatProduct(e element, addProducts scaledAdd) {
	layout := slabLayout{
		weights:     "w",
		element:     e,
		xStride:     abi.SlabWords,
		roundBytes:  abi.RoundWords * abi.PanelCols * e.size(),
		xRoundBytes: abi.RoundWords * floatSize,
	}
	shapes := a.floatShapes
	if e != f32 && a.tallestWidened.rows > 0 {
		shapes = append([]shape{a.tallestWidened}, shapes...)
	}
	a.eachWeightTile(shapes, layout, func(t weightTile) {
		sums := a.zeros(t.rows, t.vectors)
		depth := a.arg("x_Cols")
		for _, words := range []int{abi.RoundWords, 1} {
			a.countDown(depth, words, func() {
				x := t.x.patch(t.rows, words)
				for k := range words {
					if words == abi.RoundWords {
						t.prefetchBefore(k, words)
					}
					a.addOuterProduct(sums, x.column(k), t.weightsAt(k), e, whole, addProducts)
				}
				t.advance(words)
			})
		}
		t.eachVectorOf("addend", func(i, v int, at address) { a.doAt(add, sums[i][v], sums[i][v], at, whole) })
		t.eachVectorOf("dst", func(i, v int, at address) { a.store(at, sums[i][v], f32, whole) })
	})
}

// A slabLayout says how the two factors lie.
type slabLayout struct {
	weights     string  // The argument that points at them.
	element     element // What a lane of the weights is loaded as.
	xStride     int     // In words.
	roundBytes  int     // How much of the slab belongs to one round of the inner loop.
	xRoundBytes int     // How much of a row of x does.
}

// A weightTile is the part of dst that is being summed, and the place reached in each operand.
type weightTile struct {
	shape
	slabLayout
	a        *asm
	row, col gpr
	x        cursor
	w        gpr

	ahead, stride gpr // The next weights to prefetch, and how far that moves in a round.
	aheadCache    int // The level of cache that those go to, if the tile waits for memory.
	xAhead        gpr // The next inputs to prefetch. It is empty unless the tile is the tallest.
}

// eachWeightTile covers dst with tiles, by rows and then across the panel, and runs body for each.
func (a *asm) eachWeightTile(shapes []shape, layout slabLayout, body func(weightTile)) {
	ahead, row := a.arg("ahead"), a.counter()
	for _, s := range shapes {
		a.countBy(row, s.rows, "dst_Rows", func() {
			t := weightTile{shape: s, slabLayout: layout, a: a, row: row, col: a.counter(), ahead: ahead, aheadCache: 2}
			t.stride = t.loadStride()
			if s == shapes[0] {
				t.xAhead = a.pointer("x", row, "")
				a.addConst(t.xAhead, s.rows*layout.xStride*floatSize)
			}
			a.countBy(t.col, s.vectors*a.lanes, "dst_Cols", func() {
				t.prefetchRows("addend")
				t.prefetchRows("dst")
				t.x = a.fixedCursor(a.pointer("x", row, ""), layout.xStride)
				t.w = a.arg(layout.weights)
				a.lea(t.w, indexed(t.w, t.col, layout.element.size()))
				body(t)
			})
		})
	}
}

// across returns how many such tiles lie side by side in a panel.
func (t weightTile) across() int { return abi.PanelCols / (t.vectors * t.a.lanes) }

// loadStride returns a new register with the bytes to prefetch in each round. The argument pace is
// that for one row of a whole panel, so the tiles share the next slab by how much work they do.
func (t weightTile) loadStride() gpr {
	a := t.a
	stride := a.gpr()
	a.set(stride, t.rows)
	a.mulArg(stride, a.slot("pace"))
	a.shift(stride, -abi.PaceShift-bits.TrailingZeros(uint(t.across())))
	a.addConst(stride, 1)
	return stride
}

// prefetchBefore does the prefetching that comes before word k of a round of so many words.
//
// A tile of one or two rows runs as fast as its weights arrive. It asks for a few lines before each
// word, since a whole round's at once would overflow the CPU's queue of cache misses.
func (t weightTile) prefetchBefore(k, words int) {
	waitsForMemory := t.rows <= 2 && t.xAhead == ""
	if !waitsForMemory {
		if k == 0 {
			t.prefetchRound()
		}
		return
	}
	lines := (t.roundBytes/t.across() + abi.CacheLine - 1) / abi.CacheLine
	for line := k * lines / words; line < (k+1)*lines/words; line++ {
		t.a.prefetch(address{base: t.ahead, offset: line * abi.CacheLine}, t.aheadCache)
	}
	if k == words-1 {
		t.a.lea(t.ahead, indexed(t.ahead, t.stride, 1))
	}
}

// prefetchRound asks for one round's share of the next slab of weights, and of the next rows of x.
func (t weightTile) prefetchRound() {
	a := t.a
	// With many rows the stride is short, and one line in each round keeps up with it.
	done := a.newLabel()
	a.prefetch(address{base: t.ahead}, 2)
	a.branchConst(t.stride, lessEqual, abi.CacheLine, done)
	for offset := abi.CacheLine; offset < t.roundBytes/t.across(); offset += abi.CacheLine {
		a.prefetch(address{base: t.ahead, offset: offset}, 2)
	}
	a.mark(done)
	a.lea(t.ahead, indexed(t.ahead, t.stride, 1))

	if t.xAhead != "" {
		bytes := t.rows * t.xRoundBytes / t.across()
		for offset := 0; offset < bytes; offset += abi.CacheLine {
			a.prefetch(address{base: t.xAhead, offset: offset}, 1)
		}
		a.addConst(t.xAhead, bytes)
	}
}

// prefetchRows asks for the tile's part of the matrix argument m, which is needed once the sums
// are done. It goes to the L2 cache, since its rows may all fall in one set of the L1 cache.
func (t weightTile) prefetchRows(m string) {
	t.eachVectorOf(m, func(_, _ int, at address) {
		if at.offset%abi.CacheLine == 0 {
			t.a.prefetch(at, 2)
		}
	})
}

// eachVectorOf emits body for each vector of the tile, with its address in the matrix argument m.
func (t weightTile) eachVectorOf(m string, body func(row, vector int, at address)) {
	defer t.a.scope()()
	c := t.a.cursor(m, t.row, t.col, 1)
	for i := range t.rows {
		for v := range t.vectors {
			body(i, v, c.at(0, v))
		}
		c.down()
	}
}

// weightsAt returns the address of the tile's weights, k words deeper than it has reached.
func (t weightTile) weightsAt(k int) address {
	return address{base: t.w, offset: k * abi.PanelCols * t.element.size()}
}

// advance moves both factors on by so many words of depth.
func (t weightTile) advance(words int) {
	t.x.right(words)
	t.a.addConst(t.w, words*abi.PanelCols*t.element.size())
}
