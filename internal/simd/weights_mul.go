package simd

import (
	"unsafe"

	"github.com/linattn/linattn/internal/simd/abi"
)

// Inputs is the left factor of a product with some [Weights], in the form that their kernel reads.
// Each row is encoded once, and any number of goroutines may then multiply by it.
// The zero value is ready for [Inputs.Resize].
type Inputs struct {
	words  Mat // All the rows of one block, then those of the next.
	rows   int
	buffer LargeBuffer
}

// Resize makes room for so many rows of inputs to w, with unspecified content.
func (x *Inputs) Resize(w *Weights, rows int) {
	height, stride := w.blocks*rows, w.encoding.rowWords()
	x.words = MatOf(x.buffer.Floats(height*stride), height, stride, stride)
	x.rows = rows
}

// SetRows encodes src for w, as the rows of x from first on. Calls for different rows may run at once.
func (x *Inputs) SetRows(set Set, w *Weights, first int, src View, scratch *Scratch) {
	for block := range w.blocks {
		x.SetBlock(set, w, first, block, src, scratch)
	}
}

// Blocks returns how many blocks each row is encoded in.
func (x *Inputs) Blocks() int { return x.words.Rows / x.rows }

// SetBlock is like [Inputs.SetRows] for one of the blocks. Calls for different blocks may run at once.
func (x *Inputs) SetBlock(set Set, w *Weights, first, block int, src View, scratch *Scratch) {
	w.encoding.encodeInputs(set, x.block(w, block, first, src.Rows), src.Columns(w.inputsOf(block)), scratch)
}

// block returns the words of one block in n rows, from row first.
func (x *Inputs) block(w *Weights, block, first, n int) Mat {
	_, inputs := w.inputsOf(block)
	return x.words.RowRange(block*x.rows+first, n).Columns(0, w.encoding.words(inputs))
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

// Run computes the part. It takes the blocks in stages, and in each stage one panel after another.
// With few rows there is one stage, so the weights are read in the order in which they lie.
func (p *WeightProduct) Run(set Set, scratch *Scratch) {
	rows, blocks := p.Dst.Rows, p.W.blocks
	panels := ceilDiv(p.Dst.Cols, PanelCols)
	stageBlocks := max(stageBytes/(rows*p.X.words.Stride*floatSize), 1)
	allSums := scratch.sums.Floats(panels * rows * PanelCols)

	for first := 0; first < blocks; first += stageBlocks {
		end := min(first+stageBlocks, blocks)
		for panel := range panels {
			col := panel * PanelCols
			sums := MatOf(allSums, rows, PanelCols, PanelCols)
			if blocks > stageBlocks {
				// The panel's sums must last until the next stage.
				sums = MatOf(allSums[col*rows:], rows, PanelCols, PanelCols)
			}
			for block := first; block < end; block++ {
				// The kernel prefetches the block that comes next. The very last prefetches itself.
				next := p.W.block(block, p.Col+col)
				switch {
				case block+1 < end:
					next = p.W.block(block+1, p.Col+col)
				case panel+1 < panels:
					next = p.W.block(first, p.Col+col+PanelCols)
				case end < blocks:
					next = p.W.block(end, p.Col)
				}
				p.addBlock(set, sums, block, col, next, scratch)
			}
		}
	}
}

// addBlock adds one block's product to the sums of the panel that starts at a column of the part.
// Where it can, the kernel itself reads the addend with the first block, and writes the result
// with the last. That hides the wait for their memory behind its arithmetic.
func (p *WeightProduct) addBlock(set Set, sums Mat, block, col int, next *byte, scratch *Scratch) {
	call := blockProduct{
		dst:    sums,
		addend: sums,
		x:      p.X.block(p.W, block, p.Row, sums.Rows),
		w:      p.W.block(block, p.Col+col),
		ahead:  uintptr(unsafe.Pointer(next)),
	}
	cols := min(PanelCols, p.Dst.Cols-col)
	if block == 0 {
		call.addend = wholePanel(set, p.Addend.Columns(col, cols), sums)
	}
	if block+1 < p.W.blocks {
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

// A blockProduct has the arguments of a kernel that sets dst = addend + x·w for one block.
type blockProduct struct {
	dst, addend Mat // A whole panel wide. They may be the same.
	x           Mat
	w           *byte
	ahead       uintptr // The block to prefetch meanwhile.
}

// pace returns the kernel's argument that spreads the prefetching evenly over all the rows,
// if so many bytes of the next block belong to each round of its inner loop.
func (p blockProduct) pace(roundBytes int) int { return roundBytes << abi.PaceShift / p.dst.Rows }
