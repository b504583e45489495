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
	return CheckNamedOffsets("Offsets", offsets, "T", tokens)
}

// CheckNamedOffsets is [CheckOffsets], with what its errors call the offsets and their axis.
func CheckNamedOffsets(name string, offsets []int, axis string, tokens int) error {
	last := len(offsets) - 1
	switch {
	case len(offsets) == 0:
		return fmt.Errorf("%w: %s is empty, want nil or 0 … %s", ErrOffsets, name, axis)
	case offsets[0] != 0:
		return fmt.Errorf("%w: %s[0] is %d, want 0", ErrOffsets, name, offsets[0])
	case offsets[last] != tokens:
		return fmt.Errorf("%w: %s[%d] is %d, want the last to be %s = %d",
			ErrOffsets, name, last, offsets[last], axis, tokens)
	}
	for i, next := range offsets[1:] {
		if next < offsets[i] {
			return fmt.Errorf("%w: %s[%d] is %d, want at least the %d before it",
				ErrOffsets, name, i+1, next, offsets[i])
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
