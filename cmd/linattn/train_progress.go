package main

import (
	"fmt"
	"math"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/linattn/linattn/cmd/linattn/internal/runfolder"
	"github.com/linattn/linattn/internal/work"
	"github.com/linattn/linattn/train"
)

// showPlan says what is about to be trained, and on what.
func (t *trainer) showPlan() {
	f := t.flags
	var parameters int
	for _, p := range t.Model.Parameters() {
		parameters += len(p.Value.Data())
	}
	subject := fmt.Sprintf("an adapter of rank %d", f.rank)
	switch {
	case !t.base.hasWeights:
		subject = "a new model from nothing, since its folder has no weights"
	case f.full:
		subject = "every weight"
	}
	fmt.Fprintf(t.err, "Training %s: %d parameters.\n", subject, parameters)
	fmt.Fprintf(t.err, "Examples: %d to train on and %d held out. The data has %d tokens, of which %d are predicted, "+
		"and at most %d in an example.\n",
		t.training.Len, t.heldOut.Len, t.data.Tokens, t.data.Predictions, t.data.Longest)
	epochs := float64(f.steps) / float64(t.stepsInEpoch())
	fmt.Fprintf(t.err, "Steps: %d, which is %.4g epochs in batches of %d, at a rate of up to %g.\n",
		f.steps, epochs, min(f.batch, t.training.Len), f.rate)
	if step := t.History.Steps(); step > 0 {
		fmt.Fprintf(t.err, "Resuming after step %d.\n", step)
	}
}

// showResult says where the results are, and how to use them.
func (t *trainer) showResult() {
	out := t.flags.out
	command := fmt.Sprintf("linattn generate %s -adapter %s", asWord(t.modelName), asWord(out))
	if t.flags.full {
		command = "linattn generate " + asWord(out)
	}
	if t.flags.precision != "" {
		command += " -precision " + t.flags.precision
	}
	if t.data.Chats == 0 && t.tokenizer.HasChatTemplate() {
		command += " -raw"
	}
	fmt.Fprintf(t.out, "The losses are in %s and %s. Now try:\n\n  %s \"…\"\n",
		filepath.Join(out, runfolder.LossesName), runfolder.ChartName, command)
}

// asWord quotes a name that has a space in it.
func asWord(name string) string {
	if strings.Contains(name, " ") {
		return `"` + name + `"`
	}
	return name
}

// A meter shows the progress of training. A terminal gets a line that each step writes over. Some lines
// stay, and a log gets only those: the first, one for each held-out loss, and one for each twentieth of the run.
type meter struct {
	*progressLine
	firstStep, steps int

	start    time.Time // of this command's first step
	tokens   int64
	learning time.Duration // the time that those tokens took

	// The loss of a line that stays is the mean of the steps after the last such line.
	lastKept     int
	lastKeptTime time.Time
}

func (t *trainer) newMeter() *meter {
	first := t.History.Steps()
	return &meter{progressLine: t.newProgressLine(""), firstStep: first, lastKept: first, steps: t.flags.steps}
}

func (m *meter) count(batch []train.Example, took time.Duration) {
	if m.start.IsZero() {
		m.start = time.Now().Add(-took)
	}
	for _, example := range batch {
		m.tokens += int64(len(example.Tokens))
	}
	m.learning += took
}

func (m *meter) show(history runfolder.History) {
	const linesInRun, longestSilence = 20, time.Minute
	step, heldOutLoss := history.Steps(), history.Last().HeldOutLoss
	hasHeldOutLoss := !math.IsNaN(heldOutLoss)
	isMilestone := step == m.firstStep+1 || step == m.steps || step%work.CeilDiv(m.steps, linesInRun) == 0
	isOverdue := !m.console.errIsTerminal && time.Since(m.lastKeptTime) > longestSilence
	hasStepped := step > m.firstStep

	line := fmt.Sprintf("step %*d/%d", len(strconv.Itoa(m.steps)), step, m.steps)
	if hasStepped {
		line += fmt.Sprintf("  loss %.4f  %s", meanLoss(history[m.lastKept+1:]), m.pace(step))
	}
	if hasHeldOutLoss {
		line += fmt.Sprintf("  held out %.4f", heldOutLoss)
	}

	m.erase()
	switch {
	case hasHeldOutLoss || hasStepped && (isMilestone || isOverdue):
		fmt.Fprintln(m.console.err, line)
		m.lastKept, m.lastKeptTime = step, time.Now()
	case m.console.errIsTerminal:
		fmt.Fprint(m.console.err, line)
		m.shown = line
	}
}

// pace gives the speed of learning alone, and the time left with all that comes between the steps.
func (m *meter) pace(step int) string {
	speed := float64(m.tokens) / max(m.learning, time.Nanosecond).Seconds()
	eachStep := time.Since(m.start) / time.Duration(step-m.firstStep)
	left := eachStep * time.Duration(m.steps-step)
	return fmt.Sprintf("%.0f tokens/s  %v left", speed, left.Round(time.Second))
}

func meanLoss(rows []runfolder.Row) float64 {
	var sum float64
	for _, row := range rows {
		sum += row.Loss
	}
	return sum / float64(len(rows))
}
