package main

import "github.com/linattn/linattn/internal/simd/abi"

// quad is how many float32 values lie in 128 bits.
const quad = abi.Quad

// A scoredWrite names the arguments for the keys of a write, and for their scores.
type scoredWrite struct{ keys, scores string }

var (
	firstWrite  = scoredWrite{keys: "k", scores: "w"}
	secondWrite = scoredWrite{keys: "k2", scores: "w2"}
)

// scores describes w[j][i] = x[i]·k[j], for each row of x and the keys up to it.
func scores(a *asm) { scorer{asm: a, writes: []scoredWrite{firstWrite}}.describe() }

// decayedScores is scores with each key decayed from j to i, by a factor for each of its dimensions.
// It applies those factors to x, so all the writes share that work, and leaves the result in dst.
func decayedScores(writes ...scoredWrite) func(*asm) {
	return func(a *asm) { scorer{asm: a, writes: writes, hasDecays: true}.describe() }
}

// A scorer describes either kernel.
type scorer struct {
	*asm
	writes    []scoredWrite
	hasDecays bool // Whether the kernel has the arguments a and dst.
}

// tokens returns how many tokens have their keys scored at once.
func (a scorer) tokens() int { return a.atOnce / len(a.writes) }

// describe takes four rows of x at a time. Their keys run backwards in time, so that x gathers
// one more decay for each token.
func (a scorer) describe() {
	a.prepareTail("x", f32)
	row, token := a.counter(), a.gpr()
	a.countBy(row, quad, "x_Rows", func() {
		if a.hasDecays {
			a.copyRows(row)
		}

		// The tokens of these four rows come first. Each counts for only some of the rows.
		a.lea(token, address{base: row, offset: quad})
		for first := quad - a.tokens(); first >= 0; first -= a.tokens() {
			a.addConst(token, -a.tokens())
			a.scoreTokens(row, token, first)
		}

		// Every earlier token counts for all four.
		top, done := a.newLabel(), a.newLabel()
		a.mark(top)
		a.addConst(token, -a.tokens())
		a.branchConst(token, less, 0, done)
		a.scoreTokens(row, token, -a.tokens())
		a.jump(top)
		a.mark(done)
	})
}

// copyRows copies four rows of x to dst, where they gather their decays.
func (a scorer) copyRows(row gpr) {
	defer a.scope()()
	from, to := a.cursor("x", row, "", quad), a.cursor("dst", row, "", quad)
	a.eachVectorAlong([]cursor{from, to}, func(s strip, v int) {
		for i := range quad {
			a.store(to.at(i, v), a.loaded(from.at(i, v), s), f32, s.extent)
		}
	})
}

// eachVectorAlong runs body for each vector in a row of x, and moves the cursors along.
func (a scorer) eachVectorAlong(cursors []cursor, body func(s strip, vector int)) {
	a.eachStrip("x", []int{2}, func(s strip) {
		a.each(s, func(v int) { body(s, v) })
		for _, c := range cursors {
			c.right(s.cols)
		}
	})
}

// scoreTokens scores four rows of x against the keys of the next few tokens. On the diagonal, where
// a row must leave out later tokens, first is token - row. Elsewhere it is negative.
func (a scorer) scoreTokens(row, token gpr, first int) {
	defer a.scope()()
	sums := make([][][]vec, len(a.writes)) // by write, token and row
	for n := range sums {
		sums[n] = a.zeros(a.tokens(), quad)
	}
	a.sumTokens(sums, row, token, first)
	for n, write := range a.writes {
		w := a.cursor(write.scores, token, row, a.tokens())
		for j, four := range sums[n] {
			a.sumFour(four)
			a.storeQuad(w.at(j, 0), four[0])
		}
	}
}

// sumTokens leaves those scores in the lanes of the sums.
func (a scorer) sumTokens(sums [][][]vec, row, token gpr, first int) {
	defer a.scope()()
	var keys []cursor
	for _, write := range a.writes {
		keys = append(keys, a.cursor(write.keys, token, "", a.tokens()))
	}
	var xs, decays cursor
	if a.hasDecays {
		xs, decays = a.cursor("dst", row, "", quad), a.cursor("a", token, "", a.tokens())
	} else {
		xs = a.cursor("x", row, "", quad)
	}

	a.eachVectorAlong(append(keys, xs, decays), func(s strip, v int) {
		x, factor := a.vecs(quad), a.vec()
		for i := max(first, 0); i < quad; i++ {
			a.load(x[i], xs.at(i, v), f32, s.extent)
		}
		for j := a.tokens() - 1; j >= 0; j-- {
			reached := max(first+j, 0) // the first row that the token counts for
			for n := range keys {
				a.load(factor, keys[n].at(j, v), f32, s.extent)
				for i := reached; i < quad; i++ {
					a.do(fma, sums[n][j][i], x[i], factor)
				}
			}
			if a.hasDecays {
				a.load(factor, decays.at(j, v), f32, s.extent)
				for i := reached; i < quad; i++ {
					a.do(multiply, x[i], x[i], factor)
				}
			}
		}
		if a.hasDecays {
			for i := max(first, 0); i < quad; i++ {
				a.store(xs.at(i, v), x[i], f32, s.extent)
			}
		}
	})
}
