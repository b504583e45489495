//go:build unix

package main

import (
	"io"
	"os"
	"os/signal"
	"strconv"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// signalling returns a writer that sends this process a signal when it is first written to.
func signalling(t *testing.T, sig syscall.Signal, w io.Writer) io.Writer {
	if sig == syscall.SIGHUP && signal.Ignored(sig) {
		t.Skip("the tests run under nohup")
	}
	var once sync.Once
	return writerFunc(func(data []byte) (int, error) {
		once.Do(func() { signalAndWait(t, sig) })
		return w.Write(data)
	})
}

func signalAndWait(t *testing.T, sig syscall.Signal) {
	arrived := make(chan os.Signal, 1)
	signal.Notify(arrived, sig)
	defer signal.Stop(arrived)
	assert.NoError(t, syscall.Kill(os.Getpid(), sig))
	<-arrived
	time.Sleep(20 * time.Millisecond) // The command hears of it on another goroutine.
}

// assertSavesTheAnswerSoFar checks that an answer which is stopped on a console is saved as if -tokens had cut it.
func assertSavesTheAnswerSoFar(t *testing.T, c console, mode string, status int) {
	stopped, limited := newStatePath(t), newStatePath(t)
	g := generateOn(c, chatFolder, "Hi", mode, "-tokens", "900", "-state", stopped)
	require.Equal(t, status, g.status, g.stderr)

	_, tokens := g.counts(t)
	assert.Less(t, tokens, 900)
	generateWith(chatFolder, "Hi", mode, "-tokens", strconv.Itoa(tokens), "-state", limited).answer(t)
	assertUntouched(t, stopped, contentsOf(t, limited))
}

func TestSignalsSaveTheAnswerSoFar(t *testing.T) {
	for _, sig := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP} {
		for _, mode := range []string{"-raw=false", "-raw=true"} {
			c := console{out: signalling(t, sig, closedPipe)} // A signal may end the reader of a pipe too.
			assertSavesTheAnswerSoFar(t, c, mode, 128+int(sig))
		}
	}
}

func TestATerminalThatIsGoneSavesTheAnswerSoFar(t *testing.T) {
	assertSavesTheAnswerSoFar(t, console{out: closedPipe, outIsTerminal: true}, "-raw=false", 129)
}

func TestASignalStopsAnAnswerThatNothingReads(t *testing.T) {
	reader, stalled := io.Pipe()
	defer reader.Close()
	assertSavesTheAnswerSoFar(t, console{out: signalling(t, syscall.SIGTERM, stalled)}, "-raw=false", 143)
}
