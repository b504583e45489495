package bench

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"

	"github.com/linattn/linattn/internal/check/random"
	"github.com/linattn/linattn/internal/check/rules"
	"github.com/linattn/linattn/internal/check/synth"
	"github.com/linattn/linattn/internal/rule"
	"github.com/linattn/linattn/internal/simd"
	"github.com/linattn/linattn/internal/work"
	"github.com/linattn/linattn/pool"
	"github.com/linattn/linattn/tensor"
)

// A server has a pool of 512 states of 16 heads of 128×128: far more than any cache holds.
type server struct {
	*testing.B
	op     *rule.Rule
	states *tensor.Tensor[float32]
	slots  []int // all of them, shuffled
	next   int
}

func eachServer(b *testing.B, run func(s *server, opt rule.Options)) {
	const slots = 512
	r := rand.New(rand.NewPCG(1, 1))
	states := random.Fill(r, random.Uniform(-1, 1), slots, 16, 128, 128)
	for _, op := range rules.WithState() {
		for _, workers := range slices.Compact([]int{1, runtime.GOMAXPROCS(0)}) {
			b.Run(fmt.Sprintf("rule=%v/workers=%d", op, workers), func(b *testing.B) {
				run(&server{B: b, op: op, states: states, slots: r.Perm(slots)}, rule.Options{Workers: workers})
			})
		}
	}
}

// cold returns the n slots that were used longest ago.
func (s *server) cold(n int) []int {
	s.next = (s.next + n) % len(s.slots)
	return s.slots[s.next:][:n]
}

// batch returns the inputs for sequences of these lengths, and room for their output.
func (s *server) batch(lengths ...int) (rule.Args[float32, float32], *tensor.Tensor[float32]) {
	spec := synth.Standard(s.op, synth.Token)
	spec.T, spec.Offsets = 0, []int{0}
	for _, n := range lengths {
		spec.T += n
		spec.Offsets = append(spec.Offsets, spec.T)
	}
	in, grad := spec.Make()
	in.State = s.states
	return in, grad.O
}

// serving returns calls on sequences of these lengths, each with a new route.
func (s *server) serving(lengths []int, opt rule.Options, route func() pool.Route) workload {
	in, o := s.batch(lengths...)
	return calls(opt, func() { must(s.B, rule.Serve(o, in, route(), opt)) })
}

// calls credits every call alike, so that a ratio is one of times.
func calls(opt rule.Options, run func()) workload {
	return workload{run: run, flops: 1, workers: opt.Workers}
}

func inPlace(slots []int) pool.Route { return pool.Route{From: slots, To: slots} }

func steps(n int) []int { return slices.Repeat([]int{1}, n) }

// BenchmarkServeScattered is 16 steps scattered over the pool, over the same steps side by side.
func BenchmarkServeScattered(b *testing.B) {
	eachServer(b, func(s *server, opt rule.Options) {
		slots := s.cold(16)
		in, o := s.batch(steps(16)...)
		in.State = tensor.Convert[float32](s.states.Slice(0, 0, 16))
		compare(s.B, s.serving(steps(16), opt, func() pool.Route { return inPlace(slots) }),
			calls(opt, func() { must(s.B, rule.ForwardInto(rule.Results[float32, float32]{O: o, State: in.State}, in, opt)) }))
	})
}

// BenchmarkServeEmpty is one step among 511 empty sequences in ForwardInto, over the step alone.
func BenchmarkServeEmpty(b *testing.B) {
	eachServer(b, func(s *server, opt rule.Options) {
		in, o := s.batch(append(make([]int, 511), 1)...)
		last := inPlace([]int{511})
		compare(s.B, calls(opt, func() { must(s.B, rule.ForwardInto(rule.Results[float32, float32]{O: o, State: in.State}, in, opt)) }),
			s.serving(steps(1), opt, func() pool.Route { return last }))
	})
}

// BenchmarkServeCold is 64 steps on states out of cache, over scaling as many in place.
func BenchmarkServeCold(b *testing.B) {
	eachServer(b, func(s *server, opt rule.Options) {
		var runner work.Runner
		compare(s.B, s.serving(steps(64), opt, func() pool.Route { return inPlace(s.cold(64)) }), calls(opt, func() {
			slots := s.cold(64)
			runner.Run(work.Func(func(_, i int) {
				state := simd.RowOf(s.states.Slice(0, slots[i], slots[i]+1).Data())
				simd.Fastest().Scale(state, state, -1)
			}), len(slots), opt.Workers)
		}))
	})
}

// BenchmarkServeDraft is verifying 64 drafts of 4 tokens over 64 steps, on states out of cache.
func BenchmarkServeDraft(b *testing.B) {
	eachServer(b, func(s *server, opt rule.Options) {
		nowhere := slices.Repeat([]int{pool.None}, 64)
		compare(s.B, s.serving(slices.Repeat([]int{4}, 64), opt, func() pool.Route { return pool.Route{From: s.cold(64), To: nowhere} }),
			s.serving(steps(64), opt, func() pool.Route { return inPlace(s.cold(64)) }))
	})
}

// BenchmarkServeSnapshots is a prefill of 4,096 tokens with eight snapshots off the chunk grid, over one without.
func BenchmarkServeSnapshots(b *testing.B) {
	eachServer(b, func(s *server, opt rule.Options) {
		prefill := func(snapshots int) workload {
			return s.serving([]int{4096}, opt, func() pool.Route {
				slots := s.cold(16)
				route := inPlace(slots[:1])
				for i := 1; i <= snapshots; i++ {
					route.Snapshots = append(route.Snapshots, pool.Snapshot{Tokens: 499 * i, To: slots[i]})
				}
				return route
			})
		}
		compare(s.B, prefill(8), prefill(0))
	})
}

// BenchmarkServeMixed is a prefill of 2,048 tokens beside 63 steps, over the same on one worker.
func BenchmarkServeMixed(b *testing.B) {
	eachServer(b, func(s *server, opt rule.Options) {
		lengths, route := append(steps(63), 2048), func() pool.Route { return inPlace(s.cold(64)) }
		compare(s.B, s.serving(lengths, opt, route), s.serving(lengths, oneWorker, route))
	})
}
