package judge

import (
	"cmp"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"gonum.org/v1/gonum/floats"

	"github.com/linattn/linattn/cmd/linattn/internal/dump"
	"github.com/linattn/linattn/internal/operand"
	"github.com/linattn/linattn/internal/rule"
	"github.com/linattn/linattn/internal/work"
	"github.com/linattn/linattn/tensor"
)

// A variation changes what the oracle computes. Its zero value changes nothing.
type variation struct {
	// edit changes the arguments of a piece. It must change them in the same way in both passes.
	edit func(*piece)

	// amend changes the results of a piece, after the state has been handed on.
	amend func(*piece)

	// recut returns the tokens at which a sequence's pieces start, given the usual ones.
	recut func(s operand.Sequence, starts []int) []int

	// mixesHeads says that edit needs every head in the one piece.
	mixesHeads bool
}

// A listener takes the results of a replay. No two of its methods are ever called at once.
type listener interface {
	// wantsOutputs and wantsGradients say what is still of interest. A replay stops once nothing is.
	wantsOutputs() bool
	wantsGradients() bool

	take(*piece)
}

// A replay runs the oracle over a file, a piece at a time.
type replay struct {
	*dump.Problem
	variation
	watch Watcher

	mutex    sync.Mutex // guards listener and err
	listener listener
	err      error

	done atomic.Int64 // tokens times heads, in this pass
}

func (r *replay) run() error {
	lanes := planLanes(r.Problem, r.variation)
	r.pass("forward", lanes, r.forward)
	if r.ask(listener.wantsGradients) {
		r.pass("backward", lanes, r.backward)
	}
	if r.ask(listener.wantsGradients) && r.Has(rule.Gamma) {
		r.finish(r.sumGammaGradient(lanes), nil)
	}
	return r.err
}

// pass calls do for every lane.
func (r *replay) pass(name string, lanes []*lane, do func(*lane)) {
	r.done.Store(0)
	total := float64(r.B*r.T) * float64(r.H)
	stop := r.watch(name, func() float64 { return float64(r.done.Load()) / total })
	defer stop()

	// The oracle runs a lane's heads side by side. More lanes at once would only take more memory,
	// unless those heads cannot fill the cores.
	workers := work.CeilDiv(runtime.GOMAXPROCS(0), lanes[0].heads.len())
	job := work.Func(func(_, i int) { do(lanes[i]) })
	new(work.Runner).Run(job, len(lanes), workers)
}

// forward computes a lane's outputs, and the states that the backward pass starts from.
func (r *replay) forward(l *lane) {
	final := dump.Operand(rule.FinalState)
	var state *wide
	for i, tokens := range l.tokens {
		p := &piece{problem: r.Problem, sequence: l.sequence, tokens: tokens, heads: l.heads}
		wantsGradients := r.ask(listener.wantsGradients)
		if wantsGradients {
			l.states[i] = state
		}
		needsNextState := wantsGradients && !p.isLast()
		if !needsNextState && !r.ask(listener.wantsOutputs) {
			return
		}
		p.loadInputs(state)
		apply(r.edit, p)
		if p.in.State == nil {
			l.states[i] = nil // the edit has dropped it, and will do so again
		}
		err := p.computeOutputs()
		state = p.want[final]
		if !p.isLast() {
			delete(p.want, final)
		}
		r.finish(p, err)
	}
}

// backward computes a lane's gradients, from its last piece to its first.
func (r *replay) backward(l *lane) {
	atState, atGamma := dump.Gradient(rule.State), dump.Gradient(rule.Gamma)
	l.gammaGradient = make([]float64, l.heads.len())
	var stateGradient *wide
	for i, tokens := range slices.Backward(l.tokens) {
		if !r.ask(listener.wantsGradients) {
			return
		}
		p := &piece{problem: r.Problem, sequence: l.sequence, tokens: tokens, heads: l.heads}
		p.loadInputs(l.states[i])
		p.loadGradients(stateGradient)
		apply(r.edit, p)
		err := p.computeGradients()
		stateGradient = p.want[atState]
		if !p.isFirst() {
			delete(p.want, atState)
		}
		if share := p.want[atGamma]; share != nil {
			floats.Add(l.gammaGradient, share.Data())
			delete(p.want, atGamma)
		}
		r.finish(p, err)
	}
}

// sumGammaGradient returns a piece of no tokens, whose one result is the gradient at Gamma.
func (r *replay) sumGammaGradient(lanes []*lane) *piece {
	sum := tensor.New[float64](r.H)
	for _, l := range lanes {
		floats.Add(sum.Data()[l.heads.lo:l.heads.hi], l.gammaGradient)
	}
	want := map[dump.Role]*wide{dump.Gradient(rule.Gamma): sum}
	return &piece{problem: r.Problem, heads: span{0, r.H}, want: want}
}

// ask returns the listener's answer to a question. Once a piece has failed, that is always no.
func (r *replay) ask(question func(listener) bool) bool {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return r.err == nil && question(r.listener)
}

// finish hands a piece's results to the listener, or records the error in computing them.
func (r *replay) finish(p *piece, err error) {
	if err == nil {
		apply(r.amend, p)
	}
	r.done.Add(int64(p.tokens.len()) * int64(p.heads.len()))

	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.err = cmp.Or(r.err, err)
	if r.err == nil {
		r.listener.take(p)
	}
}

// apply calls a variation's function, unless that is nil.
func apply(change func(*piece), p *piece) {
	if change != nil {
		change(p)
	}
}
