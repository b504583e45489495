package suite

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/linattn/linattn/internal/check/random"
	"github.com/linattn/linattn/internal/check/rules"
	"github.com/linattn/linattn/internal/check/synth"
	"github.com/linattn/linattn/internal/check/verify"
	"github.com/linattn/linattn/internal/rule"
	"github.com/linattn/linattn/internal/work"
	"github.com/linattn/linattn/tensor"
)

// With few heads and many workers, the backward pass cuts a sequence into stretches of 16 or 32 tiles, or
// of a multiple of that. A small chunk makes the tiles small, so that a short sequence has several stretches.

// spreadRules are the rules that do so.
var spreadRules = []*rule.Rule{rules.GLA, rules.Delta, rules.DPLR, rules.Oja}

// manyWorkers is enough to cut every shape below.
const manyWorkers = 32

var spreadShapes = []struct {
	name  string
	chunk int
	spec  synth.Spec
}{
	{"default chunk", 0, synth.Spec{T: 1100, H: 1, K: 5, V: 35, State: true, Norm: true}},
	{"chunk of three tiles", 40, synth.Spec{T: 2600, H: 1, K: 3, V: 4, State: true}},
	{"no states", 2, synth.Spec{T: 200, H: 1, K: 9, V: 70}},
	{"last token after a border", 1, synth.Spec{T: 97, H: 1, K: 4, V: 33, State: true}},
	{"last token alone", 1, synth.Spec{T: 97, H: 1, K: 4, V: 5}},
	{"more queries", 2, synth.Spec{B: 2, T: 150, Hq: 4, Hk: 1, H: 2, K: 7, V: 40, State: true, Norm: true}},
	{"packed, shared", 1, synth.Spec{
		T: 190, Hq: 1, Hk: 2, H: 4, K: 8, V: 9, Offsets: []int{0, 3, 3, 73, 74, 190}, State: true,
	}},
}

// eachSpreadCall runs a test on each of those shapes, with each width of gate.
func eachSpreadCall(t *testing.T, regime random.Draw, test func(call)) {
	withProcs(t, manyWorkers)
	for _, op := range spreadRules {
		for _, shape := range spreadShapes {
			t.Run(op.Name+"/"+shape.name, func(t *testing.T) {
				shape.spec.Rule = op
				shape.spec.Regime = regime
				for _, shape.spec.Gate = range gateWidths(op) {
					test(draw(t, shape.spec).withChunk(shape.chunk).withWorkers(manyWorkers))
				}
			})
		}
	}
}

// A taskCounter runs jobs as usual, and remembers how many tasks the last one had.
type taskCounter struct {
	runner work.Runner
	tasks  int
}

func (c *taskCounter) Run(job work.Job, tasks, workers int) {
	c.tasks = tasks
	c.runner.Run(job, tasks, workers)
}

func TestManyWorkersCutTheSequences(t *testing.T) {
	eachSpreadCall(t, nil, func(c call) {
		counter := new(taskCounter)
		c.opt.Scheduler = counter
		c.run()
		heads := len(sequencesOf(c)) * c.in.V.Dim(headAxis)
		require.Greater(c.t, counter.tasks, heads)
	})
}

func TestBitsDoNotDependOnStretches(t *testing.T) {
	for name, regime := range map[string]random.Draw{
		"mild": nil,
		// These gates often leave a decay pending at a border.
		"faint": random.Uniform(-1e-5, 0),
	} {
		t.Run(name, func(t *testing.T) {
			eachSpreadCall(t, regime, func(c call) {
				want := c.withWorkers(1).run()
				for _, workers := range []int{2, 3, manyWorkers} {
					c := c.withWorkers(workers)
					c.requireSameResults(want, c.run())
				}
			})
		})
	}
}

func TestStretchesOnSlowerSets(t *testing.T) {
	eachSpreadCall(t, nil, func(c call) {
		for _, c := range c.onSlowerSets() {
			c.requireSameResults(c.withWorkers(1).run(), c.run())
		}
	})
}

func TestStretchesIn16Bits(t *testing.T) {
	eachSpreadCall(t, nil, func(c call) {
		narrow := storedAs[tensor.BFloat16](c)
		narrow.requireSameResults(narrow.withWorkers(1).run(), narrow.run())
	})
}

func TestStretchesForEachDestinationAlone(t *testing.T) {
	eachSpreadCall(t, nil, func(c call) { requireEachDestinationAlone(c, c.withWorkers(1).run()) })
}

// The first stretch overwrites the initial state while the others run.
func TestStretchesWithStateInPlace(t *testing.T) {
	eachSpreadCall(t, nil, func(c call) {
		if c.in.State == nil {
			return
		}
		want := c.withWorkers(1).run()
		dst := c.destinations()
		dst.d.State = c.in.State
		require.NoError(c.t, rule.BackwardInto(dst.d, c.in, c.grad, c.opt))
		c.requireSameResults(want, verify.Collect(outputs{}, dst.d))
	})
}
