package engine

import (
	"github.com/linattn/linattn/model"
	"github.com/linattn/linattn/tokenizer"
)

// A Stepped is an engine whose scheduler runs on a test's goroutine, so the test decides what happens when.
type Stepped struct {
	*Engine
	scheduler *scheduler
}

func NewStepped(m *model.Model, t *tokenizer.Tokenizer, opt Options) (Stepped, error) {
	s, err := prepare(m, t, opt)
	if err != nil {
		return Stepped{}, err
	}
	return Stepped{Engine: s.engine, scheduler: s}, nil
}

// Step runs one batch, and reports whether there was any to run.
func (e Stepped) Step() bool {
	e.scheduler.plan()
	if e.scheduler.runningCount() == 0 {
		return false
	}
	e.scheduler.runBatch()
	e.scheduler.plan()
	return true
}

// Start lets the scheduler go on by itself.
func (e Stepped) Start() { go e.scheduler.run() }

// Seen returns how many tokens the running jobs' slots have seen.
func (e Stepped) Seen() (tokens int) {
	for j := range e.scheduler.running() {
		tokens += j.seen
	}
	return tokens
}

// ModelBytes returns the memory of the slots and the snapshots, as package model counts it.
func (e Stepped) ModelBytes() int64 {
	ofSlots, ofSnapshots := e.scheduler.states.Bytes()
	return ofSlots + ofSnapshots
}

// EmptyCache evicts everything.
func (e Stepped) EmptyCache() {
	for len(e.scheduler.cache.entries) > 0 {
		e.scheduler.evict()
	}
	e.scheduler.publish()
}

// BreakOldest makes the oldest job panic when it next draws a token.
func (e Stepped) BreakOldest() { e.scheduler.jobs[0].writer.text = nil }

// Backlog returns how many events wait for the reader.
func (s *Stream) Backlog() int { return len(s.events) }
