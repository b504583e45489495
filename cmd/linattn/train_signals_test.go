//go:build unix

package main

import (
	"io"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestASignalSavesTheRun(t *testing.T) {
	data := writeSums(t, 9)
	finished, _ := trainWithCopy(t, chatFolder, data, "")
	for _, sig := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM} {
		out := newOutput(t)
		args := trainArgs(chatFolder, data, out, shortRun+"-save-every 1h")
		c := console{out: io.Discard, err: atLine("step 3/", func() { signalAndWait(t, sig) })}
		require.Equal(t, 128+int(sig), c.execute(args))
		generateWith(chatFolder, "-adapter", out, "Hi").answer(t)

		assert.Contains(t, linattn(t, statusRight, args...), "Resuming after step 3.")
		assert.Equal(t, filesIn(t, finished), filesIn(t, out))
	}
}
