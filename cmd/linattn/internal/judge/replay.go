package judge

import (
	"cmp"
	"math"
	"runtime"
	"sync"
	"sync/atomic"

	"gonum.org/v1/gonum/floats"

	"github.com/linattn/linattn/cmd/linattn/internal/dump"
	"github.com/linattn/linattn/internal/check/oracle"
	"github.com/linattn/linattn/internal/check/verify"
	"github.com/linattn/linattn/internal/operand"
	"github.com/linattn/linattn/internal/rule"
	"github.com/linattn/linattn/internal/work"
	"github.com/linattn/linattn/tensor"
)

// A variation changes what the oracle computes. Either function may be nil.
type variation struct {
	edit       func(*piece) // changes the arguments, in the same way in both passes
	amend      func(*piece) // changes the results
	mixesHeads bool         // so a piece must have them all
}

// A replay runs the oracle over a file, a piece at a time.
type replay struct {
	*dump.Problem
	variation
	watch Watcher
	// needs reports whether any gradient, or else any output, is still of interest.
	needs func(gradients bool) bool
	// visit takes the results. No two calls of it and of needs run at once.
	visit func(*piece)

	mutex sync.Mutex
	err   error
	done  atomic.Int64 // tokens times heads, in this pass
}

// A lane is the pieces that hand their states on to each other.
type lane struct {
	sequence int
	heads    span
	cuts     []int     // where each piece starts in the sequence, and the last ends
	states   []*wide   // before each piece, if the backward pass will need them
	dgamma   []float64 // the lane's terms of Gamma's gradient
}

const (
	// probe is the length of the very first piece, where most false hypotheses fail.
	probe = 32
	// laneSize is about the most elements that a lane's states have.
	laneSize = 1 << 19
)

func (r *replay) lanes() (lanes []*lane) {
	heads := min(max(laneSize/(r.K*r.V), 1), 64)
	for heads < r.H && (r.mixesHeads || heads%(r.H/r.Hk) != 0 || heads%(r.Ho/r.Hq) != 0) {
		heads++
	}
	// This balances the memory of one piece against that of the states between them all.
	stateTokens := float64(r.K*r.V) / float64(r.K+r.V)
	length := int(max(2*probe, 2*stateTokens, math.Sqrt(float64(r.B*r.T)*stateTokens)/2))
	for n := range r.N {
		for h := 0; h < r.H; h += heads {
			l, next, end := &lane{sequence: n, heads: span{h, min(h+heads, r.H)}, cuts: []int{0}}, length, r.Sequence(n).Len
			if lanes == nil {
				next = probe
			}
			for ; next < end; next += length {
				l.cuts = append(l.cuts, next)
			}
			l.cuts, l.states = append(l.cuts, end), make([]*wide, len(l.cuts))
			lanes = append(lanes, l)
		}
	}
	return lanes
}

func (r *replay) piece(l *lane, i int) *piece {
	s, lo, hi := r.Sequence(l.sequence), l.cuts[i], l.cuts[i+1]
	return &piece{
		Sequence: operand.Sequence{Batch: s.Batch, Start: s.Start + lo, Len: hi - lo},
		problem:  r.Problem, sequence: l.sequence, heads: l.heads, before: lo, last: hi == s.Len, want: verify.Expected{},
	}
}

func (r *replay) run() error {
	lanes := r.lanes()
	if r.pass("forward", lanes, r.forward); r.wanted(true) {
		r.pass("backward", lanes, r.backward)
	}
	if r.wanted(true) && r.Input(rule.Gamma) != nil {
		sum := tensor.New[float64](r.H)
		for _, l := range lanes {
			floats.Add(sum.Data()[l.heads.lo:l.heads.hi], l.dgamma)
		}
		r.finish(&piece{problem: r.Problem, heads: span{0, r.H}, want: verify.Expected{verify.DGamma: sum}}, nil)
	}
	return r.err
}

// pass runs lanes side by side only where the heads of one cannot fill the cores.
func (r *replay) pass(name string, lanes []*lane, do func(*lane)) {
	r.done.Store(0)
	defer r.watch(name, func() float64 { return float64(r.done.Load()) / float64(r.B*r.T) / float64(r.H) })()
	heads := lanes[0].heads.hi
	new(work.Runner).Run(work.Func(func(_, i int) { do(lanes[i]) }), len(lanes), (runtime.GOMAXPROCS(0)+heads-1)/heads)
}

func (r *replay) forward(l *lane) {
	var state *wide
	for i := range l.states {
		p, gradients := r.piece(l, i), r.wanted(true)
		if gradients {
			l.states[i] = state
		}
		if !r.wanted(false) && (!gradients || p.last) {
			return
		}
		p.loadInputs(state)
		apply(r.edit, p)
		err := p.want.AddForward(new(oracle.Meter), p.in)
		if state = p.want[verify.FinalState]; !p.last {
			delete(p.want, verify.FinalState)
		}
		r.finish(p, err)
	}
}

func (r *replay) backward(l *lane) {
	var dstate *wide
	l.dgamma = make([]float64, l.heads.hi-l.heads.lo)
	for i := len(l.states) - 1; i >= 0 && r.wanted(true); i-- {
		p := r.piece(l, i)
		p.loadInputs(l.states[i])
		if p.grad = (oracle.Results{O: p.load(dump.DO), State: dstate}); p.last {
			p.grad.State = p.load(dump.DFinalState)
		}
		apply(r.edit, p)
		err := p.want.AddBackward(new(oracle.Meter), p.in, p.grad)
		if part := p.want[verify.DGamma]; part != nil {
			floats.Add(l.dgamma, part.Data())
			delete(p.want, verify.DGamma)
		}
		if dstate = p.want[verify.DState]; i > 0 {
			delete(p.want, verify.DState)
		}
		r.finish(p, err)
	}
}

func (r *replay) wanted(gradients bool) bool {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return r.err == nil && r.needs(gradients)
}

func (r *replay) finish(p *piece, err error) {
	if err == nil {
		apply(r.amend, p)
	}
	r.done.Add(int64(p.Len) * int64(p.heads.hi-p.heads.lo))
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.err = cmp.Or(r.err, err); r.err == nil {
		r.visit(p)
	}
}

func apply(change func(*piece), p *piece) {
	if change != nil {
		change(p)
	}
}
