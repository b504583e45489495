package main

import (
	"slices"

	"github.com/linattn/linattn/internal/simd/abi"
)

// unroll is the number of products in one round of a tile's inner loop.
const unroll = 4

// A leftLayout says how the left factor of a product lies. Knowing it keeps
// pointer arithmetic out of the inner loop, which older cores can barely decode in time.
type leftLayout int

const (
	byRows    leftLayout = iota
	byColumns            // the product is aᵀ·b
	asPanel              // by rows, with a constant stride
	fewRows              // so b streams from memory, and a wide tile takes it in order
)

// mul describes c = diag(decay)·c + a·b.
func mul(layout leftLayout) func(*asm) {
	return func(a *asm) {
		a.prepareTail("c", f32)
		ahead, tiles := queue{}, a.tiles
		if layout != fewRows {
			ahead = a.openQueue()
			defer ahead.close()
		}
		switch layout {
		case asPanel:
			tiles = a.narrow
		case fewRows:
			tiles = nil
			for vectors := 2 * a.block; vectors >= 1; vectors /= 2 {
				tiles = append(tiles, tile{vectors, []int{2, 1}})
			}
		}
		heights := map[int][]int{}
		var widths []int
		for _, t := range tiles {
			heights[t.vectors] = t.heights
			widths = append(widths, t.vectors)
		}
		a.eachStrip("c", widths[:len(widths)-1], func(s strip) {
			a.eachHeight("c", heights[s.vectors], func(row gpr, height int) {
				t := registerTile{a, a.zeros(height, s.vectors), row, s, layout, f32}
				if layout == byColumns {
					t.update(ahead)
				} else {
					t.multiply(ahead)
				}
			})
		})
	}
}

// mulHalves is mul for one whole panel b, which is widened as it is loaded.
func mulHalves(e element) func(*asm) {
	return func(a *asm) {
		col, vectors := a.counter(), a.triangle.vectors
		a.blocks(col, vectors*a.lanes, "c_Cols", func() {
			a.eachHeight("c", a.triangle.heights, func(row gpr, height int) {
				registerTile{a, a.zeros(height, vectors), row, strip{col, vectors * a.lanes, vectors, whole}, fewRows, e}.multiply(queue{})
			})
		})
	}
}

// eachHeight covers the rows of m with blocks of the given heights.
func (a *asm) eachHeight(m string, heights []int, body func(row gpr, height int)) {
	defer a.scope()()
	row := a.counter()
	for _, height := range heights {
		a.blocks(row, height, m+"_Rows", func() { body(row, height) })
	}
}

// A registerTile is the part of c that is being summed.
type registerTile struct {
	*asm
	acc    [][]vec
	row    gpr
	strip  strip
	layout leftLayout
	right  element // how b is stored
}

// multiply computes a tile of a·b, and adds the decayed c if there is a decay.
func (t registerTile) multiply(ahead queue) {
	release := t.scope()
	left := cursor{a: t.asm, fixed: abi.PanelCols}
	if t.layout == asPanel {
		left.bases = []gpr{t.pointer("a", t.row, "")}
	} else {
		left = t.cursor("a", t.row, "", len(t.acc))
	}
	var right cursor
	if t.right == f32 {
		right = t.cursor("b", "", t.strip.col, 2)
	} else {
		// A cursor counts in float32 values, which are two of these.
		right = cursor{a: t.asm, bases: []gpr{t.arg("b_p")}, fixed: abi.PanelCols / 2}
		t.lea(right.bases[0], address{right.bases[0], t.strip.col, 2, 0})
	}
	t.accumulate(left, right, t.arg("b_Rows"), ahead)
	release()

	plain, done := t.newLabel(), t.newLabel()
	t.loadArg(t.scratch, t.slot("decay_p"))
	t.branchConst(t.scratch, equal, 0, plain)
	t.finish(true, func(int, vec) {})
	t.jump(done)
	t.mark(plain)
	t.finish(false, func(int, vec) {})
	t.mark(done)
}

