package slots

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/linattn/linattn/internal/operand/route"
	"github.com/linattn/linattn/pool"
)

// A diary is a runner whose states are text: the name of the first slot, and then each stretch
// of tokens that the state has been through. Two diaries agree only if they made the same cuts.
type diary struct {
	t       *testing.T
	limit   int
	slots   []string
	outputs map[int]string // by token, the state that it saw
	batches int
}

func newDiary(t *testing.T, slots, limit int) *diary {
	d := &diary{t: t, limit: limit, outputs: map[int]string{}}
	for slot := range slots {
		d.slots = append(d.slots, fmt.Sprint("slot ", slot))
	}
	return d
}

func stateIn(slots []string, slot int) string {
	if slot == pool.None {
		return "zeros"
	}
	return slots[slot]
}

// advance runs some tokens, cutting them at each multiple of the limit.
func (d *diary) advance(state string, start, length int) string {
	for first := start; first < start+length; first += d.limit {
		end := min(first+d.limit, start+length)
		state += fmt.Sprintf(" %d:%d", first, end)
		for token := first; token < end; token++ {
			require.NotContains(d.t, d.outputs, token, "a token ran twice")
			d.outputs[token] = state
		}
	}
	return state
}

// runWhole does what a route means, for a batch of any size.
func (d *diary) runWhole(b *Batch) {
	var plan route.Plan
	require.NoError(d.t, plan.Make(b.Route, len(d.slots), len(b.Starts), b.Length))
	before := slices.Clone(d.slots)
	for n, start := range b.Starts {
		state := stateIn(before, b.Route.From[n])
		for piece := range plan.Pieces(n) {
			state = d.advance(state, start+piece.Start, piece.Len)
			if piece.To != pool.None {
				d.slots[piece.To] = state
			}
		}
	}
}

func (d *diary) runInPlace(b *Batch) error {
	require.LessOrEqual(d.t, b.Tokens(), d.limit)
	d.runWhole(b)
	d.batches++
	return nil
}

func (d *diary) runAside(s Stretch) error {
	state := stateIn(d.slots, s.From)
	for b := range s.batches(d.limit) {
		state = d.advance(state, b.Starts[0], b.Tokens())
	}
	return nil
}

func (d *diary) schedule(call *Batch) {
	var s Scheduler
	require.NoError(d.t, s.Plan(call.Tokens(), call.Offsets, call.Route, len(d.slots)))
	require.NoError(d.t, s.schedule(d, d.limit))
}

// randomCall has forks, swaps, drafts, snapshots and empty sequences.
func randomCall(r *rand.Rand, slots int) *Batch {
	var call Batch
	call.reset()
	unwritten := r.Perm(slots)
	for n := range r.IntN(5) {
		s := Stretch{Start: call.Tokens(), Len: r.IntN(2) * r.IntN(12), From: r.IntN(slots+1) - 1, To: pool.None}
		for len(unwritten) > 0 && r.IntN(3) == 0 {
			snapshot := pool.Snapshot{Sequence: n, Tokens: r.IntN(s.Len + 1), To: unwritten[0]}
			call.Route.Snapshots = append(call.Route.Snapshots, snapshot)
			unwritten = unwritten[1:]
		}
		if len(unwritten) > 0 && r.IntN(4) > 0 {
			s.To, unwritten = unwritten[0], unwritten[1:]
		}
		call.add(s)
	}
	return &call
}

func TestBatchesDoWhatTheRouteSays(t *testing.T) {
	const slots = 5
	r := rand.New(rand.NewPCG(1, 1))
	for range 2000 {
		call, limit := randomCall(r, slots), 1+r.IntN(12)
		want, got := newDiary(t, slots, limit), newDiary(t, slots, limit)
		want.runWhole(call)
		got.schedule(call)
		require.Equal(t, want.slots, got.slots, "%+v with a limit of %d", call, limit)
		require.Equal(t, want.outputs, got.outputs, "%+v with a limit of %d", call, limit)
	}
}

func TestStepsShareBatches(t *testing.T) {
	const slots, limit = 20, 8
	var rotation Batch
	rotation.reset()
	for slot := range slots {
		rotation.add(Stretch{Start: slot, Len: 1, From: slot, To: (slot + 1) % slots})
	}
	d := newDiary(t, slots, limit)
	d.schedule(&rotation)
	require.Equal(t, 4, d.batches, "one for the moves, and three for the tokens")
}

// A runnerFunc is a runner for calls that need no runAside.
type runnerFunc func(*Batch) error

func (f runnerFunc) runInPlace(b *Batch) error { return f(b) }
func (runnerFunc) runAside(Stretch) error      { panic("unexpected") }

func TestEmptySequencesInPlaceAreLeftOut(t *testing.T) {
	var s Scheduler
	slots := []int{0, 1, pool.None, 2}
	require.NoError(t, s.Plan(1, []int{0, 0, 1, 1, 1}, pool.Route{From: slots, To: slots}, 3))
	var ran []int
	require.NoError(t, s.schedule(runnerFunc(func(b *Batch) error {
		ran = append(ran, b.Route.From...)
		return nil
	}), 8))
	require.Equal(t, []int{1}, ran)
}
