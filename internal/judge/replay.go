package judge

import (
	"cmp"
	"math"
	"runtime"
	"sync"
	"sync/atomic"

	"gonum.org/v1/gonum/floats"

	"github.com/linattn/linattn/internal/call"
	"github.com/linattn/linattn/internal/dump"
	"github.com/linattn/linattn/internal/oracle"
	"github.com/linattn/linattn/internal/verify"
	"github.com/linattn/linattn/internal/work"
	"github.com/linattn/linattn/tensor"
)

type wide = tensor.Tensor[float64]

// A piece is a run of one sequence's tokens, as a call of its own. Only the pieces
// in hand are ever float64, which bounds the memory for any number of heads.
type piece struct {
	call.Sequence
	problem  *dump.Problem
	sequence int
	before   int  // the sequence's tokens that come before it
	last     bool // none come after it

	in   oracle.Args
	grad oracle.Results
	want verify.Expected // the results that this piece completes
}

// part returns the piece's part of a tensor that has the shape of the one so named.
func (p *piece) part(name string, v dump.Values) *wide {
	switch {
	case v == nil:
		return nil
	case dump.IsState(name):
		v = v.Slice(0, p.sequence, p.sequence+1)
	case len(v.Shape()) > 1:
		v = v.Slice(0, p.Batch, p.Batch+1).Slice(1, p.Start, p.Start+p.Len)
	}
	return v.Wide()
}

// load returns the piece's part of one of the file's tensors.
func (p *piece) load(name string) *wide { return p.part(name, p.problem.Tensors[name].Values) }

// offset returns where the piece's part of a result starts.
func (p *piece) offset(name string) int {
	part := p.want[name]
	switch {
	case dump.IsState(name):
		return p.sequence * len(part.Data())
	case part.Rank() > 1:
		return (p.Batch*p.problem.T + p.Start) * part.Stride(1)
	}
	return 0
}

// loadInputs starts from a state, or from the file's if the piece comes first.
func (p *piece) loadInputs(state *wide) {
	p.in = oracle.Args{Rule: p.problem.Rule, Scale: p.problem.Scale, NormEpsilon: p.problem.NormEpsilon, State: state}
	for id, input := range call.Each(&p.in) {
		if id != call.State || p.before == 0 {
			*input = p.load(id.String())
		}
	}
}

// A variation changes what the oracle computes. Either function may be nil.
type variation struct {
	edit  func(*piece) // changes the arguments, in the same way in both passes
	amend func(*piece) // changes the results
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
	done  atomic.Int64 // tokens, in this pass
}

// A cut is where a piece starts, and the state there if it is needed again.
type cut struct {
	token int
	state *wide
}

// probe is the length of the very first piece, where most false hypotheses fail.
const probe = 32

// cuts balances the memory of one piece against that of the states between them all.
func (r *replay) cuts(sequence int) []cut {
	length := max(2*probe, int(math.Sqrt(float64(r.B*r.T)*float64(r.K*r.V)/float64(r.K+r.V))/2))
	cuts, next, end := []cut{{}}, length, r.Sequence(sequence).Len
	if sequence == 0 {
		next = probe
	}
	for ; next < end; next += length {
		cuts = append(cuts, cut{token: next})
	}
	return append(cuts, cut{token: end})
}

func (r *replay) piece(sequence int, cuts []cut, i int) *piece {
	s, lo, hi := r.Sequence(sequence), cuts[i].token, cuts[i+1].token
	return &piece{
		Sequence: call.Sequence{Batch: s.Batch, Start: s.Start + lo, Len: hi - lo},
		problem:  r.Problem, sequence: sequence, before: lo, last: hi == s.Len, want: verify.Expected{},
	}
}

func (r *replay) run() error {
	cuts := make([][]cut, r.N)
	r.pass("forward", func(n int) {
		cuts[n] = r.cuts(n)
		r.forward(n, cuts[n])
	})
	if !r.wanted(true) {
		return r.err
	}
	dgamma := make([][]float64, r.N)
	r.pass("backward", func(n int) { dgamma[n] = r.backward(n, cuts[n]) })
	if r.wanted(true) && r.Input(call.Gamma) != nil {
		sum := tensor.New[float64](r.H)
		for _, part := range dgamma {
			floats.Add(sum.Data(), part)
		}
		r.finish(&piece{problem: r.Problem, want: verify.Expected{verify.DGamma: sum}}, nil)
	}
	return r.err
}

// pass runs sequences side by side only where the oracle's heads cannot fill the cores.
func (r *replay) pass(name string, do func(sequence int)) {
	r.done.Store(0)
	defer r.watch(name, func() float64 { return float64(r.done.Load()) / float64(r.B*r.T) })()
	new(work.Runner).Run(work.Func(func(_, n int) { do(n) }), r.N, (runtime.GOMAXPROCS(0)+r.H-1)/r.H)
}

func (r *replay) forward(sequence int, cuts []cut) {
	var state *wide
	for i := range len(cuts) - 1 {
		p, gradients := r.piece(sequence, cuts, i), r.wanted(true)
		if gradients {
			cuts[i].state = state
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

// backward returns the sequence's part of Gamma's gradient.
func (r *replay) backward(sequence int, cuts []cut) (dgamma []float64) {
	var dstate *wide
	dgamma = make([]float64, r.H)
	for i := len(cuts) - 2; i >= 0 && r.wanted(true); i-- {
		p := r.piece(sequence, cuts, i)
		p.loadInputs(cuts[i].state)
		if p.grad = (oracle.Results{O: p.load(dump.DO), State: dstate}); p.last {
			p.grad.State = p.load(dump.DFinalState)
		}
		apply(r.edit, p)
		err := p.want.AddBackward(new(oracle.Meter), p.in, p.grad)
		if part := p.want[verify.DGamma]; part != nil {
			floats.Add(dgamma, part.Data())
			delete(p.want, verify.DGamma)
		}
		if dstate = p.want[verify.DState]; i > 0 {
			delete(p.want, verify.DState)
		}
		r.finish(p, err)
	}
	return dgamma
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
	r.done.Add(int64(p.Len))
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
