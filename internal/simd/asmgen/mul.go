package main

import "github.com/linattn/linattn/internal/simd/abi"

// A leftLayout says how the left factor of a product lies. Knowing it keeps pointer arithmetic
// out of the inner loop, which older cores can barely decode in time.
type leftLayout int

const (
	byRows    leftLayout = iota
	byColumns            // The product is aᵀ·b.
	asPanel              // By rows, with the constant stride of a panel.
	fewRows              // By rows, and so few that the product waits for b to come from memory.
)

// isShort reports whether the layout's sums are only a chunk or a panel long.
func (l leftLayout) isShort() bool { return l == byColumns || l == asPanel }

// mul describes c = diag(decay)·c + a·b, for one layout of a.
func mul(layout leftLayout) func(*asm) {
	return func(a *asm) {
		a.eachTile(layout, func(t registerTile) {
			if heldBack := t.productsToHoldBack(); heldBack > 0 {
				t.sumShort(heldBack)
				return
			}
			t.sum()
			t.finish(alreadyComplete)
		})
	}
}

// updatePanels describes c = diag(decay)·c + aᵀ·b for a c that is stored as panels.
func updatePanels(a *asm) {
	a.inPanels = "c"
	mul(byColumns)(a)
}

// eachTile covers the argument c with tiles, strip by strip. It emits body once for each shape.
func (a *asm) eachTile(layout leftLayout, body func(registerTile)) {
	a.prepareTail("c", a.elementOf("b"))
	var ahead queue
	if layout != fewRows {
		ahead = a.openQueue()
		defer ahead.close()
	}
	heights := map[int][]int{}
	var widths []int
	for _, t := range a.tilesFor(layout) {
		spansTwoPanels := a.inPanels != "" && t.vectors*a.lanes > abi.PanelCols
		if spansTwoPanels {
			continue
		}
		heights[t.vectors] = t.heights
		if t.vectors > 1 {
			widths = append(widths, t.vectors)
		}
	}
	a.eachStrip("c", widths, func(s strip) {
		a.eachHeight("c", heights[s.vectors], func(row gpr, height int) {
			sums := a.grid(height, s.vectors)
			body(registerTile{asm: a, sums: sums, row: row, strip: s, layout: layout, ahead: ahead})
		})
	})
}

// tilesFor returns the tile shapes for a layout, widest first.
func (a *asm) tilesFor(layout leftLayout) []tile {
	switch {
	case a.elementOf("b") == f16:
		// Each band of rows widens b again, so one band takes all that are left over.
		return []tile{{vectors: a.atOnce, heights: []int{4, 3, 2, 1}}, {vectors: 1, heights: []int{4, 1}}}
	case layout == asPanel:
		return a.narrow
	case layout == fewRows:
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
