package main

import "github.com/linattn/linattn/internal/simd/abi"

// unroll is the number of products in one round of a tile's inner loop.
const unroll = 4

// A leftLayout says how the left factor of a product lies. Knowing it keeps pointer arithmetic
// out of the inner loop, which older cores can barely decode in time.
type leftLayout int

const (
	byRows    leftLayout = iota
	byColumns            // The product is aᵀ·b.
	asPanel              // By rows, with the constant stride of a panel.
	fewRows              // By rows, and so few that the product waits for b to come from memory.
)

// mul describes c = diag(decay)·c + a·b, for one layout of a. It covers c with tiles, strip by strip.
func mul(layout leftLayout) func(*asm) {
	return func(a *asm) {
		a.prepareTail("c", f32)
		var ahead queue
		if layout != fewRows {
			ahead = a.openQueue()
			defer ahead.close()
		}
		heights := map[int][]int{}
		var widths []int
		for _, t := range a.tilesFor(layout) {
			heights[t.vectors] = t.heights
			if t.vectors > 1 {
				widths = append(widths, t.vectors)
			}
		}
		a.eachStrip("c", widths, func(s strip) {
			a.eachHeight("c", heights[s.vectors], func(row gpr, height int) {
				sums := a.zeros(height, s.vectors)
				t := registerTile{asm: a, sums: sums, row: row, strip: s, layout: layout}
				if layout == byColumns {
					t.update(ahead)
				} else {
					t.multiply(ahead)
				}
			})
		})
	}
}

// tilesFor returns the tile shapes for a layout, widest first.
func (a *asm) tilesFor(layout leftLayout) []tile {
	switch layout {
	case asPanel:
		return a.narrow
	case fewRows:
		// A wide tile reads b in the order in which it lies.
		var tiles []tile
		for vectors := 2 * a.atOnce; vectors >= 1; vectors /= 2 {
			tiles = append(tiles, tile{vectors: vectors, heights: []int{2, 1}})
		}
		return tiles
	default:
		return a.tiles
	}
}

// A registerTile is the part of c that is being summed.
type registerTile struct {
	*asm
	sums   [][]vec
	row    gpr   // The tile's first row in c.
	strip  strip // Its columns.
	layout leftLayout
}

// multiply computes a tile of a·b, and adds the decayed c if there is a decay.
func (t registerTile) multiply(ahead queue) {
	release := t.scope()
	t.accumulate(t.leftRows(), t.cursor("b", "", t.strip.col, 2), t.arg("b_Rows"), ahead)
	release()

	noDecay, done := t.newLabel(), t.newLabel()
	t.loadArg(t.scratch, t.slot("decay_p"))
	t.branchConst(t.scratch, equal, 0, noDecay)
	t.addToDecayed(alreadyComplete)
	t.jump(done)
	t.mark(noDecay)
	t.overwrite()
	t.mark(done)
}

// leftRows addresses the tile's rows of a.
func (t registerTile) leftRows() cursor {
	if t.layout == asPanel {
		return t.fixedCursor(t.pointer("a", t.row, ""), abi.PanelCols)
	}
	return t.cursor("a", t.row, "", len(t.sums))
}

// update computes a tile of diag(decay)·c + aᵀ·b. The sum is only a chunk long, so a burst of
// stores at its end would idle the multipliers for a tenth of the time. It holds back its last
// few products instead, takes them row by row, and stores each row as that is done.
func (t registerTile) update(ahead queue) {
	heldBack := t.productsToHoldBack()
	left := t.cursor("a", "", t.row, 2)
	release := t.scope()
	right := t.cursor("b", "", t.strip.col, 2)
	depth := t.arg("b_Rows")
	sum, tooShort, done := t.newLabel(), t.newLabel(), t.newLabel()
	if heldBack == 0 {
		t.accumulate(left, right, depth, ahead)
		release()
		t.addToDecayed(alreadyComplete)
		return
	}

	t.branchConst(depth, less, heldBack, sum)
	t.addConst(depth, -heldBack)
	t.mark(sum)
	t.accumulate(left, right, depth, ahead)
	t.loadArg(depth, t.slot("b_Rows"))
	t.branchConst(depth, less, heldBack, tooShort)
	ahead.prefetchNext()

	// The loads below still use right, which is safe until the next general register is taken.
	release()
	b := t.grid(heldBack, t.strip.vectors)
	for k := range b {
		for v := range b[k] {
			t.load(b[k][v], right.at(0, v), f32, whole)
		}
		right.down()
	}
	left = t.cursorAt(left.bases[0], "a_Stride", heldBack)
	t.addToDecayed(func(row int, spare vec) {
		for k := range b {
			t.fmaScalar(t.sums[row], b[k], left.element(k, row), spare)
		}
	})
	release()
	t.jump(done)

	t.mark(tooShort)
	t.addToDecayed(alreadyComplete)
	t.mark(done)
}

