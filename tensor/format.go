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

func (t *Tensor[E]) format(axis, offset int) string {
	const edge = 3
	if axis == len(t.shape) {
		return fmt.Sprint(t.data[offset])
	}
	var items []string
	for i, n := 0, t.shape[axis]; i < n; i++ {
		if i == edge && n > 2*edge+2 {
			items, i = append(items, "…"), n-edge
		}
		items = append(items, t.format(axis+1, offset+i*t.strides[axis]))
	}
	return "[" + strings.Join(items, " ") + "]"
}
