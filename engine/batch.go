package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/linattn/linattn/internal/work"
	"github.com/linattn/linattn/model"
	"github.com/linattn/linattn/pool"
	"github.com/linattn/linattn/tensor"
)

// These are numbers of tokens in one batch.
const (
	mostPromptTokens  = 256 // While any stream waits for its next token, the most is longestPiece.
	mostDraftedTokens = 2 * longestDraft
)

// A batch is one call of the model. It has a part for each job that takes a step or reads a piece of its prompt.
type batch struct {
	parts  []part
	logits *tensor.Tensor[float32] // has room for the most rows

	runner  work.Runner
	workers int // the model's limit, or 0 if it has none
}

func newBatch(m *model.Model, streams int) batch {
	return batch{logits: tensor.New[float32](streams+mostDraftedTokens, m.Vocabulary()), workers: m.Workers()}
}

// A part takes a job's slot on to some of its tokens. If those are all that it has, the part draws the next.
//
// A recurrent state cannot be rewound, so a draft must not touch the job's slot. The state after the draft goes
// to a second slot, which the job moves to if all of the draft is right. Otherwise the job keeps its own, and
// the tokens that were right run again in the next batch, beside the step that it takes anyway.
type part struct {
	job       *job
	end       int // of its tokens, among the job's
	draft     []int
	draftSlot int

	firstRow, rows int // among the logits
	accepted       int // tokens of the draft
}

func (p *part) length() int { return p.end - p.job.seen }

func (s *scheduler) runBatch() {
	b := &s.batch
	s.stats.Batches++
	s.addSteps()
	s.addPieces()
	if s.drafts {
		s.addDrafts()
	}

	if err := s.serve(); err != nil {
		s.fail(err)
	} else {
		b.draw()
		s.advance()
	}
	clear(b.parts)
	b.parts = b.parts[:0]
}

func (s *scheduler) addSteps() {
	for j := range s.running() {
		if j.isAnswering {
			s.batch.parts = append(s.batch.parts, part{job: j, end: len(j.tokens)})
		}
	}
}

// addPieces lets the prompts take turns, so that a short one need not wait for the end of a long one.
func (s *scheduler) addPieces() {
	room := mostPromptTokens
	if len(s.batch.parts) > 0 {
		room = longestPiece
	}
	byTurn := func(a, b *job) int { return cmp.Compare(a.lastPiece, b.lastPiece) }
	for _, j := range slices.SortedStableFunc(s.running(), byTurn) {
		if j.isAnswering {
			continue
		}
		p := part{job: j, end: s.cutter.next(j.tokens, j.seen)}
		if p.length() <= room {
			room -= p.length()
			j.lastPiece = s.stats.Batches
			s.batch.parts = append(s.batch.parts, p)
		}
	}
}

// addDrafts extends the steps with the guesses that are likely to pay, as long as there are free slots.
func (s *scheduler) addDrafts() {
	var tokens int
	for _, p := range s.batch.parts {
		if p.job.isAnswering {
			tokens++
		} else {
			tokens += p.length()
		}
	}
	room := mostDraftedTokens
	for i := range s.batch.parts {
		p := &s.batch.parts[i]
		j := p.job
		if !j.isAnswering || len(s.freeSlots) == 0 {
			return
		}
		most := min(room, j.maxLength-len(j.tokens)-1)
		p.draft = j.drafter.draft(j.tokens, most, breakEven(tokens))
		if len(p.draft) > 0 {
			p.draftSlot = s.takeSlot()
			room -= len(p.draft)
		}
	}
}

// serve calls the model. The call cannot be cancelled, since it would then have to copy the slots first.
func (s *scheduler) serve() error {
	var (
		sequences [][]int
		tails     []int
		route     pool.Route
		rows      int
	)
	for n := range s.batch.parts {
		p := &s.batch.parts[n]
		j := p.job
		if p.end == len(j.tokens) {
			p.firstRow, p.rows = rows, 1+len(p.draft)
			rows += p.rows
		}
		to := j.slot
		if len(p.draft) > 0 {
			to = p.draftSlot
			route.Snapshots = append(route.Snapshots, pool.Snapshot{Sequence: n, Tokens: p.length(), To: j.slot})
		}
		sequences = append(sequences, slices.Concat(j.tokens[j.seen:p.end], p.draft))
		tails = append(tails, p.rows)
		route.From = append(route.From, j.slot)
		route.To = append(route.To, to)
	}
	return s.model.ServeTails(context.Background(), s.batch.logits.Slice(0, 0, rows), sequences, tails, s.states, route)
}

// fail ends the job that is at fault. The model has left every slot as it was, so the others run in the next batch.
func (s *scheduler) fail(err error) {
	fault, blamesOne := errors.AsType[*pool.SequenceError](err)
	if blamesOne {
		err = fault.Err
	}
	for n, p := range s.batch.parts {
		if !blamesOne || n == fault.Sequence {
			p.job.err = fmt.Errorf("engine: %w", err)
		}
		if len(p.draft) > 0 {
			s.freeSlot(p.draftSlot)
		}
	}
}

// draw has the jobs write their tokens, side by side.
func (b *batch) draw() { b.runner.Run(b, len(b.parts), b.drawingWorkers()) }

func (b *batch) drawingWorkers() int {
	const logitsPerWorker = 1 << 16 // Fewer do not pay for starting one.
	logits := len(b.parts) * b.logits.Dim(1)
	return work.WorthwhileWorkers(b.workers, float64(logits)/logitsPerWorker)
}

// Do implements [work.Job].
func (b *batch) Do(_, n int) {
	p := &b.parts[n]
	if p.rows > 0 {
		vocabulary := b.logits.Dim(1)
		p.accepted = p.job.write(b.logits.Data()[p.firstRow*vocabulary:][:p.rows*vocabulary], p.draft)
	}
}

// advance notes what each slot has now seen, and then takes the snapshots that are due.
func (s *scheduler) advance() {
	var due []*job
	for _, p := range s.batch.parts {
		j := p.job
		j.isAnswering = p.rows > 0
		if !j.isAnswering && (s.cutter.deservesSnapshot(j.tokens, j.seen, p.end) || slices.Contains(j.branches, p.end)) {
			due = append(due, j)
		}
		j.seen = p.end
		if j.isAnswering {
			s.stats.AnswerTokens += int64(len(j.tokens) - p.end)
		}
		if len(p.draft) > 0 {
			s.settleDraft(p)
		}
	}
	for _, j := range due {
		s.keep(j, 0)
	}
}

func (s *scheduler) settleDraft(p part) {
	j := p.job
	if p.accepted == len(p.draft) {
		j.slot, p.draftSlot = p.draftSlot, j.slot
		j.seen += p.accepted
	}
	s.freeSlot(p.draftSlot)
	s.stats.DraftedTokens += int64(len(p.draft))
	s.stats.AcceptedTokens += int64(p.accepted)
}
