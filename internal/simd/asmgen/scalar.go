package main

// A scalar is a word that multiplies every lane of some vectors. x86 broadcasts it from memory. NEON
// multiplies by one lane of a register, so there a single load serves up to four of them.
type scalar struct {
	at   address
	held vec // The register and the lane that it is in, if the target multiplies by lane.
	lane int
}

// scalarsInMemory returns the n words that start at an address, and loads none of them.
func scalarsInMemory(at address, n int) []scalar {
	words := make([]scalar, n)
	for i := range words {
		words[i].at = at
		words[i].at.offset += i * floatSize
	}
	return words
}

// scalars returns the n words that start at an address. A target that multiplies by lane loads them
// into new registers, and reads nothing beyond them.
func (a *asm) scalars(at address, n int) []scalar {
	words := scalarsInMemory(at, n)
	if !a.byLane {
		return words
	}
	rest := words
	for size := a.lanes; size >= 1; size /= 2 {
		for ; len(rest) >= size; rest = rest[size:] {
			held := a.vec()
			neonISA{a}.loadWords(held, rest[0].at, size)
			for lane := range size {
				rest[lane].held, rest[lane].lane = held, lane
			}
		}
	}
	return words
}

// A patch is the scalars of several rows, by row and then by column.
type patch [][]scalar

// patch returns the scalars in the first rows and columns at a cursor.
func (c cursor) patch(rows, cols int) patch {
	p := make(patch, rows)
	for i := range p {
		p[i] = c.a.scalars(c.element(i, 0), cols)
	}
	return p
}

// column returns scalar k of each row.
func (p patch) column(k int) []scalar {
	column := make([]scalar, len(p))
	for i, row := range p {
		column[i] = row[k]
	}
	return column
}

// A scaledAdd adds x[i] times a scalar to each dst[i].
type scaledAdd func(dst, x []vec, s scalar)

// fmaBy is the scaledAdd in float32.
func (a *asm) fmaBy(dst, x []vec, s scalar) {
	if a.byLane {
		neonISA{a}.fmaLane(dst, x, s)
		return
	}
	defer a.scope()()
	a.fmaScalar(dst, x, s.at, a.vec())
}

// multiplyBy is the scaledAdd for the first term of a sum, which sets dst and does not read it.
func (a *asm) multiplyBy(dst, x []vec, s scalar) {
	defer a.scope()()
	if !a.byLane {
		s.held = a.vec()
		a.broadcast(s.held, s.at)
	}
	for i := range dst {
		a.multiplyByHeld(dst[i], x[i], s)
	}
}

// multiplyByHeld multiplies by a scalar that is in a register: in its lane, or else in all of them.
func (a *asm) multiplyByHeld(dst, x vec, s scalar) {
	if a.byLane {
		neonISA{a}.byElement(0x4f809000, "fmul", dst, x, s)
		return
	}
	a.do(multiply, dst, s.held, x)
}

// multiplier loads the float32 at an address into a register, and returns a function that multiplies by it.
func (a *asm) multiplier(held vec, at address) func(dst, x vec) {
	if a.byLane {
		a.load(held, at, f32, single)
	} else {
		a.broadcast(held, at)
	}
	return func(dst, x vec) { a.multiplyByHeld(dst, x, scalar{held: held}) }
}

// addOuterProduct adds a column of scalars times the row of vectors at an address to the sums. It takes
// as much of that row at a time as the free registers hold.
func (a *asm) addOuterProduct(sums [][]vec, column []scalar, row address, e element, x extent, add scaledAdd) {
	defer a.scope()()
	width := len(sums[0])
	part := a.vecs(min(width, a.vectors-a.usedVec))
	for first := 0; first < width; first += len(part) {
		a.loadVectors(part, row, e, x)
		for i, s := range column {
			add(sums[i][first:][:len(part)], part, s)
		}
		row.offset += len(part) * a.lanes * e.size()
	}
}

// loadVectors loads vectors that lie one after another, several at a time where the target can.
func (a *asm) loadVectors(dst []vec, at address, e element, x extent) {
	if m, isNEON := a.isa.(neonISA); isNEON && len(dst)%2 == 0 {
		m.loadPairs(dst, at, e)
		return
	}
	for _, v := range dst {
		a.load(v, at, e, x)
		at.offset += a.lanes * e.size()
	}
}
