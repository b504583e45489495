package main

import (
	"math/bits"
	"strings"

	"github.com/linattn/linattn/internal/simd/abi"
)

// floatSize is the size of a float32 in bytes.
const floatSize = 4

// indexed returns the address base + index·scale.
func indexed(base, index gpr, scale int) address {
	return address{base: base, index: index, scale: scale}
}

// A walker points at one row after another of a matrix argument. [asm.eachRow] moves it.
type walker struct {
	row    gpr // The address of the row.
	stride gpr // In elements.
	size   int // Of an element, in bytes.
}

// walk returns a walker at the first row of the matrix argument m.
func (a *asm) walk(m string, e element) walker {
	return walker{row: a.arg(m + "_p"), stride: a.arg(m + "_Stride"), size: e.size()}
}

// in returns the address of one vector of a strip, in the row that starts at p.
func (a *asm) in(p gpr, s strip, vector int, e element) address {
	return address{base: p, index: s.col, scale: e.size(), offset: vector * a.lanes * e.size()}
}

// hold loads a strip of the row argument m into registers, and returns them with a function
// that stores them back.
func (a *asm) hold(m string, s strip) (held []vec, store func()) {
	p := a.arg(m + "_p")
	held = a.vecs(s.vectors)
	for v := range held {
		a.load(held[v], a.in(p, s, v, f32), f32, s.extent)
	}
	return held, func() {
		for v := range held {
			a.store(a.in(p, s, v, f32), held[v], f32, s.extent)
		}
	}
}

// pointer returns a new register that points at an element of the matrix argument m.
// An empty row or col stands for 0. Only a matrix in float32 may be given a row.
func (a *asm) pointer(m string, row, col gpr) gpr {
	p := a.arg(m + "_p")
	a.advance(p, row, m+"_Stride")
	if col != "" {
		a.lea(p, indexed(p, col, a.elementOf(m).size()))
	}
	if col != "" && m == a.inPanels {
		a.lea(a.scratch, address{base: col})
		a.shift(a.scratch, -bits.TrailingZeros(abi.PanelCols))
		a.mulArg(a.scratch, a.slot("gap"))
		a.lea(p, indexed(p, a.scratch, floatSize))
	}
	return p
}

// advance moves p by n times the argument stride. An empty n stands for 0.
func (a *asm) advance(p, n gpr, stride string) {
	if n == "" {
		return
	}
	a.lea(a.scratch, address{base: n})
	a.mulArg(a.scratch, a.slot(stride))
	a.lea(p, indexed(p, a.scratch, floatSize))
}

// stride moves p by the argument stride, for a kernel with no register to keep that in.
func (a *asm) stride(p gpr, stride string) {
	a.loadArg(a.scratch, a.slot(stride))
	a.lea(p, indexed(p, a.scratch, floatSize))
}

// bytes returns a new register that holds a stride argument, such as "x_Stride", in bytes.
func (a *asm) bytes(stride string) gpr {
	m, _, _ := strings.Cut(stride, "_")
	r := a.arg(stride)
	a.shift(r, bits.TrailingZeros(uint(a.elementOf(m).size())))
	return r
}

// A cursor addresses several consecutive rows of a matrix, and can move over it. Only in float32
// can it reach other columns than its own.
type cursor struct {
	a      *asm
	bases  []gpr // The address of every third row.
	stride gpr   // In bytes.
	fixed  int   // The stride in elements if it is a constant. One base is then enough.
}

// rowsPerBase is how many rows one register reaches: base, base + stride and base + 2·stride.
const rowsPerBase = 3

// cursor addresses n rows of the matrix argument m, from (row, col).
func (a *asm) cursor(m string, row, col gpr, n int) cursor {
	return a.cursorAt(a.pointer(m, row, col), m+"_Stride", n)
}

// cursorAt addresses n rows that start at p, and lie the argument stride apart.
func (a *asm) cursorAt(p gpr, stride string, n int) cursor {
	c := cursor{a: a, bases: []gpr{p}, stride: a.bytes(stride)}
	for len(c.bases)*rowsPerBase < n {
		last, next := c.bases[len(c.bases)-1], a.gpr()
		a.lea(next, indexed(last, c.stride, 2))
		a.lea(next, indexed(next, c.stride, 1))
		c.bases = append(c.bases, next)
	}
	return c
}

// fixedCursor addresses rows that start at p, and lie a constant number of elements apart.
func (a *asm) fixedCursor(p gpr, stride int) cursor {
	return cursor{a: a, bases: []gpr{p}, fixed: stride}
}

// at returns the address of a vector in a row, both counted from the cursor.
func (c cursor) at(row, vector int) address { return c.element(row, vector*c.a.lanes) }

// element returns the address of an element, counted from the cursor.
func (c cursor) element(row, col int) address {
	if c.fixed != 0 {
		return address{base: c.bases[0], offset: floatSize * (row*c.fixed + col)}
	}
	at := address{base: c.bases[row/rowsPerBase], offset: floatSize * col}
	if row%rowsPerBase != 0 {
		at.index, at.scale = c.stride, row%rowsPerBase
	}
	return at
}

// right moves the cursor by some columns.
func (c cursor) right(cols int) {
	for _, p := range c.bases {
		c.a.addConst(p, floatSize*cols)
	}
}

// down moves the cursor by one row.
func (c cursor) down() { c.downBy(1) }

// downBy moves the cursor by 1, 2, 4 or 8 rows.
func (c cursor) downBy(rows int) {
	if c.fixed != 0 {
		c.right(rows * c.fixed)
		return
	}
	for _, p := range c.bases {
		c.a.lea(p, indexed(p, c.stride, rows))
	}
}
