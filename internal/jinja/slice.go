package jinja

import "unicode/utf8"

// slice is Python's object[start:stop:stride].
func (r *renderer) slice(object, start, stop, stride Value) Value {
	if !hasIndices(object) {
		failOn(object, "be sliced")
	}
	indices := sliceIndices(r.length(object), start, stop, stride)
	switch o := object.(type) {
	case Text:
		return r.sliceText(o, indices)
	case markup:
		return markup{r.sliceText(o.Text, indices)}
	case List:
		return List(r.pick(o, indices))
	case tuple:
		return tuple(r.pick(o, indices))
	}
	numbers := object.(numberRange)
	return numberRange{
		start:  numbers.start + indices.start*numbers.stride,
		stride: numbers.stride * indices.stride,
		length: indices.length,
	}
}

// sliceIndices is Python's range(*slice(start, stop, stride).indices(length)).
func sliceIndices(length int, start, stop, stride Value) numberRange {
	by := 1
	if isGiven(stride) {
		by = sizeOf(stride)
	}
	from, to := 0, length
	if by < 0 {
		from, to = length-1, -1
	}
	lowest, highest := min(from, to), max(from, to)
	place := func(bound Value, fallback int) int64 {
		if !isGiven(bound) {
			return int64(fallback)
		}
		index := sizeOf(bound)
		if index < 0 {
			index += length
		}
		return int64(max(lowest, min(index, highest)))
	}
	return newRange(place(start, from), place(stop, to), int64(by))
}

// newRange cuts the length to fit an int, where it is beyond any limit.
func newRange(start, stop, stride int64) numberRange {
	if stride == 0 {
		fail("the stride of a range or a slice is zero")
	}
	distance, by := subtractIntegers(stop, start), stride
	if stride < 0 {
		distance, by = negate(distance), negate(stride)
	}
	numbers := numberRange{start: start, stride: stride}
	if distance > 0 {
		numbers.length = sizeOf((distance-1)/by + 1)
	}
	return numbers
}

func (r *renderer) pick(items []Value, indices numberRange) []Value {
	if indices.stride == 1 {
		return items[indices.start:][:indices.length]
	}
	r.spend(indices.length / itemsPerCopy)
	r.reserve(int64(indices.length), slotBytes)
	picked := make([]Value, indices.length)
	for i := range picked {
		picked[i] = items[indices.start+int64(i)*indices.stride]
	}
	return picked
}

func (r *renderer) sliceText(text Text, indices numberRange) Text {
	if indices.stride != 1 {
		return r.joinValues(Text{}, r.pick(r.collect(text), indices))
	}
	start := offsetOf(text.text, int(indices.start))
	end := start + offsetOf(text.text[start:], indices.length)
	r.spend(end / bytesPerCount)
	return r.cut(text, start, end)
}

// offsetOf returns how many bytes the first characters of text take.
func offsetOf(text string, characters int) int {
	offset := 0
	for range characters {
		_, size := utf8.DecodeRuneInString(text[offset:])
		offset += size
	}
	return offset
}
