package simd

import (
	"unsafe"

	"github.com/linattn/linattn/internal/simd/abi"
)

// Inputs is the left factor of a product with some [Weights], in the form that their kernel reads.
// Each row is encoded once, and any number of goroutines may then multiply by it.
// The zero value is ready for [Inputs.Resize].
type Inputs struct {
	words  Mat // All the rows of one slab, then those of the next.
	rows   int
	buffer LargeBuffer
}

// Resize makes room for so many rows of inputs to w, with unspecified content.
func (x *Inputs) Resize(w *Weights, rows int) {
	height, stride := w.slabs*rows, w.encoding.rowWords()
	x.words = MatOf(x.buffer.Floats(height*stride), height, stride, stride)
	x.rows = rows
}

// SetRows encodes src for w, as the rows of x from first on. Calls for different rows may run at once.
func (x *Inputs) SetRows(set Set, w *Weights, first int, src View, scratch *Scratch) {
	for slab := range w.slabs {
		x.SetSlab(set, w, first, slab, src, scratch)
	}
}

// Slabs returns how many slabs each row is encoded in.
func (x *Inputs) Slabs() int { return x.words.Rows / x.rows }

// SetSlab is like [Inputs.SetRows] for one of the slabs. Calls for different slabs may run at once.
func (x *Inputs) SetSlab(set Set, w *Weights, first, slab int, src View, scratch *Scratch) {
	start, inputs := w.inputsOf(slab)
	if w.rotation != nil {
		src = scratch.rotated(set, src, start, w.rotation.inputFactors[start:][:inputs])
	} else {
		src = src.Columns(start, inputs)
	}
	w.encoding.encodeInputs(set, x.slab(w, slab, first, src.Rows), src, scratch)
}

// slab returns the words of one slab in n rows, from row first.
func (x *Inputs) slab(w *Weights, slab, first, n int) Mat {
	_, inputs := w.inputsOf(slab)
	return x.words.RowRange(slab*x.rows+first, n).Columns(0, w.encoding.words(inputs))
}

// A WeightProduct is a part of the product Dst = Addend + X·W. The bits of a result do not depend
// on which part it lies in.
type WeightProduct struct {
	Dst    View // The part's own rows and columns.
	Addend View // Of the same shape. It may be absent, or Dst itself.
	X      *Inputs
	W      *Weights
	Row    int // The part's first row of X.
	Col    int // Its first column of W, which starts a panel.
}

// stageBytes is how much of the inputs is kept in the L2 cache while the panels go by.
const stageBytes = 384 << 10

// Run computes the part. It takes the slabs in stages, and in each stage one panel after another.
// With few rows there is one stage, so the weights are read in the order in which they lie.
func (p *WeightProduct) Run(set Set, scratch *Scratch) {
	rows, slabs := p.Dst.Rows, p.W.slabs
	panels := ceilDiv(p.Dst.Cols, PanelCols)
	stageSlabs := max(stageBytes/(rows*p.X.words.Stride*floatSize), 1)
	allSums := scratch.sums.Floats(panels * rows * PanelCols)

	for first := 0; first < slabs; first += stageSlabs {
		end := min(first+stageSlabs, slabs)
		for panel := range panels {
			col := panel * PanelCols
			sums := MatOf(allSums, rows, PanelCols, PanelCols)
			if slabs > stageSlabs {
				// The panel's sums must last until the next stage.
				sums = MatOf(allSums[col*rows:], rows, PanelCols, PanelCols)
			}
			for slab := first; slab < end; slab++ {
				// The kernel prefetches the slab that comes next. The very last prefetches itself.
				next := p.W.slab(slab, p.Col+col)
				switch {
				case slab+1 < end:
					next = p.W.slab(slab+1, p.Col+col)
				case panel+1 < panels:
					next = p.W.slab(first, p.Col+col+PanelCols)
				case end < slabs:
					next = p.W.slab(end, p.Col)
				}
				p.addSlab(set, sums, slab, col, next, scratch)
			}
		}
	}
}

// addSlab adds one slab's product to the sums of the panel that starts at a column of the part.
// Where it can, the kernel itself reads the addend with the first slab, and writes the result
// with the last. That hides the wait for their memory behind its arithmetic.
func (p *WeightProduct) addSlab(set Set, sums Mat, slab, col int, next *byte, scratch *Scratch) {
	call := slabProduct{
		dst:    sums,
		addend: sums,
		x:      p.X.slab(p.W, slab, p.Row, sums.Rows),
		w:      p.W.slab(slab, p.Col+col),
		ahead:  uintptr(unsafe.Pointer(next)),
	}
	cols := min(PanelCols, p.Dst.Cols-col)
	if slab == 0 {
		call.addend = wholePanel(set, p.Addend.Columns(col, cols), sums)
	}
	if slab+1 < p.W.slabs {
		p.W.encoding.multiply(set, call, scratch)
		return
	}

	dst := p.Dst.Columns(col, cols)
	inPlace, isMat := dst.Writable(0, dst.Rows)
	if isMat && cols == PanelCols {
		call.dst = inPlace
		p.W.encoding.multiply(set, call, scratch)
		return
	}
	p.W.encoding.multiply(set, call, scratch)
	dst.Store(set, 0, sums.Columns(0, cols))
}

var zeroPanelRow [PanelCols]float32

// wholePanel returns v as a Mat of the shape of spare: in place if it can, and otherwise as a copy
// in spare. The columns that v lacks may hold anything.
func wholePanel(set Set, v View, spare Mat) Mat {
	if v.Absent() {
		return RowOf(zeroPanelRow[:]).Repeat(spare.Rows)
	}
	inPlace, isMat := v.Readable(0, spare.Rows)
	if isMat && v.Cols == PanelCols {
		return inPlace
	}
	v.Load(set, spare.Columns(0, v.Cols), 0)
	return spare
}

// A slabProduct has the arguments of a kernel that sets dst = addend + x·w for one slab.
type slabProduct struct {
	dst, addend Mat // A whole panel wide. They may be the same.
	x           Mat
	w           *byte
	ahead       uintptr // The slab to prefetch meanwhile.
}

// rowRange returns the product for n of the rows, from row first.
func (p slabProduct) rowRange(first, n int) slabProduct {
	p.dst = p.dst.RowRange(first, n)
	p.addend = p.addend.RowRange(first, n)
	p.x = p.x.RowRange(first, n)
	return p
}

// pace returns the kernel's argument that spreads the prefetching evenly over all the rows,
// if so many bytes of the next slab belong to each round of its inner loop.
func (p slabProduct) pace(roundBytes int) int { return roundBytes << abi.PaceShift / p.dst.Rows }
