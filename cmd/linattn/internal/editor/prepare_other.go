//go:build !(linux || darwin || dragonfly || freebsd || netbsd || openbsd || windows)

package editor

import "io"

func prepare(int, io.Writer) error { return nil }
