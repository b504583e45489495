package operand

import (
	"errors"
	"fmt"
)

// The public packages export and document these errors.
var (
	ErrShape   = errors.New("wrong shape")
	ErrOffsets = errors.New("bad offsets")
	ErrOption  = errors.New("option out of range")
	ErrOverlap = errors.New("overlapping tensors")
	ErrGate    = errors.New("illegal gate")
	ErrBeta    = errors.New("illegal β")
)

// InPackage puts the name of a public package in front of an error. nil stays nil.
func InPackage(name string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", name, err)
}

// NotMade returns the error for a call on a nil pointer to some type, or on its zero value.
func NotMade(typeName string) error {
	return fmt.Errorf("%w: the %s is nil or zero, want one from New%[2]s", ErrShape, typeName)
}

// CheckOffsets checks that offsets divide so many tokens into sequences.
func CheckOffsets(offsets []int, tokens int) error {
	last := len(offsets) - 1
	switch {
	case len(offsets) == 0:
		return fmt.Errorf("%w: Offsets is empty, want nil or 0 … T", ErrOffsets)
	case offsets[0] != 0:
		return fmt.Errorf("%w: Offsets[0] is %d, want 0", ErrOffsets, offsets[0])
	case offsets[last] != tokens:
		return fmt.Errorf("%w: Offsets[%d] is %d, want the last to be T = %d", ErrOffsets, last, offsets[last], tokens)
	}
	for i, next := range offsets[1:] {
		if next < offsets[i] {
			return fmt.Errorf("%w: Offsets[%d] is %d, want at least the %d before it", ErrOffsets, i+1, next, offsets[i])
		}
	}
	return nil
}

// CheckWorkers checks a number of workers.
func CheckWorkers(workers int) error {
	if workers < 0 {
		return fmt.Errorf("%w: Workers is %d, want at least 1, or 0 for GOMAXPROCS", ErrOption, workers)
	}
	return nil
}
