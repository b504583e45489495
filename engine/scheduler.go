package engine

import (
	"context"
	"errors"
	"iter"
	"slices"

	"github.com/linattn/linattn/model"
	"github.com/linattn/linattn/pool"
)

// A scheduler is the goroutine that owns an engine's states, cache and jobs. Between two batches, it decides
// which jobs run.
type scheduler struct {
	engine *Engine
	model  *model.Model
	limits limits
	cutter cutter
	drafts bool

	states    *model.States
	freeSlots []int
	cache     cache

	jobs  []*job // that run or wait, with the oldest first
	ended []*job // whose streams are still open

	// isFull says that a job has not fitted in the budget. No other starts until one has left.
	isFull bool

	batch batch
	stats Stats
}

func newScheduler(e *Engine, drafts bool) *scheduler {
	s := &scheduler{
		engine: e,
		model:  e.model,
		limits: e.limits,
		cutter: newCutter(e.tokenizer, e.model.Vocabulary()),
		drafts: drafts,
		states: e.model.NewStates(e.limits.slots()),
		cache:  cache{roots: map[salt]*node{}},
		batch:  newBatch(e.model, e.limits.streams),
	}
	for slot := range e.limits.slots() {
		s.freeSlots = append(s.freeSlots, slot)
	}
	return s
}

func (s *scheduler) run() {
	defer close(s.engine.done)
	for s.plan() {
		if s.runningCount() > 0 {
			s.runBatch()
		} else {
			<-s.engine.wake
		}
	}
}

// plan settles which jobs are running, and reports whether the engine goes on.
func (s *scheduler) plan() (goesOn bool) {
	phase := s.takeArrivals()
	s.retire(phase)
	s.shed()
	s.admit()
	s.makeRoom(0)
	s.publish()
	return phase == open || len(s.jobs) > 0
}

func (s *scheduler) running() iter.Seq[*job] {
	return func(yield func(*job) bool) {
		for _, j := range s.jobs {
			if j.isRunning() && !yield(j) {
				return
			}
		}
	}
}

func (s *scheduler) takeArrivals() phase {
	e := s.engine
	e.mutex.Lock()
	defer e.mutex.Unlock()
	s.jobs = append(s.jobs, e.arrivals...)
	e.arrivals = nil
	return e.phase
}

// retire takes out the jobs that have ended or must end, and suspends those whose readers are behind.
func (s *scheduler) retire(phase phase) {
	for _, j := range s.jobs {
		if !j.hasEnded() {
			j.err = j.stream.ctx.Err()
		}
		if !j.hasEnded() && phase == closed {
			j.err = ErrClosed
		}
		if j.hasEnded() {
			s.end(j)
			s.isFull = false
		} else if j.isRunning() && j.stream.isBehind() {
			s.suspend(j)
			s.isFull = false
		}
	}
	s.jobs = slices.DeleteFunc(s.jobs, (*job).hasEnded)
}

func (s *scheduler) end(j *job) {
	if j.isRunning() {
		s.leave(j)
	}
	if errors.Is(j.err, context.Canceled) || errors.Is(j.err, context.DeadlineExceeded) {
		s.stats.Cancelled++
	} else if j.err != nil {
		s.stats.Failed++
	}
	s.ended = append(s.ended, j)
}

// suspend makes a job wait. When it starts again, it reads whatever the cache has not kept of its tokens.
func (s *scheduler) suspend(j *job) {
	s.leave(j)
	s.stats.Suspensions++
}

// leave takes a job's slot away, and keeps the work that the job has paid for.
func (s *scheduler) leave(j *job) {
	s.keep(j, shortestPiece-1)
	s.freeSlot(j.slot)
	j.slot = pool.None
	j.isAnswering = false
}

// takeSlot returns the slot that was freed last, so that an engine with few requests touches little memory.
func (s *scheduler) takeSlot() int {
	last := len(s.freeSlots) - 1
	slot := s.freeSlots[last]
	s.freeSlots = s.freeSlots[:last]
	return slot
}

func (s *scheduler) freeSlot(slot int) {
	must(s.states.Free(slot))
	s.freeSlots = append(s.freeSlots, slot)
}

func (s *scheduler) runningCount() int { return s.limits.slots() - len(s.freeSlots) }

// admit starts waiting jobs in the order of their arrival. It passes over one only if that waits for its reader
// or for a prefix, so a long prompt is never starved by short ones.
func (s *scheduler) admit() {
	for _, j := range s.jobs {
		if s.isFull || s.runningCount() == s.limits.streams {
			return
		}
		if j.isRunning() || !j.stream.hasCaughtUp() || j.awaitsLeader() {
			continue
		}
		found := s.cache.find(j.salt, j.tokens[:len(j.tokens)-1]) // The last token must run, for its logits.
		s.chooseLeader(j, found.cached)
		if j.leader == nil {
			s.start(j, found)
		}
	}
}

func (j *job) awaitsLeader() bool {
	return j.leader != nil && j.leader.isRunning() && j.leader.seen < j.meeting
}

// chooseLeader looks for a running job that is about to read more of this one's tokens than the cache has.
// That job will leave a snapshot before the two part.
func (s *scheduler) chooseLeader(j *job, cached int) {
	j.leader, j.meeting = nil, cached
	for other := range s.running() {
		if other.salt != j.salt || other.isAnswering {
			continue
		}
		shared := commonLength(other.tokens, j.tokens[:len(j.tokens)-1])
		meeting := s.cutter.lastWithin(other.tokens, other.seen, shared)
		if meeting > max(other.seen, j.meeting) {
			j.leader, j.meeting = other, meeting
		}
	}
	if j.leader != nil {
		j.leader.branches = append(j.leader.branches, j.meeting)
	}
}

// start gives a job a slot with its longest cached prefix, unless the budget cannot hold the rest of its tokens.
func (s *scheduler) start(j *job, found match) {
	j.slot = s.takeSlot()
	j.seen = found.cached
	if found.entry != nil {
		must(s.states.Resume(j.slot, found.entry.snapshot))
		found.entry.lastUse = s.cache.clock + 1
	}
	if s.isOverdrawn() { // Only now is it known which keys and values the job shares with others.
		s.leave(j)
		s.isFull = true
		return
	}

	s.cache.clock++
	j.branches = []int{s.cutter.lastWithin(j.tokens, j.seen, found.shared)}
	if !j.hasBegun {
		j.hasBegun = true
		j.cached = found.cached
		s.stats.PromptTokens += int64(j.promptLength)
		s.stats.CachedTokens += int64(j.cached)
	}
}

// publish updates the engine's statistics and queue, and only then ends streams. So a reader whose stream has
// ended finds its request counted, and its place free.
func (s *scheduler) publish() {
	ofJobs, ofCache := s.memory()
	s.stats.Memory = ofJobs + ofCache
	s.stats.Running = s.runningCount()
	s.stats.Snapshots = len(s.cache.entries)

	e := s.engine
	e.mutex.Lock()
	defer e.mutex.Unlock()
	e.published = s.stats
	for _, j := range s.ended {
		e.unfinished.requests--
		e.unfinished.tokens -= j.promptLength
		j.stream.end(j.last, j.err)
	}
	s.ended = nil
}

// must is for the calls that can only fail for a slot or a snapshot that the scheduler does not have.
func must(err error) {
	if err != nil {
		panic(err)
	}
}
