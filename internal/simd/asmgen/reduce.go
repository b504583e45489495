package main

// sumFour leaves the sum of the lanes of v[i] in lane i of v[0], for four registers.
func (a *asm) sumFour(v []vec) {
	defer a.scope()()
	spare := a.vec()
	// A fold leaves in x the partial sums of both x and y, half as many of each.
	fold := func(low, high op, x, y vec) {
		a.do(low, spare, x, y)
		a.do(high, x, x, y)
		a.do(add, x, x, spare)
	}
	fold(zipLow32, zipHigh32, v[0], v[1])
	fold(zipLow32, zipHigh32, v[2], v[3])
	fold(zipLow64, zipHigh64, v[0], v[2])
	a.foldQuads(v[0], spare)
}

// sumAll leaves the sum of every lane of every register in the first lane of v[0].
func (a *asm) sumAll(v []vec) {
	defer a.scope()()
	total := v[0]
	for _, other := range v[1:] {
		a.do(add, total, total, other)
	}
	padding := a.zeros(1, 3)[0]
	a.sumFour(append([]vec{total}, padding...))
}

// addTotal adds every lane of the sums to the float32 that p points at.
func (a *asm) addTotal(p gpr, sums []vec) {
	a.sumAll(sums)
	a.addToScalar(p, sums[0])
}

// addToScalar adds the first lane of x to the float32 that p points at. It overwrites x.
func (a *asm) addToScalar(p gpr, x vec) {
	defer a.scope()()
	at := address{base: p}
	a.do(add, x, x, a.loaded(at, strip{extent: single}))
	a.store(at, x, f32, single)
}

// spreadQuad puts lane i of v[0] in the first lane of v[i], for four registers.
func (a *asm) spreadQuad(v []vec) {
	a.do(zipLow32, v[1], v[0], v[0])
	a.do(zipHigh64, v[1], v[1], v[1])
	a.do(zipHigh32, v[2], v[0], v[0])
	a.do(zipHigh64, v[3], v[2], v[2])
}

// spread combines all the lanes of v by an operation, and leaves the result in every lane.
func (a *asm) spread(o op, v, spare vec) {
	for distance := a.lanes / 2; distance >= 1; distance /= 2 {
		a.swapLanes(spare, v, distance)
		a.do(o, v, v, spare)
	}
}
