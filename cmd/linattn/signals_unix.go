//go:build unix

package main

import (
	"os"
	"os/signal"
	"syscall"
)

// surviveClosedPipes makes a write to a closed stdout or stderr an error, where it would end the process.
func surviveClosedPipes() { signal.Ignore(syscall.SIGPIPE) }

// endingSignals returns the signals that ask the command to end.
func endingSignals() []os.Signal {
	if signal.Ignored(syscall.SIGHUP) {
		return []os.Signal{syscall.SIGTERM} // Catching SIGHUP would undo nohup.
	}
	return []os.Signal{syscall.SIGTERM, syscall.SIGHUP}
}
