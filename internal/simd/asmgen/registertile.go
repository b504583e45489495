package main

import (
	"slices"

	"github.com/linattn/linattn/internal/simd/abi"
)

// unroll is the number of products in one round of a tile's inner loop.
const unroll = 4

// A registerTile is the part of c that is being summed.
type registerTile struct {
	*asm
	sums   [][]vec
	row    gpr   // The tile's first row in c.
	strip  strip // Its columns.
	layout leftLayout
	ahead  queue
}

// factors is the place that a tile has reached in a and in b.
type factors struct {
	left, right cursor
	depth       gpr    // How many products are still to come.
	next        stream // What the layout fewRows prefetches.
}

// openLeft addresses the tile's part of a.
func (t registerTile) openLeft() cursor {
	switch t.layout {
	case byColumns:
		return t.cursor("a", "", t.row, 2)
	case asPanel:
		return t.fixedCursor(t.pointer("a", t.row, ""), abi.PanelCols)
	default:
		return t.cursor("a", t.row, "", len(t.sums))
	}
}

// openFactors addresses the rest of what the tile multiplies.
func (t registerTile) openFactors(left cursor) factors {
	f := factors{left: left, right: t.cursor("b", "", t.strip.col, 2), depth: t.arg("b_Rows")}
	if t.layout == fewRows {
		f.next = t.openStream("b", t.strip)
	}
	return f
}

// start sets the tile to zero. A short sum starts from -0, since adding a product to that gives
// the bits of the product itself, as in [registerTile.sumShort].
func (t registerTile) start() {
	if !t.layout.isShort() {
		t.clear(t.sums)
		return
	}
	sums := slices.Concat(t.sums...)
	t.constant(sums[0], signBit)
	for _, sum := range sums[1:] {
		t.move(sum, sums[0])
	}
}

// sum sets the tile to its part of a·b.
func (t registerTile) sum() {
	defer t.scope()()
	t.start()
	f := t.openFactors(t.openLeft())
	t.countDown(f.depth, unroll, func() { t.addRound(f, unroll, t.fmaBy) })
	t.countDown(f.depth, 1, func() { t.addProducts(f, 1, t.fmaBy) })
}

// sumShort does the work of sum and finish, for a short sum. The multipliers would be idle for a fifth of such
// a sum while the tile is cleared at its start and stored at its end. So the first product sets the tile, which
// needs no clearing. The last few products are held back and taken row by row, so that one row is stored while
// the next is summed. A sum of less than two rounds holds nothing back.
func (t registerTile) sumShort(heldBack int) {
	const firstAndLastRounds = 2 * unroll
	left := t.openLeft()
	release, releaseGPRs := t.scope(), t.gprScope()
	f := t.openFactors(left)
	lessThanARound, empty, lastRound := t.newLabel(), t.newLabel(), t.newLabel()
	singles, plainFinish, done := t.newLabel(), t.newLabel(), t.newLabel()

	t.branchConst(f.depth, less, unroll, lessThanARound)
	t.addConst(f.depth, -unroll)
	t.addRound(f, unroll, t.multiplyBy)
	t.branchConst(f.depth, less, unroll, singles)
	t.addConst(f.depth, -unroll) // for the last round
	t.countDown(f.depth, unroll, func() { t.addRound(f, unroll, t.fmaBy) })
	t.mark(singles)
	t.countDown(f.depth, 1, func() { t.addProducts(f, 1, t.fmaBy) })
	t.loadArg(t.scratch, t.slot("b_Rows"))
	t.branchConst(t.scratch, less, firstAndLastRounds, plainFinish)
	t.jump(lastRound)

	// These are out of the way of the usual sum, and come here since they need the registers of f.
	t.mark(lessThanARound)
	t.branchConst(f.depth, equal, 0, empty)
	t.addConst(f.depth, -1)
	t.addProducts(f, 1, t.multiplyBy)
	t.jump(singles)
	t.mark(empty)
	t.start()
	t.jump(singles)

	t.mark(lastRound)
	t.addRound(f, unroll-heldBack, t.fmaBy)
	lastRows := t.loadRight(f.right, heldBack)
	releaseGPRs()
	t.finish(t.productsWith(left, lastRows))
	t.jump(done)

	release()
	t.mark(plainFinish)
	t.finish(alreadyComplete)
	t.mark(done)
}

// productsToHoldBack returns how many rows of b fit in the registers beside the tile's sums,
// or 0 if holding them back would not pay.
func (t registerTile) productsToHoldBack() int {
	const spares, leastSums = 1, 12
	width := t.strip.vectors
	sums := len(t.sums) * width
	if !t.layout.isShort() || t.strip.extent != whole || sums < leastSums {
		return 0
	}
	return min((t.vectors-sums-spares)/width, unroll)
}

