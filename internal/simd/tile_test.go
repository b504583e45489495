package simd_test

import (
	"math"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/linattn/linattn/internal/simd"
	"github.com/linattn/linattn/internal/test/testkit"
)

// These test the kernels that work on the tokens of one tile.

// between returns the decay of column c from token j to token i.
func between(a *operand, j, i, c int) float64 {
	decay := 1.0
	for t := j + 1; t <= i; t++ {
		decay *= a.was(t, c)
	}
	return decay
}

// weights returns the weights of some writes, where token gives the token of each row. The kernels
// must not use a weight whose token comes after its column's, so those are NaN.
func (r *rig) weights(rows, cols int, token func(row int) int) *operand {
	w := r.filled(rows, cols, func() float32 { return (r.random.Float32() - 0.5) / 2 })
	for j := range rows {
		r.set.Fill(w.RowRange(j, 1).Columns(0, min(token(j), cols)), nan)
	}
	copy(w.before, w.memory)
	return w
}

// panels returns a state, and a function that finds its elements in the operand that holds it.
func (r *rig) panels(rows, cols int) (state simd.Panels, memory *operand, was func(i, j int) float64) {
	memory = r.strided(simd.PanelFloats(rows, cols)/simd.PanelCols, simd.PanelCols, simd.PanelCols, r.random.Float32)
	was = func(i, j int) float64 { return memory.was(j/simd.PanelCols*rows+i, j%simd.PanelCols) }
	return simd.PanelsOf(memory.memory, rows, cols), memory, was
}

func TestDecays(t *testing.T) {
	sweep(t, []int{1, 5, 16}, func(r *rig, rows, cols int) {
		dst, sums := r.poisoned(rows, cols), r.values(1, cols)
		x := r.filled(rows, cols, func() float32 { return -r.random.Float32() })
		r.set.Decays(dst.Mat, sums.Mat, x.Mat)
		dst.expect(func(i, c int) float64 { return math.Exp(x.was(i, c)) })
		sums.expectAdded(func(_, c int) float64 { return sum(rows, func(i int) float64 { return x.was(i, c) }) })
	})
}

func TestScores(t *testing.T) {
	sweep(t, []int{4, 8, 16}, func(r *rig, rows, cols int) {
		w := r.poisoned(rows, rows)
		x, k := r.values(rows, cols), r.values(rows, cols)
		r.set.Scores(w.Mat, x.Mat, k.Mat)
		w.expectCausal(func(_, j, i int) float64 {
			return sum(cols, func(c int) float64 { return x.was(i, c) * k.was(j, c) })
		})
	})
}

func TestDecayedScores(t *testing.T) {
	sweep(t, []int{4, 8, 16}, func(r *rig, rows, cols int) {
		writes := 1 + cols%3
		w, dst := r.poisoned(writes*rows, rows), r.poisoned(rows, cols)
		x, a := r.values(rows, cols), r.decays(rows, cols)
		k := r.values(writes*rows, cols)
		var keys []simd.Mat
		for n := range writes {
			keys = append(keys, k.RowRange(n*rows, rows))
		}
		r.set.DecayedScores(w.Top(rows), dst.Mat, x.Mat, a.Mat, keys)
		w.expectCausal(func(write, j, i int) float64 {
			return sum(cols, func(c int) float64 { return x.was(i, c) * k.was(write*rows+j, c) * between(a, j, i, c) })
		})
		dst.expect(func(i, c int) float64 { return x.was(i, c) * between(a, -1, i, c) })
	})
}

func TestReadsWithOwnWrites(t *testing.T) {
	sweep(t, []int{1, 5, 15, 16}, func(r *rig, rows, cols int) {
		const scale, rowsOfWeights = 0.75, 16
		writes, depth := (rows+cols)%3, 1+cols%9
		s := r.values(rows, 1)
		w := r.weights(max(writes, 1)*rowsOfWeights, rows, func(row int) int { return row % rowsOfWeights })
		v := r.values(max(writes*rows, 1), cols)
		own := simd.OwnWrites{Factors: s.Mat, Weights: w.Top(rowsOfWeights), Values: v.Top(writes * rows), Scale: scale}
		finished := func(x float64, i, c int) float64 {
			written := sum(writes, func(n int) float64 {
				return sum(i+1, func(j int) float64 { return w.was(n*rowsOfWeights+j, i) * v.was(n*rows+j, c) })
			})
			return scale * (s.was(i, 0)*x + written)
		}

		fromMemory, x := r.poisoned(rows, cols), r.values(rows, cols)
		r.set.Causal(fromMemory.Mat, x.Mat, &own)
		fromMemory.expect(func(i, c int) float64 { return finished(x.was(i, c), i, c) })

		fromState, a := r.poisoned(rows, cols), r.values(rows, depth)
		state, _, stateWas := r.panels(depth, cols)
		m := simd.Multiplier{Kernels: r.set}
		m.Read(fromState.Mat, a.Mat, &state, &own)
		fromState.expect(func(i, c int) float64 {
			return finished(sum(depth, func(k int) float64 { return a.was(i, k) * stateWas(k, c) }), i, c)
		})
	})
}

