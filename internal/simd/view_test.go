package simd_test

import (
	"math"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/require"

	"github.com/linattn/linattn/internal/simd"
	"github.com/linattn/linattn/internal/test/testkit"
)

// strides are the layout of a view.
type strides struct{ down, across int }

// TestViews makes a round trip through guarded memory, in every format and layout.
func TestViews(t *testing.T) {
	sweep(t, []int{1, 3}, func(r *rig, rows, cols int) {
		src := r.filled(rows, cols, func() float32 { return float32(r.random.IntN(200) - 100) })
		for _, s := range []strides{{cols, 1}, {1, rows}, {2 * cols, 2}} {
			n := (rows-1)*s.down + (cols-1)*s.across + 1
			for format, p := range map[simd.Format]unsafe.Pointer{
				simd.Float32:  unsafe.Pointer(&testkit.Guarded[float32](r, n, r.atEnd)[0]),
				simd.BFloat16: unsafe.Pointer(&testkit.Guarded[uint16](r, n, r.atEnd)[0]),
				simd.Float16:  unsafe.Pointer(&testkit.Guarded[uint16](r, n, r.atEnd)[0]),
			} {
				view := simd.ViewOf(p, format, rows, cols, s.down, s.across)
				view.Store(r.set, 0, src.Mat)
				plain, reversed := r.poisoned(rows, cols), r.poisoned(rows, cols)
				view.Load(r.set, plain.Mat, 0)
				plain.expect(src.was)
				view.LoadAffine(r.set, reversed.Reverse(), 0, 2, 5)
				reversed.expect(func(i, j int) float64 { return 2*src.was(rows-1-i, j) + 5 })
			}
		}
		zeros := r.poisoned(rows, cols)
		new(simd.View).Load(r.set, zeros.Mat, 0)
		zeros.expect(func(_, _ int) float64 { return 0 })
	})
}

func TestUpdateFromHalves(t *testing.T) {
	sweep(t, []int{1, 2, 3, 4, 7}, func(r *rig, rows, cols int) {
		depth := 1 + (rows+cols)%14
		a, decay := r.values(depth, rows), r.decays(1, rows)
		b := r.filled(depth, cols, func() float32 { return float32(r.random.IntN(200)-100) / 128 })
		memory := testkit.Guarded[uint16](r, depth*cols, r.atEnd)
		halves := simd.ViewOf(unsafe.Pointer(&memory[0]), simd.Float16, depth, cols, cols, 1)
		halves.Store(r.set, 0, b.Mat)

		c := r.values(rows, cols)
		m := simd.Multiplier{Kernels: r.set}
		m.UpdateFrom(c.Mat, decay.Mat, a.Mat, halves)
		c.expect(func(i, j int) float64 {
			return decay.was(0, i)*c.was(i, j) + sum(depth, func(k int) float64 { return a.was(k, i) * b.was(k, j) })
		})
	})
}

func TestNonPositiveSeesEveryElement(t *testing.T) {
	illegal := []float32{nan, 1e-45, float32(math.Inf(1))}
	legal := []float32{0, -1, float32(math.Inf(-1))}
	testkit.EachSet(t, func(t *testing.T, set simd.Set) {
		for cols := 1; cols <= 83; cols++ {
			gates := testkit.Guarded[float32](t, 2*cols, cols%2 == 0)
			for _, s := range []strides{{cols, 1}, {1, 2}} {
				view := simd.ViewOf(unsafe.Pointer(&gates[0]), simd.Float32, 2, cols, s.down, s.across)
				for i := range gates {
					gates[i] = illegal[i%3]
					require.False(t, view.NonPositive(set), "%v at %d of 2×%d", gates[i], i, cols)
					gates[i] = legal[i%3]
				}
				require.True(t, view.NonPositive(set))
			}
		}
	})
}

// sameValue tells the zeros apart, but not the NaNs.
func sameValue(a, b float32) bool {
	return math.Float32bits(a) == math.Float32bits(b) || math.IsNaN(float64(a)) && math.IsNaN(float64(b))
}

// The vector conversions must match the scalar ones on every 16-bit value, on
// the ties between them, and on either side of each tie.
func TestConversionsMatchScalar(t *testing.T) {
	for _, format := range []simd.Format{simd.BFloat16, simd.Float16} {
		all := make([]uint16, 1<<16)
		// Careless rounding turns these NaNs into numbers. The other two round to infinity.
		wide := []float32{math.Float32frombits(0x7f800001), math.Float32frombits(0xffffffff)}
		wide = append(wide, math.MaxFloat32, 65520)
		for i := range all {
			all[i] = uint16(i)
			value := format.Widen(all[i])
			tie := math.Float32bits(value/2 + format.Widen(all[i]+1)/2)
			wide = append(wide, value)
			for _, bits := range []uint32{tie - 1, tie, tie + 1} {
				wide = append(wide, math.Float32frombits(bits))
			}
		}
		testkit.EachSet(t, func(t *testing.T, set simd.Set) {
			widened := make([]float32, len(all))
			view := simd.ViewOf(unsafe.Pointer(&all[0]), format, 1, len(all), 0, 1)
			view.Load(set, simd.RowOf(widened), 0)
			for i, got := range widened {
				want := format.Widen(all[i])
				if !sameValue(want, got) {
					t.Fatalf("format %d widens %#x to %v, want %v", format, i, got, want)
				}
			}
			narrowed := make([]uint16, len(wide))
			view = simd.ViewOf(unsafe.Pointer(&narrowed[0]), format, 1, len(wide), 0, 1)
			view.Store(set, 0, simd.RowOf(wide))
			for i, got := range narrowed {
				want := format.Narrow(wide[i])
				if !sameValue(format.Widen(want), format.Widen(got)) {
					t.Fatalf("format %d narrows %v to %#x, want %#x", format, wide[i], got, want)
				}
			}
		})
	}
}
