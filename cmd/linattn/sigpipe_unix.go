//go:build unix

package main

import (
	"os/signal"
	"syscall"
)

// surviveClosedPipes makes a write to a closed stdout or stderr an error, where it would end the process.
func surviveClosedPipes() { signal.Ignore(syscall.SIGPIPE) }
