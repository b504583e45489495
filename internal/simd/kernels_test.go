package simd_test

import (
	"math"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/linattn/linattn/internal/simd"
	"github.com/linattn/linattn/internal/test/testkit"
)

func TestProducts(t *testing.T) {
	sweep(t, []int{1, 3, 6, 13, 21}, func(r *rig, rows, cols int) {
		m := simd.Multiplier{Kernels: r.set}
		depth := 1 + (rows+cols)%14
		a := r.values(rows, depth)
		aT := r.values(depth, rows)
		b := r.values(depth, cols)
		ab := func(i, j int) float64 {
			return sum(depth, func(k int) float64 { return a.was(i, k) * b.was(k, j) })
		}
		aTb := func(i, j int) float64 {
			return sum(depth, func(k int) float64 { return aT.was(k, i) * b.was(k, j) })
		}

		// Something is queued, so that the code that prefetches runs too.
		plain := r.poisoned(rows, cols)
		m.Prefetch(plain.view().Footprint(), 0, rows)
		m.Mul(plain.Mat, a.Mat, b.Mat)
		plain.expect(ab)

		added := r.values(rows, cols)
		m.AddMul(added.Mat, a.Mat, b.Mat)
		added.expectAdded(ab)

		panel := r.strided(rows, depth, simd.PanelCols, r.random.Float32)
		for _, add := range []bool{false, true} {
			c := r.values(rows, cols)
			m.MulPanel(c.Mat, panel.Mat, b.Mat, add)
			c.expect(func(i, j int) float64 {
				product := sum(depth, func(k int) float64 { return panel.was(i, k) * b.was(k, j) })
				if add {
					product += c.was(i, j)
				}
				return product
			})
		}

		// The decay is one for all rows, or one for each.
		for _, width := range []int{1, rows} {
			state, decay := r.values(rows, cols), r.decays(1, width)
			m.Update(state.Mat, decay.Mat, aT.Mat, b.Mat)
			state.expect(func(i, j int) float64 {
				return decay.was(0, i%width)*state.was(i, j) + aTb(i, j)
			})
		}
	})
}

// A product this large is cut into several calls, by columns and then by rows.
func TestLargeProduct(t *testing.T) {
	set := simd.Fastest()
	const rows, depth, cols = 601, 500, 130
	a := new(simd.Buffer).Mat(rows, depth)
	aT := new(simd.Buffer).Mat(depth, rows)
	b := new(simd.Buffer).Mat(depth, cols)
	c, decay := new(simd.Buffer).Mat(rows, cols), new(simd.Buffer).Mat(1, rows)
	for i := range rows {
		set.Fill(a.RowRange(i, 1), float32(i%7))
		decay.Row(0)[i] = float32(i % 3)
	}
	for j := range cols {
		set.Fill(b.Columns(j, 1), float32(j%5))
	}
	set.Transpose(aT, a)
	m := simd.Multiplier{Kernels: set}
	m.Mul(c, a, b)
	m.Update(c, decay, aT, b)
	for i := range rows {
		for j, got := range c.Row(i) {
			want := float32((1 + i%3) * depth * (i % 7) * (j % 5))
			if got != want {
				t.Fatalf("[%d %d] is %v, want %v", i, j, got, want)
			}
		}
	}
}

func TestCumulativeProduct(t *testing.T) {
	sweep(t, []int{1, 5}, func(r *rig, rows, cols int) {
		dst := r.poisoned(rows, cols)
		x, reversed := r.values(rows, cols), r.values(rows, cols)
		a := r.decays(rows, cols)
		r.set.CumulativeProduct(dst.Mat, x.Mat, a.Mat)
		dst.expect(func(i, c int) float64 { return x.was(i, c) * between(a, -1, i, c) })
		r.set.CumulativeProduct(reversed.Reverse(), reversed.Reverse(), a.Reverse())
		reversed.expect(func(i, c int) float64 { return reversed.was(i, c) * between(a, i-1, rows-1, c) })
	})
}

func TestPairwiseDecays(t *testing.T) {
	sweep(t, []int{2, 17}, func(r *rig, rows, _ int) {
		table, a := r.poisoned(rows, simd.TableCols), r.decays(rows, 1)
		r.set.PairwiseDecays(table.Mat, a.Mat)
		table.expect(func(j, i int) float64 { return between(a, j-1, min(i, rows-1), 0) })
	})
}

func TestRunningSum(t *testing.T) {
	sweep(t, []int{1, 6}, func(r *rig, rows, cols int) {
		x, y := r.values(rows, cols), r.values(rows, cols)
		a := r.decays(rows, cols)
		carry, mass := r.values(1, cols), r.values(1, cols)
		r.set.RunningSum(x.Mat, y.Mat, a.Mat, carry.Mat, mass.Mat)
		upTo := func(i, c int) float64 {
			return carry.was(0, c) + sum(i, func(j int) float64 { return x.was(j, c) - y.was(j, c) })
		}
		// The ceiling of a decay is 0 at a reset, and 1 elsewhere.
		written := func(i, c int) float64 { return math.Ceil(a.was(i, c)) * upTo(i, c) }
		x.expect(written)
		carry.expect(func(_, c int) float64 { return upTo(rows, c) })
		mass.expect(func(_, c int) float64 {
			return mass.was(0, c) + sum(rows, func(i int) float64 { return math.Abs(written(i, c)) })
		})
	})
}

