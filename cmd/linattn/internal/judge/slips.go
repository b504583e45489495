package judge

// The hypotheses in this file are slips in the kernel.

import (
	"fmt"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/linattn/linattn/internal/check/oracle"
	"github.com/linattn/linattn/internal/check/verify"
	"github.com/linattn/linattn/internal/rule"
	"github.com/linattn/linattn/tensor"
)

func (e *evidence) slip(cause string, c claims, v variation) hypothesis {
	return hypothesis{cause: cause, options: e.Options, variation: v, claims: c}
}

func (e *evidence) slips() (all []hypothesis) {
	p := e.p
	if p.Input(rule.State) != nil {
		all = append(all, e.slip("the kernel ignores the initial state, and starts from zeros", eachPass, variation{edit: func(p *piece) {
			if p.before == 0 {
				p.in.State = nil
			}
		}}))
	}
	if grouped := func(few, many int) bool { return 1 < few && few < many }; grouped(p.Hk, p.H) || grouped(p.Hq, p.H) || grouped(p.H, p.Hq) {
		all = append(all, e.slip("the head groups are tiled (0,1,0,1, as from repeat), not blocked (0,0,1,1, as from repeat_interleave)", eachPass, tiled(&p.Problem)))
	}
	for _, name := range []string{verify.FinalState, verify.DState} {
		if p.K == p.V && p.Input(rule.State) != nil {
			all = append(all, e.slip("it is transposed, unlike the initial state", only(name), variation{amend: func(p *piece) {
				if state := p.want[name]; state != nil {
					p.want[name] = state.Permute(0, 1, 3, 2).Contiguous()
				}
			}}))
		}
	}
	return all
}

// tiled gives each state its own copy of the heads that it would read if groups were
// tiled, and sums the gradients back.
func tiled(p *rule.Problem) variation {
	var keys, queries, outputs []int
	for h := range p.H {
		keys = append(keys, h%p.Hk)
		for reader := range p.Readers() {
			outputs, queries = append(outputs, reader*p.H+h), append(queries, (reader*p.H+h)%p.Hq)
		}
	}
	return variation{
		mixesHeads: true,
		edit: func(piece *piece) {
			in := &piece.in
			in.Q, piece.grad.O = gather(in.Q, queries), gather(piece.grad.O, outputs)
			in.K, in.Own[0], in.Own[1] = gather(in.K, keys), gather(in.Own[0], keys), gather(in.Own[1], keys)
		},
		amend: func(piece *piece) {
			for name, heads := range map[string][]int{verify.O: outputs, verify.DQ: queries, verify.DK: keys, verify.DA: keys, verify.DB: keys} {
				if x := piece.want[name]; x != nil {
					piece.want[name] = scatter(x, heads)
				}
			}
		},
	}
}

// gather returns the listed heads of x, which may be nil.
func gather(x *wide, heads []int) *wide {
	if x == nil {
		return nil
	}
	y := tensor.New[float64](1, x.Dim(1), len(heads), x.Dim(3))
	for token := range x.Dim(1) {
		for i, h := range heads {
			copy(row(y, token, i), row(x, token, h))
		}
	}
	return y
}

// scatter is the adjoint of gather.
func scatter(y *wide, heads []int) *wide {
	x := tensor.New[float64](1, y.Dim(1), slices.Max(heads)+1, y.Dim(3))
	for token := range x.Dim(1) {
		for i, h := range heads {
			floats.Add(row(x, token, h), row(y, token, i))
		}
	}
	return x
}

// A misread is a causal mask that is off by one, in the terms of [oracle.Meter.Straddle].
type misread struct {
	cause   string
	ahead   int
	weights func(decay float64) (before, after float64)
}

const (
	missingDiagonal = "the diagonal is missing: a token does not see its own key and value"
	leakedDiagonal  = "the mask leaks one diagonal: a token sees the next one's key and value"
)

var misreads = []misread{
	{missingDiagonal, 0, func(decay float64) (_, _ float64) { return decay, -1 }},
	{missingDiagonal, 0, func(float64) (_, _ float64) { return 1, -1 }}, // and its own gate
	{"the diagonal is counted twice", 0, func(decay float64) (_, _ float64) { return -decay, 1 }},
	{leakedDiagonal, 1, func(decay float64) (_, _ float64) { return -decay, 1 }},     // with the pairwise decay clamped at 1
	{leakedDiagonal, 1, func(decay float64) (_, _ float64) { return -1, 1 / decay }}, // with it not clamped
	{leakedDiagonal, 1, func(float64) (_, _ float64) { return -1, 1 }},               // and the next gate
}

func (e *evidence) diagonals() (all []hypothesis) {
	for _, m := range misreads {
		all = append(all, e.slip(m.cause, only(verify.O), variation{amend: func(p *piece) { m.add(p, e.chunks()[0]) }}))
	}
	return all
}

func (m misread) add(p *piece, chunk int) {
	longer := *p
	if !p.last {
		longer.Len += m.ahead
	}
	longer.loadInputs(p.in.State)
	extra, err := new(oracle.Meter).Straddle(longer.in, m.ahead, m.weights)
	if err != nil {
		return // and the hypothesis fails
	}
	got, want := p.load(verify.O), p.want[verify.O]
	for token := range p.Len {
		for h := range want.Dim(2) {
			got, plain, changed := row(got, token, h), row(want, token, h), row(extra, token, h)
			floats.Add(changed, plain)
			// A chunk's last token has no next one to see.
			if m.ahead == 0 || (p.before+token+1)%chunk != 0 || floats.Distance(got, changed, 2) < floats.Distance(got, plain, 2) {
				copy(plain, changed)
			}
		}
	}
}

// tails returns the hypotheses that the final state was stored before the last
// partial chunk, for each different place where that could start.
func (e *evidence) tails() (all []hypothesis) {
	var previous []int
	for _, chunk := range slices.Backward(e.chunks()) {
		starts, partial := make([]int, e.p.N), false
		for n := range starts {
			length := e.p.Sequence(n).Len
			starts[n], partial = length/chunk*chunk, partial || length > chunk && length%chunk != 0
		}
		if !partial || slices.Equal(starts, previous) {
			continue
		}
		previous = starts
		cause := fmt.Sprintf("the state was not updated by the last partial chunk of %d", chunk)
		all = append(all, e.slip(cause, only(verify.FinalState), variation{edit: func(p *piece) {
			kept := *p
			kept.Len = min(max(starts[p.sequence]-p.before, 0), p.Len)
			kept.loadInputs(p.in.State)
			p.in = kept.in
		}}))
	}
	return all
}
