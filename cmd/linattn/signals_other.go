//go:build !unix

package main

import (
	"os"
	"syscall"
)

// surviveClosedPipes has nothing to do, since only Unix ends a process that writes to a closed pipe.
func surviveClosedPipes() {}

// endingSignals returns the signals that ask the command to end. On Windows, closing the console is SIGTERM.
func endingSignals() []os.Signal { return []os.Signal{syscall.SIGTERM} }
