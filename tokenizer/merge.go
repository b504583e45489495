package tokenizer

// A merger applies merges to words, and keeps its memory from one word to the next. It holds a word as
// a linked list and the possible merges in a heap, so no merge has to search the word.
type merger struct {
	links      []link
	candidates heap
}

// A link gives the positions of a token's neighbours, which are -1 and the word's length at its ends.
type link struct{ previous, next int }

// merge merges the tokens of a word in place, lowest rank first and then from the left, and returns
// how many are left.
func (m *merger) merge(word []int, mergeOf func(pair) (merge, bool)) int {
	m.links = m.links[:0]
	for i := range word {
		m.links = append(m.links, link{previous: i - 1, next: i + 1})
	}
	mergeAt := func(left int) (merge, bool) {
		if left < 0 || word[left] == noToken || m.links[left].next == len(word) {
			return merge{}, false
		}
		return mergeOf(pair{int32(word[left]), int32(word[m.links[left].next])})
	}
	propose := func(left int) {
		if found, ok := mergeAt(left); ok {
			m.candidates.push(newCandidate(found.rank, left))
		}
	}
	for i := range word {
		propose(i)
	}

	for len(m.candidates) > 0 {
		best := m.candidates.pop()
		left := best.position()
		found, ok := mergeAt(left)
		outdated := !ok || found.rank != best.rank()
		if outdated {
			continue
		}
		right := m.links[left].next
		after := m.links[right].next
		word[left] = int(found.id)
		word[right] = noToken
		m.links[left].next = after
		if after < len(word) {
			m.links[after].previous = left
		}
		propose(m.links[left].previous)
		propose(left)
	}

	count := 0
	for i := 0; i < len(word); i = m.links[i].next {
		word[count] = word[i]
		count++
	}
	return count
}

// A candidate is a merge's rank above the position of its left token, so the least is the next to apply.
type candidate uint64

func newCandidate(rank int32, position int) candidate {
	return candidate(rank)<<32 | candidate(position)
}

func (c candidate) rank() int32   { return int32(c >> 32) }
func (c candidate) position() int { return int(uint32(c)) }

// A heap keeps its least candidate first. container/heap would allocate for each push.
type heap []candidate

func (h *heap) push(c candidate) {
	items := append(*h, c)
	hole := len(items) - 1
	for hole > 0 && c < items[(hole-1)/2] {
		items[hole] = items[(hole-1)/2]
		hole = (hole - 1) / 2
	}
	items[hole] = c
	*h = items
}

func (h *heap) pop() candidate {
	items := *h
	size := len(items) - 1
	least, last := items[0], items[size]
	hole := 0
	for child := 1; child < size; child = 2*hole + 1 {
		if child+1 < size && items[child+1] < items[child] {
			child++
		}
		if last <= items[child] {
			break
		}
		items[hole] = items[child]
		hole = child
	}
	items[hole] = last
	*h = items[:size]
	return least
}
