//go:build !linux

package work

// yieldCore does nothing here, so a helper keeps its core until its polling ends.
func yieldCore() {}
