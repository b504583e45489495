package safetensors

import (
	"encoding/json"
	"errors"
	"fmt"
)

// maxAxes is as many as NumPy allows.
const maxAxes = 64

// A Record is a tensor's part of the header.
type Record struct {
	Type    Type    `json:"dtype"`
	Shape   []int   `json:"shape"`
	Offsets []int64 `json:"data_offsets"`
}

// parseRecord decodes a record, and checks that its shape fits its bytes.
func parseRecord(text json.RawMessage) (Record, error) {
	var r Record
	complete := json.Unmarshal(text, &r) == nil && r.Type != "" && len(r.Offsets) == 2
	if !complete || r.Offsets[0] < 0 || r.Offsets[1] < r.Offsets[0] {
		return r, errors.New("needs a dtype, a shape and two rising data_offsets")
	}
	if len(r.Shape) > maxAxes {
		return r, fmt.Errorf("has %d axes, past the limit of %d", len(r.Shape), maxAxes)
	}

	// Floating point cannot overflow here, and is exact for any size that a file can have.
	// The extent leaves out empty axes, so that an empty tensor cannot claim any other sizes.
	elements, extent := 1.0, 1.0
	for _, n := range r.Shape {
		elements *= float64(n)
		extent *= float64(max(n, 1))
		if n < 0 || extent > 1<<53 {
			return r, fmt.Errorf("has the impossible shape %v", r.Shape)
		}
	}
	stored := r.Offsets[1] - r.Offsets[0]
	if size, known := sizes[r.Type]; known && elements*float64(size) != float64(stored) {
		return r, fmt.Errorf("has %d bytes, which do not make %s %v", stored, r.Type, r.Shape)
	}
	return r, nil
}
