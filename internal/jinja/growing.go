package jinja

// Templates build a text or a list with a loop around {% set ns.all = ns.all + more %}. Copying all of it each
// time would be quadratic in the length of a chat. So the renderer remembers its long results by their lengths, and
// extends one in place when it is added to. Whoever still holds the shorter value sees no change.

// minGrowing is the length below which a copy costs less than remembering the value does.
const minGrowing = 256

type growing struct {
	texts map[int]*builder
	lists map[int]List
}

// appendTexts returns first with the others after it.
func (r *renderer) appendTexts(first Text, others []Text) Text {
	b := r.growing.texts[len(first.text)]
	if b != nil && b.holds(first) {
		delete(r.growing.texts, len(first.text))
		for _, text := range others {
			b.write(text)
		}
	} else {
		b = r.joined(Text{}, append([]Text{first}, others...))
	}
	if b.text.Len() >= minGrowing {
		r.reserve(1, objectBytes)
		r.growing.texts[b.text.Len()] = b
	}
	return b.result()
}

// holds reports whether text is what the builder last gave. If it is, Go compares only the addresses of the bytes.
// If not, the caller goes on to copy as many, which counts for this comparison too.
func (b *builder) holds(text Text) bool {
	return isSameSlice(b.spans, text.spans) && b.text.String() == text.text
}

func isSameSlice[T any](a, b []T) bool {
	return len(a) == len(b) && (len(a) == 0 || &a[0] == &b[0])
}

// appendList returns first with the items of second after it.
func (r *renderer) appendList(first, second List) List {
	length := len(first) + len(second)
	list := r.growing.lists[len(first)]
	if isSameSlice(list, first) && length <= cap(list) {
		delete(r.growing.lists, len(first))
	} else {
		room := length + length/2
		r.reserve(int64(room), slotBytes)
		r.spend(len(first) / itemsPerCopy)
		list = append(make(List, 0, room), first...)
	}
	r.spend(len(second) / itemsPerCopy)
	list = append(list, second...)
	if length >= minGrowing {
		r.growing.lists[length] = list
	}
	return list
}
