package engine

import (
	"fmt"
	"slices"
	"sort"

	"github.com/linattn/linattn/model"
)

// This file keeps an engine within its budget. The slots' recurrent states take a fixed part of that.
// The rest goes to the keys and values of the running requests, and what they leave goes to the cache.

// limits are an engine's options, as far as the budget allows them.
type limits struct {
	model          *model.Model
	memory         int64
	streams, queue int
	length         int // the most tokens of a request, which then fits in the budget alone
}

func newLimits(m *model.Model, opt Options) (limits, error) {
	l := limits{model: m, memory: opt.Memory, streams: opt.Streams, queue: opt.Queue}
	for l.streams > 1 && l.stateBytes() > l.memory/2 {
		l.streams--
	}
	needed := func(tokens int) int64 { return l.stateBytes() + l.growth(0, tokens) }
	l.length = sort.Search(m.Positions(), func(tokens int) bool { return needed(tokens+1) > l.memory })

	const shortestRequest = 2 // tokens
	if needed(shortestRequest) > l.memory {
		return limits{}, fmt.Errorf("a budget of %d bytes is too small, since one request to this model needs %d",
			l.memory, needed(shortestRequest))
	}
	return l, nil
}

// slots returns the size of the pool. A draft needs a second slot, and this leaves at least one for that.
func (l limits) slots() int { return l.streams + 1 }

func (l limits) stateBytes() int64 { return int64(l.slots()) * l.model.SlotBytes(0) }

// growth bounds the bytes that a slot which has seen some tokens needs beyond its own, to get to some length
// and to verify a draft there.
func (l limits) growth(seen, length int) int64 {
	const bytesPerToken = 4 * idBytes // The job and its sampler each list the tokens, with room to grow.
	pages := l.model.SlotBytes(length+longestDraft) - l.model.SlotBytes(seen)
	copiedPage := l.model.SlotBytes(1) - l.model.SlotBytes(0) // The last one may be shared.
	return pages + copiedPage + bytesPerToken*int64(length)
}

func (l limits) describeLength() string {
	if l.length == l.model.Positions() {
		return fmt.Sprintf("the model has %d positions for a prompt and its answer", l.length)
	}
	return fmt.Sprintf("the budget of %d bytes holds %d of a prompt and its answer", l.memory, l.length)
}

// memory returns the bytes that the running jobs have or are about to need, and what the cache takes beyond that.
func (s *scheduler) memory() (ofJobs, ofCache int64) {
	ofJobs, ofCache = s.states.Bytes()
	for j := range s.running() {
		ofJobs += s.limits.growth(j.seen, len(j.tokens))
	}
	return ofJobs, ofCache + s.cache.bytes
}

// isOverdrawn reports whether the running jobs would not fit even if the cache were empty.
func (s *scheduler) isOverdrawn() bool {
	ofJobs, _ := s.memory()
	return ofJobs > s.limits.memory
}

// shed suspends the youngest jobs until the others fit. The oldest always does, so it gets to its end.
func (s *scheduler) shed() {
	for _, j := range slices.Backward(s.jobs) {
		if !j.isRunning() {
			continue
		}
		if !s.isOverdrawn() {
			return
		}
		s.suspend(j)
		s.isFull = true
	}
}

// makeRoom evicts entries until so many bytes are free. If that cannot be done, it evicts none.
func (s *scheduler) makeRoom(bytes int64) (hasRoom bool) {
	for {
		ofJobs, ofCache := s.memory()
		room := s.limits.memory - ofJobs - bytes
		if room < 0 || ofCache <= room {
			return room >= 0
		}
		s.evict()
	}
}

func (s *scheduler) evict() {
	s.cache.evict()
	s.stats.Evictions++
}

// keep puts the state of a running job in the cache, unless that has one within so many tokens of it.
func (s *scheduler) keep(j *job, slack int) {
	prefix := j.tokens[:j.seen]
	if s.cache.find(j.salt, prefix).cached+slack >= len(prefix) {
		return
	}
	bytes := s.model.SlotBytes(0) + entryBytes(len(prefix)) + idBytes*int64(len(prefix))
	if !s.makeRoom(bytes) {
		return
	}
	if len(s.cache.entries) == mostEntries {
		s.evict()
	}
	snapshot, err := s.states.Snapshot(j.slot)
	must(err)
	s.cache.insert(j.salt, prefix, snapshot)
}
