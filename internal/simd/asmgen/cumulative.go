package main

import "github.com/linattn/linattn/internal/simd/abi"

// downStrip runs body for each vector of a strip in each row of the first
// matrix, with that vector's address in every one of them.
func (a *asm) downStrip(s strip, matrices []string, body func(vector int, at []address)) {
	defer a.scope()()
	var cursors []cursor
	for _, m := range matrices {
		cursors = append(cursors, a.cursor(m, "", s.col, 1))
	}
	a.countDown(a.arg(matrices[0]+"_Rows"), 1, func() {
		a.each(s, func(v int) {
			var at []address
			for _, c := range cursors {
				at = append(at, c.at(0, v))
			}
			body(v, at)
		})
		for _, c := range cursors {
			c.down()
		}
	})
}

// hold loads a strip of the row argument m into registers. The function that it
// returns stores them back.
func (a *asm) hold(m string, s strip) ([]vec, func()) {
	p, held := a.arg(m+"_p"), a.vecs(s.vectors)
	for v := range held {
		a.load(held[v], a.in(p, s, v, f32), f32, s.extent)
	}
	return held, func() {
		for v := range held {
			a.store(a.in(p, s, v, f32), held[v], f32, s.extent)
		}
	}
}

func (a *asm) ones(n int) []vec {
	v := make([]vec, n)
	for i := range v {
		v[i] = a.splat(1)
	}
	return v
}

func cumulativeProduct(a *asm) {
	a.prepareTail("dst", f32)
	a.eachStrip("dst", []int{2 * a.block, a.block}, func(s strip) {
		defer a.scope()()
		running := a.ones(s.vectors)
		a.downStrip(s, []string{"dst", "x", "a"}, func(v int, at []address) {
			x := a.vec()
			a.doAt(multiply, running[v], running[v], at[2], s.extent)
			a.doAt(multiply, x, running[v], at[1], s.extent)
			a.store(at[0], x, f32, s.extent)
		})
	})
}

func pairwiseDecays(a *asm) {
	running, decay, factor := a.ones(abi.TableCols/a.lanes), a.vec(), a.vec()
	dst, as, later := a.walk("dst", f32), a.walk("a", f32), a.walk("later", f32)
	a.eachRow("dst", []walker{dst, as, later}, func() {
		a.broadcast(decay, address{base: as.row})
		for v, product := range running {
			a.doAt(maximum, factor, decay, address{base: later.row, offset: 4 * v * a.lanes}, whole)
			a.do(multiply, product, product, factor)
			a.store(address{base: dst.row, offset: 4 * v * a.lanes}, product, f32, whole)
		}
	})
}

// magnitude is the mask that clears a float32's sign.
const magnitude = 0x7fffffff

func runningSum(a *asm) {
	a.prepareTail("x", f32)
	zero, one, minusOne, abs := a.splat(0), a.splat(1), a.splat(-1), a.splatBits(magnitude)
	a.eachStrip("x", []int{a.block}, func(s strip) {
		defer a.scope()()
		carry, storeCarry := a.hold("carry", s)
		mass, storeMass := a.hold("mass", s)
		a.downStrip(s, []string{"x", "a", "y"}, func(v int, at []address) {
			term, sum := a.loaded(at[0], s), a.vec()
			a.move(sum, one)
			a.keepWhereGreater(sum, a.loaded(at[1], s), zero)
			a.do(multiply, sum, sum, carry[v])
			a.store(at[0], sum, f32, s.extent)
			a.do(and, sum, sum, abs)
			a.do(add, mass[v], mass[v], sum)
			a.doAt(fma, term, minusOne, at[2], s.extent)
			a.do(add, carry[v], carry[v], term)
		})
		storeCarry()
		storeMass()
	})
}

func removeDrift(a *asm) {
	a.prepareTail("x", f32)
	zero, abs := a.splat(0), a.splatBits(magnitude)
	a.eachStrip("x", []int{a.block}, func(s strip) {
		defer a.scope()()
		rate, _ := a.hold("rate", s)
		sum, storeSum := a.hold("sum", s)
		drift := a.zeros(1, s.vectors)[0]
		a.downStrip(s, []string{"x"}, func(v int, at []address) {
			x, size, change := a.loaded(at[0], s), a.vec(), a.vec()
			a.do(and, size, x, abs)
			a.do(fma, drift[v], size, rate[v])
			a.move(change, drift[v])
			a.keepWhereGreater(change, size, zero)
			a.do(add, x, x, change)
			a.store(at[0], x, f32, s.extent)
			a.do(add, sum[v], sum[v], x)
		})
		storeSum()
	})
}
