package engine

const (
	longestDraft = 8 // tokens

	// Matches that are longer than this are no more trusted than those that are just so long.
	longestMatch = 8

	// lookupTokens bounds how far back a search goes, and so the time that it takes.
	lookupTokens = 1 << 15
)

// A drafter guesses that a text goes on as it did after the longest earlier match of its last tokens.
//
// It checks its guess against every token, whether or not that was drafted. So it learns at no cost
// how far a match of each length can be trusted in this answer.
type drafter struct {
	matched int // how many of the last tokens have come before, or 0 if there is no guess
	source  int // where the token that then followed them is

	// chances has, for each length of match, the recent share of guesses that were right.
	chances [longestMatch + 1]float64
}

// newDrafter returns one that trusts long matches from the start, and short ones only once they have proved right.
func newDrafter() drafter {
	return drafter{chances: [...]float64{0, 0.1, 0.2, 0.35, 0.5, 0.6, 0.7, 0.75, 0.8}}
}

// observe is given the tokens whenever one has been added.
func (d *drafter) observe(tokens []int) {
	const learningRate = 1.0 / 12
	if d.matched == 0 {
		d.search(tokens)
		return
	}
	chance := &d.chances[d.matched]
	if tokens[d.source] == tokens[len(tokens)-1] {
		*chance += learningRate * (1 - *chance)
		d.matched = min(d.matched+1, longestMatch)
		d.source++
	} else {
		*chance -= learningRate * *chance
		d.search(tokens)
	}
}

// search finds the longest earlier match of the last tokens. Of several, it takes the latest.
func (d *drafter) search(tokens []int) {
	d.matched = 0
	last := len(tokens) - 1
	for source := last; source > max(0, last-lookupTokens) && d.matched < longestMatch; source-- {
		var matched int
		for matched < min(source, longestMatch) && tokens[source-1-matched] == tokens[last-matched] {
			matched++
		}
		if matched > d.matched {
			d.matched, d.source = matched, source
		}
	}
}

// draft guesses at most so many tokens, and only those that have some chance of being accepted.
func (d *drafter) draft(tokens []int, most int, leastChance float64) (draft []int) {
	if d.matched == 0 {
		return nil
	}
	// A match that runs into the end of the tokens is a text that repeats itself.
	repeated := tokens[d.source:]
	chance := 1.0
	for i := range min(most, longestDraft) {
		chance *= d.chances[min(d.matched+i, longestMatch)]
		if chance < leastChance {
			break
		}
		draft = append(draft, repeated[i%len(repeated)])
	}
	return draft
}

// breakEven returns the chance at which a drafted token pays for its place in a batch of so many others.
//
// A batch reads the weights once, so a further token costs only a part of a step. But the larger
// the batch is, the nearer that comes to the cost of each token that is sure to count.
func breakEven(tokens int) float64 {
	const costOfToken = 0.3 // in steps, with an allowance for running accepted tokens again
	costOfBatch := 1 + costOfToken*float64(tokens-1)
	return costOfToken / (costOfBatch / float64(tokens))
}
