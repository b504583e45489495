package tensor

import (
	"math"
	"unsafe"

	"github.com/linattn/linattn/internal/simd"
)

// Convert returns a contiguous copy of t with elements of type To, each rounded
// once, to nearest even. NaN stays NaN. Convert(nil) is nil, so optional tensors
// need no special case.
func Convert[To, From Float](t *Tensor[From]) *Tensor[To] {
	if t == nil {
		return nil
	}
	src := t.Contiguous().data
	dst := rowMajor(make([]To, len(src)), t.shape)
	if same, ok := any(src).([]To); ok {
		copy(dst.data, same)
		return dst
	}

	// Every other pair of types goes through float32. On the way to 16 bits that is a first
	// rounding, which must not change the outcome of the second.
	narrow := roundToNearest
	if _, final := any(dst.data).([]float32); !final {
		narrow = roundToOdd
	}
	var block [1024]float32
	for i := 0; i < len(src); i += len(block) {
		n := min(len(block), len(src)-i)
		toFloat32(block[:n], src[i:i+n], narrow)
		fromFloat32(dst.data[i:i+n], block[:n])
	}
	return dst
}

// toFloat32 widens 16-bit values, and passes float64 ones through narrow.
func toFloat32[E Float](dst []float32, src []E, narrow func(float64) float32) {
	wide, ok := any(src).([]float64)
	if !ok {
		view := rowView(src)
		view.Load(simd.Fastest(), simd.RowOf(dst), 0)
		return
	}
	for i, x := range wide {
		dst[i] = narrow(x)
	}
}

func roundToNearest(x float64) float32 { return float32(x) }

// roundToOdd truncates x and sets the last bit if that lost anything, which
// keeps a value just past a tie from becoming the tie.
func roundToOdd(x float64) float32 {
	nearest := float32(x)
	bits := math.Float32bits(nearest)
	if float64(nearest) == x {
		return nearest
	}
	if math.Abs(float64(nearest)) > math.Abs(x) {
		bits-- // the next value towards zero
	}
	return math.Float32frombits(bits | 1)
}

func fromFloat32[E Float](dst []E, src []float32) {
	wide, ok := any(dst).([]float64)
	if !ok {
		view := rowView(dst)
		view.Store(simd.Fastest(), 0, simd.RowOf(src))
		return
	}
	for i, x := range src {
		wide[i] = float64(x)
	}
}

// rowView returns data, which must not be float64, as a view of one row.
func rowView[E Float](data []E) simd.View {
	format := simd.Float32
	switch any(data).(type) {
	case []BFloat16:
		format = simd.BFloat16
	case []Float16:
		format = simd.Float16
	}
	return simd.ViewOf(unsafe.Pointer(&data[0]), format, 1, len(data), len(data), 1)
}