// update computes a tile of diag(decay)·c + aᵀ·b. The sum is only a chunk long, so a
// burst of stores at its end would idle the multipliers for a tenth of the time. It
// takes its last few products row by row instead, and stores each row as it is done.
func (t registerTile) update(ahead queue) {
	vectors := t.strip.vectors
	last := min((t.vectors-len(t.acc)*vectors-2)/vectors, unroll)
	if t.strip.extent != whole || len(t.acc) == 1 || last < 2 {
		last = 0
	}
	left, release := t.cursor("a", "", t.row, 2), t.scope()
	right, depth := t.cursor("b", "", t.strip.col, 2), t.arg("b_Rows")
	sum, short, done := t.newLabel(), t.newLabel(), t.newLabel()
	if last > 0 {
		t.branchConst(depth, less, last, sum)
		t.addConst(depth, -last)
		t.mark(sum)
	}
	t.accumulate(left, right, depth, ahead)
	if last == 0 {
		release()
		t.finish(true, func(int, vec) {})
		return
	}

	t.loadArg(depth, t.slot("b_Rows"))
	t.branchConst(depth, less, last, short)
	ahead.prefetchNext()
	release() // right stays intact until the next general register is taken
	release = t.scope()
	b := slices.Collect(slices.Chunk(t.vecs(last*vectors), vectors))
	for k := range b {
		for v := range b[k] {
			t.load(b[k][v], right.at(0, v), f32, whole)
		}
		right.down()
	}
	left = t.cursorAt(left.bases[0], "a_Stride", last)
	t.finish(true, func(i int, spare vec) {
		for k := range b {
			t.fmaScalar(t.acc[i], b[k], left.element(k, i), spare)
		}
	})
	release()
	t.jump(done)
	t.mark(short)
	t.finish(true, func(int, vec) {})
	t.mark(done)
}

// accumulate adds depth outer products to the tile, and moves the cursors past them.
func (t registerTile) accumulate(left, right cursor, depth gpr, ahead queue) {
	defer t.scope()()
	b, x := t.vecs(t.strip.vectors), t.vec()
	var next stream
	if t.layout == fewRows {
		next = t.openStream("b", t.strip, t.right)
	}
	// products adds one or two of them, after done others of this round.
	products := func(done, n int) {
		for k := range n {
			for v := range b {
				t.load(b[v], right.element(k, v*t.lanes*t.right.size()/4), t.right, t.strip.extent)
			}
			for i, sums := range t.acc {
				if t.layout == byColumns {
					t.fmaScalar(sums, b, left.element(k, i), x)
				} else {
					t.fmaScalar(sums, b, left.element(i, done+k), x)
				}
			}
		}
		right.downBy(n)
		switch t.layout {
		case byColumns:
			left.downBy(n)
		case fewRows:
			next.prefetchRows(n)
		}
	}
	for _, round := range []int{unroll, 1} {
		t.countDown(depth, round, func() {
			if round == unroll && t.layout != fewRows {
				ahead.prefetchNext()
			}
			for done := 0; done < round; done += 2 {
				products(done, min(round, 2))
			}
			if t.layout != byColumns {
				left.right(round)
			}
		})
	}
}

// finish stores the tile row by row, after complete has had each row and a spare register.
func (t registerTile) finish(decayed bool, complete func(row int, spare vec)) {
	defer t.scope()()
	c, scalar := t.cursor("c", t.row, t.strip.col, 1), t.vec()
	var decays cursor
	if decayed {
		decays = t.decays(t.row)
	}
	for i, sums := range t.acc {
		if complete(i, scalar); decayed {
			t.broadcast(scalar, decays.at(0, 0))
			decays.down()
			for v, sum := range sums {
				t.doAt(fma, sum, scalar, c.at(0, v), t.strip.extent)
			}
		}
		for v, sum := range sums {
			t.store(c.at(0, v), sum, f32, t.strip.extent)
		}
		c.down()
	}
}

// decays addresses the argument decay, from a row of the state.
func (a *asm) decays(row gpr) cursor {
	p := a.arg("decay_p")
	a.advance(p, row, "decay_down")
	return a.cursorAt(p, "decay_down", 1)
}
