package simd_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/linattn/linattn/internal/simd"
	"github.com/linattn/linattn/internal/testkit"
)

func TestProducts(t *testing.T) {
	sweep(t, []int{1, 3, 6, 13, 16}, func(r *rig, rows, cols int) {
		var m simd.Multiplier
		depth := 1 + (rows+cols)%11
		a, aT, b := r.values(rows, depth), r.values(depth, rows), r.values(depth, cols)
		ab := func(i, j int) float64 { return sum(depth, func(k int) float64 { return a.was(i, k) * b.was(k, j) }) }
		aTb := func(i, j int) float64 { return sum(depth, func(k int) float64 { return aT.was(k, i) * b.was(k, j) }) }

		set := r.poisoned(rows, cols)
		m.Prefetch(set.view(), 0, rows)
		m.Mul(set.Mat, a.Mat, b.Mat)
		set.expect(ab)

		added, addedT := r.values(rows, cols), r.values(rows, cols)
		m.AddMul(added.Mat, a.Mat, b.Mat)
		added.expect(func(i, j int) float64 { return added.was(i, j) + ab(i, j) })
		m.AddTMul(addedT.Mat, aT.Mat, b.Mat)
		addedT.expect(func(i, j int) float64 { return addedT.was(i, j) + aTb(i, j) })

		for _, width := range []int{1, rows} {
			state, decay := r.values(rows, cols), r.decays(1, width)
			m.Update(state.Mat, decay.Mat, aT.Mat, b.Mat)
			state.expect(func(i, j int) float64 { return decay.was(0, i%width)*state.was(i, j) + aTb(i, j) })
		}
	})
}

// A product this large is cut into several calls.
func TestLargeProduct(t *testing.T) {
	const rows, depth, cols = 200, 500, 300
	var buffers [3]simd.Buffer
	a, b, c := buffers[0].Mat(rows, depth), buffers[1].Mat(depth, cols), buffers[2].Mat(rows, cols)
	simd.Fill(a, 1)
	simd.Fill(c, 7)
	for k := range depth {
		for j := range cols {
			b.Row(k)[j] = float32(j)
		}
	}
	new(simd.Multiplier).AddMul(c, a, b)
	for j, got := range c.Row(rows - 1) {
		require.Equal(t, float32(7+depth*j), got)
	}
}

func TestStep(t *testing.T) {
	sweep(t, []int{1, 4, 7}, func(r *rig, rows, cols int) {
		for _, width := range []int{1, rows} {
			o, dst, src := r.poisoned(1, cols), r.poisoned(rows, cols), r.values(rows, cols)
			if width == 1 {
				dst = src
			}
			decay, q, k, v := r.decays(2, width), r.values(1, rows), r.values(1, rows), r.values(1, cols)
			simd.Step(o.Mat, dst.Mat, src.Mat, decay.Mat, q.Mat, k.Mat, v.Mat)
			state := func(i, j int) float64 {
				return (decay.was(0, i%width)+decay.was(1, i%width))*src.was(i, j) + k.was(0, i)*v.was(0, j)
			}
			dst.expect(state)
			o.expect(func(_, j int) float64 { return sum(rows, func(i int) float64 { return q.was(0, i) * state(i, j) }) })
		}
	})
}

// between returns the decay of column c from token j to token i.
func between(a *operand, j, i, c int) float64 {
	decay := 1.0
	for t := j + 1; t <= i; t++ {
		decay *= a.was(t, c)
	}
	return decay
}

func TestScores(t *testing.T) {
	sweep(t, []int{4, 8, 16}, func(r *rig, rows, cols int) {
		w, x, k, a := r.poisoned(rows, rows), r.values(rows, cols), r.values(rows, cols), r.decays(rows, cols)
		simd.Scores(w.Mat, x.Mat, k.Mat, a.Mat)
		w.expect(func(j, i int) float64 {
			if j > i {
				return 0
			}
			return sum(cols, func(c int) float64 { return x.was(i, c) * k.was(j, c) * between(a, j, i, c) })
		})
		x.expect(func(i, c int) float64 { return x.was(i, c) * between(a, -1, i, c) })
	})
}

func TestMix(t *testing.T) {
	sweep(t, []int{4, 8, 16}, func(r *rig, rows, cols int) {
		dst, w, k, a := r.values(rows, cols), r.values(rows, rows), r.values(rows, cols), r.decays(rows, cols)
		simd.Mix(dst.Mat, w.Mat, k.Mat, a.Mat)
		dst.expect(func(i, c int) float64 {
			return dst.was(i, c) + sum(i, func(j int) float64 { return w.was(j, i) * k.was(j, c) * between(a, j, i, c) })
		})
	})
}

