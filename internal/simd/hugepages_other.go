//go:build !linux

package simd

// AskForHugePages does nothing, since only Linux takes such advice.
func AskForHugePages([]byte) {}
