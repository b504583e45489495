package main

// The tests in this file hold the memory and the work of a check, without timing anything.

import (
	"os"
	"testing"

	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/floats"

	"github.com/linattn/linattn/cmd/linattn/internal/dump"
	"github.com/linattn/linattn/cmd/linattn/internal/judge"
	"github.com/linattn/linattn/internal/check/synth"
	"github.com/linattn/linattn/internal/checkpoint/safetensors"
	"github.com/linattn/linattn/internal/test/testkit"
)

func openDump(t *testing.T, path string) *dump.File {
	file, err := dump.Open(path)
	require.NoError(t, err)
	t.Cleanup(file.Close)
	return file
}

func TestMemoryStaysNearTheFile(t *testing.T) {
	s := inputs(synth.Spec{T: 4096, H: 1, K: 32, V: 32, Gate: synth.Token})
	s.store(safetensors.BF16)
	s.kernel(t, noFault)
	r, peak := judgeInMemory(t, s)
	require.True(t, r.Right())
	require.InDelta(t, 1.5, peak, 0.5)

	// An error that starts at the second token could be that of a state which is lost at every token.
	s.kernel(t, func(c *call) { apply(c.G, times(10)) })
	r, peak = judgeInMemory(t, s)
	require.False(t, r.Right())
	require.Less(t, peak, 4.0)
}

// judgeInMemory also returns the largest heap, as a multiple of the file's size. It samples the heap
// after each pass, when that has the file, the tables and the saved states.
func judgeInMemory(t *testing.T, s *sample) (*judge.Report, float64) {
	path := s.save(t)
	info, err := os.Stat(path)
	require.NoError(t, err)

	subject := judge.Case{File: openDump(t, path)}
	before := testkit.LiveHeap()
	var peak int64
	subject.Watch = func(string, func() float64) func() {
		return func() { peak = max(peak, testkit.LiveHeap()-before) }
	}
	r, err := subject.Judge()
	require.NoError(t, err)
	return r, float64(peak) / float64(info.Size())
}

// The progress at the end of each pass shows how much of the file it went over.
func TestSearchForCausesIsCheap(t *testing.T) {
	s := sound(t, synth.Spec{T: 1000, Hk: 2, H: 4, K: 16, V: 16, Gate: synth.Token, State: true})
	floats.Scale(-1, s.tokens("o", 990, 991))
	passes := map[string]float64{}
	subject := judge.Case{File: openDump(t, s.save(t))}
	subject.Watch = func(pass string, fraction func() float64) func() {
		return func() { passes[pass] += fraction() }
	}
	_, err := subject.Judge()
	require.NoError(t, err)
	require.Equal(t, 2.0, passes["forward"]+passes["backward"])
	require.InDelta(t, 1, passes["causes"], 0.9)
}
