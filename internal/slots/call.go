package slots

import (
	"context"
	"errors"
	"slices"

	"github.com/linattn/linattn/pool"
)

// ErrOverflow is the error of a batch whose results or states are not finite.
var ErrOverflow = errors.New("the result overflows float32")

// A Job is the arithmetic of a call.
type Job interface {
	// RunBatch computes a batch's results, and moves a pool on by the batch's route. It may fail with
	// the context's error, or with [ErrOverflow]. The slots that the route writes are then meaningless.
	RunBatch(ctx context.Context, b *Batch, p *Pool) error
}

// Work is the arguments of [Call.Run].
type Work struct {
	Job  Job
	Pool *Pool

	// BatchTokens is the most tokens that the job gets at once.
	BatchTokens int

	// MayOverflow says that the weights, the inputs or the states are too large to rule an overflow out.
	MayOverflow bool

	// Progress is told how many of the tokens are done, unless it is nil.
	Progress func(done, total int64)
}

// A Call takes some sequences through a pool. Plan it, and then run it. The zero value is ready, and
// reusing one allocates nothing.
//
// States are updated in place, so a batch that can fail first copies the slots that it will write.
// That would double the cost of a step. So steps run last, when the call no longer looks at its context.
type Call struct {
	Scheduler
	work Work
	ctx  context.Context
	done int // tokens

	// backups has the slots as they were before the call wrote them, with nil for one that was empty.
	backups map[int]*Pool
}

// StartsLarge reports whether a planned sequence starts from a slot that has large values.
func (c *Call) StartsLarge(p *Pool) bool { return slices.ContainsFunc(c.from, p.IsLarge) }

// Run runs the planned call. After an error every slot is as it was. An overflow is reported in a
// [pool.SequenceError] for the first sequence that has one.
func (c *Call) Run(ctx context.Context, w Work) error {
	c.work, c.ctx = w, ctx
	c.done = 0
	defer c.forget()

	err := c.schedule(c, w.BatchTokens)
	if err == nil {
		return nil
	}
	c.restore()
	if errors.Is(err, ErrOverflow) {
		return c.blame()
	}
	return err
}

// forget lets go of the caller's memory, which a call that waits for reuse must not keep alive.
func (c *Call) forget() {
	for _, backup := range c.backups {
		if backup != nil {
			backup.Release()
		}
	}
	clear(c.backups)
	c.work, c.ctx = Work{}, nil
}

func (c *Call) runInPlace(b *Batch) error {
	if err := c.ctx.Err(); err != nil {
		return err
	}
	if b.IsFinal {
		c.ctx = context.Background() // From here on, the call runs to its end.
	}
	canFail := c.ctx.Done() != nil || c.work.MayOverflow
	if canFail {
		for slot := range b.writtenSlots() {
			c.backUp(slot)
		}
	}
	return c.runOn(c.work.Pool, b)
}

func (c *Call) runAside(s Stretch) error {
	fork := c.work.Pool.Fork(s.From)
	defer fork.Release()
	for b := range s.batches(c.work.BatchTokens) {
		if err := c.runOn(fork, b); err != nil {
			return err
		}
	}
	return nil
}

func (c *Call) runOn(p *Pool, b *Batch) error {
	if err := c.work.Job.RunBatch(c.ctx, b, p); err != nil {
		return err
	}
	for slot := range b.writtenSlots() {
		p.isLarge[slot] = false
		if c.work.MayOverflow && !p.gauge(slot) {
			return ErrOverflow
		}
	}
	c.done += b.Tokens()
	if c.work.Progress != nil && b.Tokens() > 0 {
		c.work.Progress(int64(c.done), int64(c.Tokens()))
	}
	return nil
}

func (c *Call) backUp(slot int) {
	if _, exists := c.backups[slot]; exists {
		return
	}
	if c.backups == nil {
		c.backups = map[int]*Pool{}
	}
	c.backups[slot] = nil
	if c.work.Pool.Tokens(slot) > 0 {
		c.backups[slot] = c.work.Pool.Fork(slot)
	}
}

func (c *Call) restore() {
	for slot, backup := range c.backups {
		if backup == nil {
			c.work.Pool.Clear(slot)
		} else {
			c.work.Pool.Resume(slot, backup)
		}
	}
}

// blame finds the first sequence that overflows, by trying each alone on a copy of its slot.
func (c *Call) blame() error {
	c.work.Progress = nil
	for n := range c.Sequences() {
		err := c.runAside(c.Sequence(n))
		if errors.Is(err, ErrOverflow) {
			return &pool.SequenceError{Sequence: n, Err: err}
		}
		if err != nil {
			return err
		}
	}
	return ErrOverflow
}
