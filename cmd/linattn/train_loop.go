package main

import (
	"context"
	"fmt"
	"math"
	"os"
	"time"

	"github.com/linattn/linattn/cmd/linattn/internal/runfolder"
	"github.com/linattn/linattn/internal/work"
	"github.com/linattn/linattn/train"
)

// run trains from the folder's last save, until the last step or a signal.
func (t *trainer) run() (err error) {
	f := t.flags
	t.History = runfolder.NewHistory()
	t.Optimiser, err = train.NewAdamW(t.Model, train.AdamWOptions{WeightDecay: f.weightDecay, MaxNorm: f.clip})
	if err != nil {
		return err
	}
	if err := t.folder.Restore(&t.State, f.steps); err != nil {
		return err
	}

	surviveClosedPipes() // Ctrl-C also ends a program that reads the progress, such as tee.
	ctx, stop := catch(context.Background(), append(endingSignals(), os.Interrupt)...)
	defer stop()
	t.showPlan()
	meter := t.newMeter()
	err = t.takeSteps(ctx, meter)
	meter.erase()
	if err != nil && ctx.Err() != nil {
		return t.pause(context.Cause(ctx))
	}
	if err != nil {
		return err
	}
	if err := t.save(); err != nil {
		return err
	}
	return t.folder.Finish()
}

// takeSteps leaves the state at the end of a step if it is cancelled. The held-out loss of that step may
// then be missing, so it comes first.
func (t *trainer) takeSteps(ctx context.Context, meter *meter) error {
	lastSave := time.Now()
	for {
		if t.lacksHeldOutLoss() {
			if err := t.evaluate(ctx); err != nil {
				return fmt.Errorf("the held-out examples after step %d: %w", t.History.Steps(), err)
			}
		}
		meter.show(t.History)
		if t.History.Steps() == t.flags.steps {
			return nil
		}
		if t.History.Steps() > meter.firstStep && time.Since(lastSave) >= t.flags.saveEvery {
			if err := t.save(); err != nil {
				return err
			}
			lastSave = time.Now()
		}
		if err := t.step(ctx, meter); err != nil {
			return fmt.Errorf("step %d: %w", t.History.Steps()+1, err)
		}
	}
}

// step makes one update.
func (t *trainer) step(ctx context.Context, meter *meter) error {
	start := time.Now()
	batch, err := t.nextBatch()
	if err != nil {
		return err
	}
	row := runfolder.Row{Rate: t.flags.rateAfter(t.History.Steps(), t.flags.steps), HeldOutLoss: math.NaN()}
	row.Loss, err = t.Model.Backward(ctx, batch)
	if err != nil {
		return err
	}
	row.GradientNorm, err = t.Optimiser.Step(row.Rate)
	if err != nil {
		return err
	}
	t.History = append(t.History, row)
	meter.count(batch, time.Since(start))
	return nil
}

// nextBatch depends only on the number of the step, so resuming needs no more than that. Each epoch has an
// order of its own, and its last batch may be short.
func (t *trainer) nextBatch() ([]train.Example, error) {
	f, step := t.flags, t.History.Steps()
	epoch := 1 + step/t.stepsInEpoch()
	first := step % t.stepsInEpoch() * f.batch
	return t.training.Shuffled(f.seed, epoch).Slice(first, first+f.batch).Examples()
}

func (t *trainer) stepsInEpoch() int { return work.CeilDiv(t.training.Len, t.flags.batch) }

func (t *trainer) lacksHeldOutLoss() bool {
	step := t.History.Steps()
	isDue := step%t.flags.evalEvery == 0 || step == t.flags.steps
	return t.heldOut.Len > 0 && isDue && math.IsNaN(t.History.Last().HeldOutLoss)
}

// evaluate records the mean loss of all the predicted tokens that are held out. It reads a batch at a time.
func (t *trainer) evaluate(ctx context.Context) error {
	var sum, predictions float64
	for first := 0; first < t.heldOut.Len; first += t.flags.batch {
		batch, err := t.heldOut.Slice(first, first+t.flags.batch).Examples()
		if err != nil {
			return err
		}
		loss, err := t.Model.Loss(ctx, batch)
		if err != nil {
			return err
		}
		for _, example := range batch {
			weight := float64(example.Predictions())
			sum += weight * loss
			predictions += weight
		}
	}
	t.History.Last().HeldOutLoss = sum / predictions
	return nil
}

func (t *trainer) save() error {
	if err := t.folder.Save(&t.State); err != nil {
		return fmt.Errorf("step %d cannot be saved: %w", t.History.Steps(), err)
	}
	return nil
}

// pause saves a run that a signal has stopped, and returns that signal's error.
func (t *trainer) pause(signal error) error {
	if t.History.Steps() == 0 {
		return signal
	}
	if err := t.save(); err != nil {
		return err
	}
	fmt.Fprintf(t.err, "Saved step %d of %d in %s. The same command resumes.\n",
		t.History.Steps(), t.flags.steps, t.flags.out)
	return signal
}
