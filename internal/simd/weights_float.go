package simd

import (
	"unsafe"

	"github.com/linattn/linattn/internal/simd/abi"
)

// A floatEncoding multiplies in float32, and stores the weights in a format of their own. It sums
// a slab's products in order from zero, and then adds that sum to those of the earlier slabs.
type floatEncoding struct{ format Format }

func (floatEncoding) slabInputs() int            { return slabWords }
func (floatEncoding) words(inputs int) int       { return inputs }
func (floatEncoding) rowWords() int              { return slabWords }
func (e floatEncoding) slabBytes(inputs int) int { return inputs * PanelCols * e.format.size() }

func (floatEncoding) encodeInputs(set Set, dst Mat, src View, _ *Scratch) { src.Load(set, dst, 0) }

// view returns the first rows of a slab.
func (e floatEncoding) view(slab *byte, rows int) View {
	return ViewOf(unsafe.Pointer(slab), e.format, rows, PanelCols, PanelCols, 1)
}

// pack goes through float32, which holds every 16-bit value, and which the kernels can transpose.
func (e floatEncoding) pack(set Set, slab *byte, col int, src View, scratch *Scratch) bool {
	dst := e.view(slab, src.Cols).Columns(col, src.Rows)
	wide, inPlace := dst.Mat()
	if !inPlace {
		wide = scratch.converted.Mat(dst.Rows, dst.Cols)
	}
	if src.format != Float32 && src.across == 1 {
		set.Transpose(wide, scratch.loadPadded(set, src, 1))
	} else {
		byInput := src.Transposed()
		byInput.Load(set, wide, 0)
	}
	if !inPlace {
		dst.Store(set, 0, wide)
	}
	return true
}

func (e floatEncoding) unpack(_ Set, dst []float32, slab *byte, col int, _ *Scratch) {
	for i := range dst {
		if e.format == Float32 {
			dst[i] = *panelOf[float32](slab, len(dst)).at(i, col)
		} else {
			dst[i] = e.format.Widen(*panelOf[uint16](slab, len(dst)).at(i, col))
		}
	}
}

func (e floatEncoding) multiply(set Set, p slabProduct, scratch *Scratch) {
	// From this many rows on, widening the weights once costs less than doing so for each tile.
	const manyRows = 48
	pace := p.pace(e.slabBytes(abi.RoundWords))
	switch {
	case e.format == Float32:
		set.mulFloat32(p.dst, p.addend, p.x, p.w, p.ahead, pace)
	case p.dst.Rows >= manyRows:
		wide := (*byte)(unsafe.Pointer(&scratch.converted.Floats(slabWords * PanelCols)[0]))
		narrow := e.view(p.w, p.x.Cols)
		narrow.Load(set, panelOf[float32](wide, p.x.Cols), 0)
		set.mulFloat32(p.dst, p.addend, p.x, wide, p.ahead, pace)
	case e.format == BFloat16:
		set.mulBF16(p.dst, p.addend, p.x, p.w, p.ahead, pace)
	default:
		set.mulF16(p.dst, p.addend, p.x, p.w, p.ahead, pace)
	}
}

func mulFloat32Go(dst, addend, x Mat, w *byte, _ uintptr, _ int) {
	for i := range dst.Rows {
		copy(dst.Row(i), addend.Row(i))
	}
	mulGo(dst, x, panelOf[float32](w, x.Cols), keep, nil, 0)
}

func mulBF16Go(dst, addend, x Mat, w *byte, _ uintptr, _ int) {
	mulHalvesGo(dst, addend, x, w, BFloat16)
}
func mulF16Go(dst, addend, x Mat, w *byte, _ uintptr, _ int) { mulHalvesGo(dst, addend, x, w, Float16) }

func mulHalvesGo(dst, addend, x Mat, w *byte, format Format) {
	var wide [slabWords * PanelCols]float32
	for i, bits := range unsafe.Slice((*uint16)(unsafe.Pointer(w)), x.Cols*PanelCols) {
		wide[i] = format.Widen(bits)
	}
	mulFloat32Go(dst, addend, x, (*byte)(unsafe.Pointer(&wide)), 0, 0)
}