// loadRight returns new registers with the next n rows of b.
func (t registerTile) loadRight(right cursor, n int) [][]vec {
	b := t.grid(n, t.strip.vectors)
	for k := range b {
		t.loadVectors(b[k], right.at(0, 0), t.elementOf("b"), whole)
		right.down()
	}
	return b
}

// productsWith returns the completion that adds the products of such rows with the next of a.
func (t registerTile) productsWith(left cursor, b [][]vec) completion {
	scalarOf := left.element
	if t.layout == byColumns {
		rows := t.cursorAt(left.bases[0], "a_Stride", len(b))
		scalarOf = func(row, k int) address { return rows.element(k, row) }
	}
	return func(row int, spare vec) {
		for k := range b {
			t.fmaScalar(t.sums[row], b[k], scalarOf(row, k), spare)
		}
	}
}

// addRound is addProducts, and also prefetches.
func (t registerTile) addRound(f factors, n int, first scaledAdd) {
	for range t.prefetchesInRound() {
		t.ahead.prefetchNext()
	}
	t.addProducts(f, n, first)
}

// prefetchesInRound returns how often a round takes from the queue. A b in float16 comes from memory
// and is read once, so a round must ask for as much as it reads.
func (t registerTile) prefetchesInRound() int {
	switch {
	case t.layout == fewRows:
		return 0
	case t.elementOf("b") == f16:
		bytesRead := unroll * t.strip.cols * f16.size()
		bytesPerPrefetch := abi.RoundLines(t.lanes) * abi.CacheLine
		return (bytesRead + bytesPerPrefetch - 1) / bytesPerPrefetch
	}
	return 1
}

// addProducts adds n outer products to the tile, and moves the factors past them. The first of
// them goes through the given function, which may set the tile instead.
func (t registerTile) addProducts(f factors, n int, first scaledAdd) {
	defer t.scope()()
	var rows patch
	if t.layout != byColumns {
		rows = f.left.patch(len(t.sums), n)
	}
	// A cursor reaches two rows, so it moves after every second product.
	for done := 0; done < n; done += 2 {
		pair := min(n-done, 2)
		for k := range pair {
			release := t.scope()
			var column []scalar
			if t.layout == byColumns {
				column = t.scalars(f.left.element(k, 0), len(t.sums))
			} else {
				column = rows.column(done + k)
			}
			t.addOuterProduct(t.sums, column, f.right.at(k, 0), t.elementOf("b"), t.strip.extent, first)
			first = t.fmaBy
			release()
		}
		f.right.downBy(pair)
		switch t.layout {
		case byColumns:
			f.left.downBy(pair)
		case fewRows:
			f.next.prefetchRows(pair, f.right.at(0, 0))
		}
	}
	if t.layout != byColumns {
		f.left.right(n)
	}
}

// A completion adds to a row of the tile what that still lacks. It may overwrite spare.
type completion func(row int, spare vec)

// alreadyComplete is the completion of a tile that lacks nothing.
func alreadyComplete(int, vec) {}

// finish completes the tile row by row, adds the decayed c if there is a decay, and stores it.
func (t registerTile) finish(complete completion) {
	if t.layout == byColumns {
		t.addToDecayed(complete) // an update always has a decay
		return
	}
	noDecay, done := t.newLabel(), t.newLabel()
	t.loadArg(t.scratch, t.slot("decay_p"))
	t.branchConst(t.scratch, equal, 0, noDecay)
	t.addToDecayed(complete)
	t.jump(done)
	t.mark(noDecay)
	t.overwrite(complete)
	t.mark(done)
}

// overwrite stores the tile in c, without reading c.
func (t registerTile) overwrite(complete completion) {
	defer t.scope()()
	c := t.cursor("c", t.row, t.strip.col, 1)
	spare := t.vec()
	for i, sums := range t.sums {
		complete(i, spare)
		t.storeRow(c, sums, t.strip)
	}
}

// addToDecayed adds the decayed c to the tile and stores it.
func (t registerTile) addToDecayed(complete completion) {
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
		t.storeRow(c, sums, t.strip)
	}
}

// storeRow stores one row of a strip at c, and moves c down.
func (a *asm) storeRow(c cursor, row []vec, s strip) {
	for v, vector := range row {
		a.store(c.at(0, v), vector, f32, s.extent)
	}
	c.down()
}

// decays addresses the argument decay, from a row of the state.
func (a *asm) decays(row gpr) cursor {
	p := a.arg("decay_p")
	a.advance(p, row, "decay_down")
	return a.cursorAt(p, "decay_down", 1)
}
