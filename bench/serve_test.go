package bench

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"

	"github.com/linattn/linattn/internal/check/rules"
	"github.com/linattn/linattn/internal/check/synth"
	"github.com/linattn/linattn/internal/rule"
	"github.com/linattn/linattn/internal/simd"
	"github.com/linattn/linattn/internal/work"
	"github.com/linattn/linattn/pool"
	"github.com/linattn/linattn/tensor"
)

// poolSlots is so many states of the standard shape that no cache holds more than a few of them.
const poolSlots = 512

// A server is one rule's pool of states, and the options that it is served with.
type server struct {
	b      *testing.B
	op     *rule.Rule
	opt    rule.Options
	states *tensor.Tensor[float32]
	slots  []int // all of them, shuffled
	next   int   // an index into slots
}

// eachServer runs a benchmark for every rule that has a state, on one worker and on all.
func eachServer(b *testing.B, run func(*server)) {
	for _, op := range rules.WithState() {
		for _, workers := range slices.Compact([]int{1, runtime.GOMAXPROCS(0)}) {
			b.Run(fmt.Sprintf("rule=%v/workers=%d", op, workers), func(b *testing.B) {
				run(&server{
					b:      b,
					op:     op,
					opt:    rule.Options{Workers: workers},
					states: newPool(b, op),
					slots:  rand.New(rand.NewPCG(1, 1)).Perm(poolSlots),
				})
			})
		}
	}
}

// newPool puts the same random state in every slot.
func newPool(b *testing.B, op *rule.Rule) *tensor.Tensor[float32] {
	spec := synth.Standard(op, synth.None)
	spec.T = 0
	spec.State = true
	in, _ := spec.Make()
	shape := in.State.Shape()
	shape[0] = poolSlots
	states, err := tensor.FromSlice(slices.Repeat(in.State.Data(), poolSlots), shape...)
	must(b, err)
	return states
}

// cold returns the n slots that were used longest ago. n must divide the size of the pool.
func (s *server) cold(n int) []int {
	s.next = (s.next + n) % len(s.slots)
	return s.slots[s.next:][:n]
}

// batch returns the inputs for sequences of these lengths, and room for their output.
func (s *server) batch(lengths []int) (rule.Args[float32, float32], *tensor.Tensor[float32]) {
	spec := synth.Standard(s.op, synth.Token)
	spec.T = 0
	spec.Offsets = []int{0}
	for _, length := range lengths {
		spec.T += length
		spec.Offsets = append(spec.Offsets, spec.T)
	}
	in, grad := spec.Make()
	return in, grad.O
}

// serving returns calls of Serve on sequences of these lengths, each with a new route.
func (s *server) serving(lengths []int, route func() pool.Route) workload {
	in, o := s.batch(lengths)
	in.State = s.states
	return calls(s.opt, func() { must(s.b, rule.Serve(o, in, route(), s.opt)) })
}

// servingCold updates in place the slots that have been out of the cache for longest.
func (s *server) servingCold(lengths []int) workload {
	return s.serving(lengths, func() pool.Route { return inPlace(s.cold(len(lengths))) })
}

// forwarding returns calls of ForwardInto on sequences of these lengths, which update states in place.
func (s *server) forwarding(lengths []int, states *tensor.Tensor[float32]) workload {
	in, o := s.batch(lengths)
	in.State = states
	dst := rule.Results[float32, float32]{O: o, State: states}
	return calls(s.opt, func() { must(s.b, rule.ForwardInto(dst, in, s.opt)) })
}

// calls credits every call alike, so that the ratio of two workloads is that of their times.
func calls(opt rule.Options, run func()) workload {
	return workload{run: run, flops: 1, workers: opt.Workers}
}

func inPlace(slots []int) pool.Route { return pool.Route{From: slots, To: slots} }

// steps returns the lengths of n sequences of one token each.
func steps(n int) []int { return slices.Repeat([]int{1}, n) }

// BenchmarkServeScattered divides the time of 16 steps in scattered slots by that in adjacent ones.
func BenchmarkServeScattered(b *testing.B) {
	const sequences = 16
	eachServer(b, func(s *server) {
		route := inPlace(s.cold(sequences))
		scattered := s.serving(steps(sequences), func() pool.Route { return route })
		adjacent := s.forwarding(steps(sequences), tensor.Convert[float32](s.states.Slice(0, 0, sequences)))
		compare(s.b, scattered, adjacent)
	})
}

// BenchmarkServeEmpty passes the whole pool to ForwardInto, with a step for the last slot and an empty
// sequence for each other. It divides that time by the time of Serve for the step alone.
func BenchmarkServeEmpty(b *testing.B) {
	const last = poolSlots - 1
	lengths := make([]int, poolSlots)
	lengths[last] = 1
	route := inPlace([]int{last})
	eachServer(b, func(s *server) {
		compare(s.b, s.forwarding(lengths, s.states), s.serving(steps(1), func() pool.Route { return route }))
	})
}

// BenchmarkServeCold divides the time of 64 steps on states that are out of the cache by the time to
// scale as many such states in place.
func BenchmarkServeCold(b *testing.B) {
	const sequences = 64
	eachServer(b, func(s *server) {
		var runner work.Runner
		scaling := calls(s.opt, func() {
			slots := s.cold(sequences)
			negate := work.Func(func(_, i int) {
				state := simd.RowOf(s.states.Slice(0, slots[i], slots[i]+1).Data())
				simd.Fastest().Scale(state, state, -1)
			})
			runner.Run(negate, sequences, s.opt.Workers)
		})
		compare(s.b, s.servingCold(steps(sequences)), scaling)
	})
}

// BenchmarkServeDraft divides the time to verify 64 drafts of 4 tokens by that of 64 steps. The states
// of both are out of the cache.
func BenchmarkServeDraft(b *testing.B) {
	const sequences, draftLength = 64, 4
	drafts := slices.Repeat([]int{draftLength}, sequences)
	nowhere := slices.Repeat([]int{pool.None}, sequences)
	eachServer(b, func(s *server) {
		route := func() pool.Route { return pool.Route{From: s.cold(sequences), To: nowhere} }
		compare(s.b, s.serving(drafts, route), s.servingCold(steps(sequences)))
	})
}

// BenchmarkServeSnapshots divides the time of a prefill of 4,096 tokens that takes eight snapshots by
// that of one that takes none.
func BenchmarkServeSnapshots(b *testing.B) {
	const spacing = 499 // so that no snapshot falls at the end of a chunk
	eachServer(b, func(s *server) {
		prefill := func(snapshots int) workload {
			return s.serving([]int{4096}, func() pool.Route {
				slots := s.cold(16)
				route := inPlace(slots[:1])
				for i := 1; i <= snapshots; i++ {
					route.Snapshots = append(route.Snapshots, pool.Snapshot{Tokens: i * spacing, To: slots[i]})
				}
				return route
			})
		}
		compare(s.b, prefill(8), prefill(0))
	})
}

// BenchmarkServeMixed divides the time of a prefill of 2,048 tokens beside 63 steps by its time on
// one worker.
func BenchmarkServeMixed(b *testing.B) {
	lengths := append(steps(63), 2048)
	eachServer(b, func(s *server) {
		alone := *s
		alone.opt = oneWorker
		alone.next = poolSlots / 2 // so that neither finds the other's states in the cache
		compare(s.b, s.servingCold(lengths), alone.servingCold(lengths))
	})
}