// productsToHoldBack returns how many rows of b fit in the registers beside the tile's sums,
// or 0 if holding them back would not pay.
func (t registerTile) productsToHoldBack() int {
	const spares = 2
	width := t.strip.vectors
	free := t.vectors - len(t.sums)*width - spares
	n := min(free/width, unroll)
	if t.strip.extent != whole || len(t.sums) == 1 || n < 2 {
		return 0
	}
	return n
}

// accumulate adds depth outer products to the tile, and moves the cursors past them.
func (t registerTile) accumulate(left, right cursor, depth gpr, ahead queue) {
	defer t.scope()()
	var next stream
	if t.layout == fewRows {
		next = t.openStream("b", t.strip)
	}

	// addProducts adds n of them, one or two, after done others of this round.
	addProducts := func(rows patch, done, n int) {
		for k := range n {
			release := t.scope()
			var column []scalar
			if t.layout == byColumns {
				column = t.scalars(left.element(k, 0), len(t.sums))
			} else {
				column = rows.column(done + k)
			}
			t.addOuterProduct(t.sums, column, right.at(k, 0), f32, t.strip.extent, t.fmaBy)
			release()
		}
		right.downBy(n)
		switch t.layout {
		case byColumns:
			left.downBy(n)
		case fewRows:
			next.prefetchRows(n, right.at(0, 0))
		}
	}
	for _, round := range []int{unroll, 1} {
		t.countDown(depth, round, func() {
			if round == unroll && t.layout != fewRows {
				ahead.prefetchNext()
			}
			var rows patch
			if t.layout != byColumns {
				rows = left.patch(len(t.sums), round)
			}
			for done := 0; done < round; done += 2 {
				addProducts(rows, done, min(round, 2))
			}
			if t.layout != byColumns {
				left.right(round)
			}
		})
	}
}

// overwrite stores the tile in c, without reading c.
func (t registerTile) overwrite() {
	defer t.scope()()
	c := t.cursor("c", t.row, t.strip.col, 1)
	for _, sums := range t.sums {
		t.storeRow(c, sums)
	}
}

// addToDecayed adds the decayed c to the tile and stores it, row by row. Before each row,
// complete may add what that row still lacks.
func (t registerTile) addToDecayed(complete func(row int, spare vec)) {
	defer t.scope()()
	c := t.cursor("c", t.row, t.strip.col, 1)
	scalar := t.vec()
	decays := t.decays(t.row)
	for i, sums := range t.sums {
		complete(i, scalar)
		t.broadcast(scalar, decays.at(0, 0))
		decays.down()
		for v, sum := range sums {
			t.doAt(fma, sum, scalar, c.at(0, v), t.strip.extent)
		}
		t.storeRow(c, sums)
	}
}

// alreadyComplete is the argument of addToDecayed for a tile that lacks nothing.
func alreadyComplete(int, vec) {}

// storeRow stores one row of the tile at c, and moves c down.
func (t registerTile) storeRow(c cursor, sums []vec) {
	for v, sum := range sums {
		t.store(c.at(0, v), sum, f32, t.strip.extent)
	}
	c.down()
}

// decays addresses the argument decay, from a row of the state.
func (a *asm) decays(row gpr) cursor {
	p := a.arg("decay_p")
	a.advance(p, row, "decay_down")
	return a.cursorAt(p, "decay_down", 1)
}