func TestUpdateState(t *testing.T) {
	sweep(t, []int{1, 13, 24}, func(r *rig, rows, cols int) {
		depth := 1 + (rows+cols)%17
		a, b, decay := r.values(depth, rows), r.values(depth, cols), r.decays(1, rows)
		state, memory, was := r.panels(rows, cols)
		m := simd.Multiplier{Kernels: r.set}
		m.UpdateState(&state, decay.Mat, a.Mat, b.Mat)
		memory.expect(func(row, col int) float64 {
			i, j := row%rows, row/rows*simd.PanelCols+col
			if j >= cols {
				return memory.was(row, col)
			}
			return decay.was(0, i)*was(i, j) + sum(depth, func(k int) float64 { return a.was(k, i) * b.was(k, j) })
		})
	})
}

// Workers divide a state by its columns, so no column may round in its own way, even in the sign of a zero.
func TestEveryColumnOfAnUpdateHasTheSameSign(t *testing.T) {
	testkit.EachSet(t, func(t *testing.T, set simd.Set) {
		const rows, depth, cols = 16, 16, 57
		filled := func(rows, cols int, value float32) simd.Mat {
			m := new(simd.Buffer).Mat(rows, cols)
			set.Fill(m, value)
			return m
		}
		c := filled(rows, cols, simd.NegativeZero)
		m := simd.Multiplier{Kernels: set}
		m.Update(c, simd.Ones(1), filled(depth, rows, -1), filled(depth, cols, 0))
		for i := range rows {
			for _, x := range c.Row(i) {
				require.Equal(t, math.Float32bits(c.Row(i)[0]), math.Float32bits(x))
			}
		}
	})
}

func TestSubstitute(t *testing.T) {
	sweep(t, []int{1, 5, 15, 16}, func(r *rig, rows, cols int) {
		w, c := r.weights(rows, rows, func(row int) int { return row }), r.values(rows+1, cols)
		r.set.Substitute(c.Mat, w.Mat)
		c.expect(func(i, n int) float64 {
			return c.was(i, n) + sum(i, func(j int) float64 { return w.was(j, i-1) * c.wanted(j, n) })
		})
	})
}

func TestSumKeys(t *testing.T) {
	sweep(t, []int{1, 5, 15, 16}, func(r *rig, rows, cols int) {
		writes := (rows + cols) % 3
		token := func(row int) int { return row / max(writes, 1) }
		w, k := r.weights(max(writes*rows, 1), rows, token), r.values(max(writes*rows, 1), cols)
		own := simd.OwnKeys{Weights: w.Mat, Keys: k.Mat, Writes: writes}
		expect := func(all, earlier *operand, factor func(i int) float64, decay func(j, i, c int) float64) {
			readOf := func(tokens, i, c int) float64 {
				return factor(i)*earlier.was(i, c) + sum(tokens*writes, func(j int) float64 {
					return w.was(j, i) * k.was(j, c) * decay(token(j), i, c)
				})
			}
			earlier.expect(func(i, c int) float64 { return readOf(i, i, c) })
			all.expect(func(i, c int) float64 { return readOf(i+1, i, c) })
		}

		all, earlier, s := r.poisoned(rows, cols), r.values(rows, cols), r.values(rows, 1)
		r.set.SumKeys(all.Mat, earlier.Mat, s.Mat, &own)
		expect(all, earlier, func(i int) float64 { return s.was(i, 0) }, func(_, _, _ int) float64 { return 1 })

		all, earlier, a := r.poisoned(rows, cols), r.values(rows, cols), r.decays(rows, cols)
		r.set.SumDecayedKeys(all.Mat, earlier.Mat, a.Mat, &own)
		expect(all, earlier, func(int) float64 { return 1 }, func(j, i, c int) float64 { return between(a, j, i, c) })
	})
}