func TestFade(t *testing.T) {
	sweep(t, []int{1, 5}, func(r *rig, rows, cols int) {
		x, reversed, a := r.values(rows, cols), r.values(rows, cols), r.decays(rows, cols)
		simd.Fade(x.Mat, a.Mat)
		x.expect(func(i, c int) float64 { return x.was(i, c) * between(a, -1, i, c) })
		simd.Fade(reversed.Reverse(), a.Reverse())
		reversed.expect(func(i, c int) float64 { return reversed.was(i, c) * between(a, i-1, rows-1, c) })
	})
}

func TestUnwind(t *testing.T) {
	sweep(t, []int{1, 6}, func(r *rig, rows, cols int) {
		x, a, carry := r.values(rows, cols), r.decays(rows, cols), r.values(1, cols)
		simd.Unwind(x.Mat, a.Mat, carry.Mat)
		var at func(i, c int) float64
		at = func(i, c int) float64 {
			switch {
			case i < rows && a.was(i, c) == 0:
				return 0
			case i == 0:
				return carry.was(0, c)
			}
			return at(i-1, c) - x.was(i-1, c)
		}
		x.expect(at)
		carry.expect(func(_, c int) float64 { return at(rows, c) })
	})
}

func TestRowKernels(t *testing.T) {
	sweep(t, []int{1, 3}, func(r *rig, rows, cols int) {
		x, y, s := r.values(rows, cols), r.values(rows, cols), r.values(rows, 1)
		sets := func(kernel func(dst simd.Mat), element func(i, j int) float64) {
			dst := r.poisoned(rows, cols)
			kernel(dst.Mat)
			dst.expect(element)
		}
		adds := func(dst *operand, kernel func(dst simd.Mat), element func(i, j int) float64) {
			kernel(dst.Mat)
			dst.expect(func(i, j int) float64 { return dst.was(i, j) + element(i, j) })
		}
		xy := func(i, j int) float64 { return x.was(i, j) * y.was(i, j) }

		sets(func(dst simd.Mat) { simd.Fill(dst, 3) }, func(_, _ int) float64 { return 3 })
		sets(func(dst simd.Mat) { simd.Spread(dst, s.Mat) }, func(i, _ int) float64 { return s.was(i, 0) })
		sets(func(dst simd.Mat) { simd.Copy(dst, x.Mat) }, x.was)
		sets(func(dst simd.Mat) { simd.Product(dst, x.Mat, y.Mat) }, xy)
		adds(r.values(rows, cols), func(dst simd.Mat) { simd.AddProduct(dst, x.Mat, y.Mat) }, xy)
		adds(r.values(rows, cols), func(dst simd.Mat) { simd.Add(dst, x.Mat) }, x.was)
		adds(r.values(rows, cols), func(dst simd.Mat) { simd.AddScaled(dst, s.Mat, x.Mat) },
			func(i, j int) float64 { return s.was(i, 0) * x.was(i, j) })
		adds(r.values(1, cols), func(dst simd.Mat) { simd.AddRows(dst, x.Mat) },
			func(_, j int) float64 { return sum(rows, func(i int) float64 { return x.was(i, j) }) })
		adds(r.values(rows, 1), func(dst simd.Mat) { simd.AddDots(dst, x.Mat, y.Mat) },
			func(i, _ int) float64 { return sum(cols, func(j int) float64 { return xy(i, j) }) })
	})
}

func TestTranspose(t *testing.T) {
	sweep(t, []int{1, 4, 16, 37}, func(r *rig, rows, cols int) {
		dst, src := r.poisoned(cols, rows), r.values(rows, cols)
		simd.Transpose(dst.Mat, src.Mat)
		dst.expect(func(i, j int) float64 { return src.was(j, i) })
	})
}

// tiny is a variable so that its square is computed at run time.
var tiny float32 = 0x1p-70

func TestSubnormalsAreFlushedOnlyInsideKernels(t *testing.T) {
	testkit.EachSet(t, func(t *testing.T) {
		x := simd.RowOf([]float32{tiny})
		simd.Product(x, x, x)
		require.Equal(t, simd.Active() != simd.Go, x.Row(0)[0] == 0)
		require.NotZero(t, tiny*tiny)
	})
}

func TestSpinCountsLanes(t *testing.T) {
	testkit.EachSet(t, func(t *testing.T) {
		lanes := map[simd.Set]float64{simd.Go: 1, simd.NEON: 4, simd.AVX2: 8, simd.AVX512: 16}[simd.Active()]
		require.Equal(t, 10*12*2*lanes, simd.Spin(10))
	})
}
