//go:build unix

package bench

import (
	"fmt"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/linattn/linattn/internal/check/rules"
	"github.com/linattn/linattn/internal/check/synth"
	"github.com/linattn/linattn/internal/rule"
	"github.com/linattn/linattn/internal/work"
)

// eachSpreadCase runs a benchmark on one shape, for each rule that spreads both passes and each kind of gate.
func eachSpreadCase(b *testing.B, spec synth.Spec, benchmark func(*testing.B, synth.Spec)) {
	for _, spec.Rule = range []*rule.Rule{rules.GLA, rules.Delta, rules.DPLR} {
		for _, spec.Gate = range tokenAndKey {
			b.Run(fmt.Sprintf("rule=%v/gate=%s", spec.Rule, spec.Gate), func(b *testing.B) { benchmark(b, spec) })
		}
	}
}

var oneHead = synth.Spec{T: 4096, H: 1, K: 256, V: 256, Norm: true}

// backwardPass returns the backward pass of a spec, as a function of its options.
func backwardPass(b *testing.B, spec synth.Spec) func(rule.Options) {
	in, grad := spec.Make()
	d, err := rule.Backward(in, grad, oneWorker)
	must(b, err)
	return func(opt rule.Options) { must(b, rule.BackwardInto(d, in, grad, opt)) }
}

// BenchmarkOneHeadBackward divides the time of one head's backward pass on one worker by that on two.
func BenchmarkOneHeadBackward(b *testing.B) {
	eachSpreadCase(b, oneHead, func(b *testing.B, spec synth.Spec) {
		run := backwardPass(b, spec)
		var ratios []float64
		for b.Loop() {
			one := new(stopwatch).time(func() { run(oneWorker) })
			two := new(stopwatch).time(func() { run(rule.Options{Workers: 2}) })
			ratios = append(ratios, one.Seconds()/two.Seconds())
		}
		reportMedianRatio(b, ratios)
	})
}

// BenchmarkOneHeadTasks predicts that ratio from the times of the tasks, which a busy machine disturbs less.
func BenchmarkOneHeadTasks(b *testing.B) {
	eachSpreadCase(b, oneHead, func(b *testing.B, spec synth.Spec) { timeTasks(b, 2, backwardPass(b, spec)) })
}

// BenchmarkChain shows how many cores both passes of a GLA model's four heads could use.
func BenchmarkChain(b *testing.B) {
	fourHeads := synth.Spec{T: 8192, H: 4, K: 256, V: 512, Norm: true}
	eachSpreadCase(b, fourHeads, func(b *testing.B, spec synth.Spec) {
		in, grad := spec.Make()
		out, err := rule.Forward(in, oneWorker)
		must(b, err)
		d, err := rule.Backward(in, grad, oneWorker)
		must(b, err)
		timeTasks(b, 64, func(opt rule.Options) {
			must(b, rule.ForwardInto(out, in, opt))
			must(b, rule.BackwardInto(d, in, grad, opt))
		})
	})
}

// timeTasks plans a call for so many workers, but runs its tasks one at a time. It reports
//
//   - work/chain: the time of all the tasks, over that of the longest chain of them;
//   - serial/chain: the same with the time of the call on one worker, which repeats no work;
//   - speedup: that time over the time that the tasks would take on the workers.
//
// The last leaves out the checks of the arguments, and the workers' contention for memory.
func timeTasks(b *testing.B, workers int, call func(rule.Options)) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(workers))
	one, many := &taskTimer{b: b}, &taskTimer{b: b}
	for b.Loop() {
		one.time(call, 1)
		many.time(call, workers)
	}
	chain := many.duration(many.mostTasks()).Seconds()
	serial := one.duration(1).Seconds()
	b.ReportMetric(many.duration(1).Seconds()/chain, "work/chain")
	b.ReportMetric(serial/chain, "serial/chain")
	b.ReportMetric(serial/many.duration(workers).Seconds(), "speedup")
}

// A taskTimer is a [work.Scheduler] that keeps the best CPU time of each task of a call. A call is some
// rounds of tasks. A round waits for the one before, but its own tasks are independent unless heads share Q or K.
type taskTimer struct {
	b      *testing.B
	rounds [][]stopwatch
	round  int // the next one
}

func (t *taskTimer) time(call func(rule.Options), workers int) {
	t.round = 0
	call(rule.Options{Workers: workers, Scheduler: t})
}

func (t *taskTimer) Run(job work.Job, tasks, workers int) {
	if t.round == len(t.rounds) {
		t.rounds = append(t.rounds, make([]stopwatch, tasks))
	}
	for task := range tasks {
		before := cpuNanoseconds(t.b)
		job.Do(task%workers, task)
		t.rounds[t.round][task].note(time.Duration(cpuNanoseconds(t.b) - before))
	}
	t.round++
}

func (t *taskTimer) mostTasks() int {
	most := 0
	for _, round := range t.rounds {
		most = max(most, len(round))
	}
	return most
}

// duration returns how long the call would take on so many workers, if each takes the next task when it is free.
func (t *taskTimer) duration(workers int) time.Duration {
	var total time.Duration
	for _, round := range t.rounds {
		busy := make([]time.Duration, workers)
		for _, task := range round {
			firstFree := slices.Index(busy, slices.Min(busy))
			busy[firstFree] += task.best
		}
		total += slices.Max(busy)
	}
	return total
}