func TestRemoveDrift(t *testing.T) {
	sweep(t, []int{1, 6, 19}, func(r *rig, rows, cols int) {
		// A fifth of the elements are 0.
		x := r.filled(rows, cols, func() float32 { return float32(r.random.IntN(5)-2) / 16 })
		rate, drift, total := r.values(1, cols), r.values(1, cols), r.values(1, cols)
		r.set.RemoveDrift(x.Mat, rate.Mat, drift.Mat, total.Mat)
		driftAfter := func(n, c int) float64 {
			return drift.was(0, c) + rate.was(0, c)*sum(n, func(j int) float64 { return math.Abs(x.was(j, c)) })
		}
		x.expect(func(i, c int) float64 {
			if x.was(i, c) == 0 {
				return 0
			}
			return x.was(i, c) + driftAfter(i+1, c)
		})
		drift.expect(func(_, c int) float64 { return driftAfter(rows, c) })
		total.expectAdded(func(_, c int) float64 {
			return sum(rows, func(i int) float64 { return x.wanted(i, c) })
		})
	})
}

func TestPanels(t *testing.T) {
	sweep(t, []int{1, 5}, func(r *rig, rows, cols int) {
		var p simd.Panels
		src, dst := r.values(rows, cols), r.poisoned(rows, cols)
		p.Resize(rows, cols)
		p.Load(r.set, *src.view())
		for col, panel := range p.All() {
			require.Equal(r, src.Row(rows - 1)[col:][:panel.Cols], panel.Row(rows-1))
		}
		p.Store(r.set, *dst.view())
		dst.expect(src.was)
	})
}

func TestRowKernels(t *testing.T) {
	sweep(t, []int{1, 3}, func(r *rig, rows, cols int) {
		x, y := r.values(rows, cols), r.values(rows, cols)
		scales := r.values(rows, 1)

		dst := r.poisoned(rows, cols)
		r.set.Fill(dst.Mat, 3)
		dst.expect(func(_, _ int) float64 { return 3 })

		dst = r.poisoned(rows, cols)
		r.set.Copy(dst.Mat, x.Mat)
		dst.expect(x.was)

		dst = r.poisoned(rows, cols)
		r.set.Scale(dst.Mat, x.Mat, 3)
		dst.expect(func(i, j int) float64 { return 3 * x.was(i, j) })

		dst = r.poisoned(rows, cols)
		r.set.ScaleRows(dst.Mat, scales.Mat, x.Mat)
		dst.expect(func(i, j int) float64 { return scales.was(i, 0) * x.was(i, j) })

		dst = r.poisoned(rows, cols)
		r.set.Product(dst.Mat, x.Mat, y.Mat)
		dst.expect(func(i, j int) float64 { return x.was(i, j) * y.was(i, j) })

		dst = r.poisoned(rows, cols)
		r.set.Subtract(dst.Mat, x.Mat, y.Mat)
		dst.expect(func(i, j int) float64 { return x.was(i, j) - y.was(i, j) })
	})
}

func TestRowKernelsThatAdd(t *testing.T) {
	sweep(t, []int{1, 3, 9}, func(r *rig, rows, cols int) {
		x, y := r.values(rows, cols), r.values(rows, cols)
		scales := r.values(rows, 1)
		xy := func(i, j int) float64 { return x.was(i, j) * y.was(i, j) }

		dst := r.values(rows, cols)
		r.set.Add(dst.Mat, dst.Mat, x.Mat)
		dst.expectAdded(x.was)

		dst = r.values(rows, cols)
		r.set.AddProduct(dst.Mat, x.Mat, y.Mat)
		dst.expectAdded(xy)

		dst = r.values(rows, cols)
		r.set.AddScaled(dst.Mat, dst.Mat, scales.Mat, x.Mat)
		dst.expectAdded(func(i, j int) float64 { return scales.was(i, 0) * x.was(i, j) })

		dst = r.values(1, cols)
		r.set.AddRows(dst.Mat, x.Mat)
		dst.expectAdded(func(_, j int) float64 {
			return sum(rows, func(i int) float64 { return x.was(i, j) })
		})

		dst = r.values(rows, 1)
		r.set.AddDots(dst.Mat, x.Mat, y.Mat)
		dst.expectAdded(func(i, _ int) float64 {
			return sum(cols, func(j int) float64 { return xy(i, j) })
		})
	})
}

func TestTranspose(t *testing.T) {
	sweep(t, []int{1, 4, 16, 37}, func(r *rig, rows, cols int) {
		dst, src := r.poisoned(cols, rows), r.values(rows, cols)
		r.set.Transpose(dst.Mat, src.Mat)
		dst.expect(func(i, j int) float64 { return src.was(j, i) })
	})
}

// tiny is a variable so that its square is computed at run time.
var tiny float32 = 0x1p-70

func TestSubnormalsAreFlushedOnlyInsideKernels(t *testing.T) {
	testkit.EachSet(t, func(t *testing.T, set simd.Set) {
		x := simd.RowOf([]float32{tiny})
		set.Product(x, x, x)
		require.Equal(t, set != simd.Go, x.Row(0)[0] == 0)
		require.NotZero(t, tiny*tiny)
	})
}

// The kernel counts its own multiply-adds, so one that did fewer would show here.
func TestSpinCountsLanes(t *testing.T) {
	testkit.EachSet(t, func(t *testing.T, set simd.Set) {
		lanes := map[simd.Set]float64{simd.Go: 1, simd.NEON: 4, simd.AVX2: 8, simd.AVX512: 16}[set]
		require.Equal(t, 10*12*2*lanes, set.Spin(10))
	})
}
