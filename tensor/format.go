package tensor

import (
	"fmt"
	"strings"
)

// String returns the shape and the elements, as in "[2 2]: [[1 2] [3 4]]". Long
// axes show only their ends.
func (t *Tensor[E]) String() string {
	if len(t.data) == 0 {
		return fmt.Sprintf("%v: []", t.shape)
	}
	return fmt.Sprintf("%v: %s", t.shape, t.format(0, 0))
}

// format prints the elements that start at offset and span the axes from axis on.
func (t *Tensor[E]) format(axis, offset int) string {
	const shownAtEachEnd, longestInFull = 3, 8
	if axis == len(t.shape) {
		return fmt.Sprint(t.data[offset])
	}
	var items []string
	length := t.shape[axis]
	for i := 0; i < length; i++ {
		if i == shownAtEachEnd && length > longestInFull {
			items = append(items, "…")
			i = length - shownAtEachEnd
		}
		items = append(items, t.format(axis+1, offset+i*t.strides[axis]))
	}
	return "[" + strings.Join(items, " ") + "]"
}
