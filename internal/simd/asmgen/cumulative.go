package main

import "github.com/linattn/linattn/internal/simd/abi"

// cumulativeProduct describes dst[i] = x[i]⊙a[0]⊙…⊙a[i].
func cumulativeProduct(a *asm) {
	a.prepareTail("dst", f32)
	a.eachStrip("dst", []int{2 * a.atOnce, a.atOnce}, func(s strip) {
		defer a.scope()()
		running := a.ones(s.vectors)
		a.downStrip(s, []string{"dst", "x", "a"}, func(v int, at []address) {
			dst, x, decay := at[0], at[1], at[2]
			result := a.vec()
			a.doAt(multiply, running[v], running[v], decay, s.extent)
			a.doAt(multiply, result, running[v], x, s.extent)
			a.store(dst, result, f32, s.extent)
		})
	})
}

// pairwiseDecays describes the running product of the column a, in every column of dst. A lane
// skips a factor where the argument later is 1: no decay is above 1, so the larger of the two is 1.
func pairwiseDecays(a *asm) {
	running := a.ones(abi.TableCols / a.lanes)
	decay, factor := a.vec(), a.vec()
	dst := a.walk("dst", f32)
	decays := a.walk("a", f32)
	later := a.walk("later", f32)
	a.eachRow("dst", []walker{dst, decays, later}, func() {
		a.broadcast(decay, address{base: decays.row})
		for v, product := range running {
			offset := floatSize * v * a.lanes
			a.doAt(maximum, factor, decay, address{base: later.row, offset: offset}, whole)
			a.do(multiply, product, product, factor)
			a.store(address{base: dst.row, offset: offset}, product, f32, whole)
		}
	})
}

// runningSum describes simd.RunningSum: each row of x becomes the carry so far, or zero times
// that where a is 0, and the carry gains the old row less y's.
func runningSum(a *asm) {
	a.prepareTail("x", f32)
	zero := a.splat(0)
	one := a.splat(1)
	minusOne := a.splat(-1)
	abs := a.splatBits(magnitude)
	a.eachStrip("x", []int{a.atOnce}, func(s strip) {
		defer a.scope()()
		carry, storeCarry := a.hold("carry", s)
		mass, storeMass := a.hold("mass", s)
		a.downStrip(s, []string{"x", "a", "y"}, func(v int, at []address) {
			x, decay, y := at[0], at[1], at[2]
			term := a.loaded(x, s)
			out := a.vec()
			a.move(out, one)
			a.keepWhereGreater(out, a.loaded(decay, s), zero)
			a.do(multiply, out, out, carry[v])
			a.store(x, out, f32, s.extent)
			a.do(and, out, out, abs)
			a.do(add, mass[v], mass[v], out)
			a.doAt(fma, term, minusOne, y, s.extent)
			a.do(add, carry[v], carry[v], term)
		})
		storeCarry()
		storeMass()
	})
}

// removeDrift describes simd.RemoveDrift: each element of x that is not 0 gains rate times the
// sum of the magnitudes so far.
func removeDrift(a *asm) {
	a.prepareTail("x", f32)
	zero, abs := a.splat(0), a.splatBits(magnitude)
	a.eachStrip("x", []int{a.atOnce}, func(s strip) {
		defer a.scope()()
		rate, _ := a.hold("rate", s)
		sum, storeSum := a.hold("sum", s)
		drift, storeDrift := a.hold("drift", s)
		a.downStrip(s, []string{"x"}, func(v int, at []address) {
			x := a.loaded(at[0], s)
			size, change := a.vec(), a.vec()
			a.do(and, size, x, abs)
			a.do(fma, drift[v], size, rate[v])
			a.move(change, drift[v])
			a.keepWhereGreater(change, size, zero)
			a.do(add, x, x, change)
			a.store(at[0], x, f32, s.extent)
			a.do(add, sum[v], sum[v], x)
		})
		storeDrift()
		storeSum()
	})
}
