package judge

import (
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/linattn/linattn/cmd/linattn/internal/dump"
	"github.com/linattn/linattn/internal/rule"
	"github.com/linattn/linattn/tensor"
)

// tiledGroups proposes that the kernel shares out its heads in the wrong order. The two orders
// differ only if there are several groups, with several heads in each.
func (e *evidence) tiledGroups() []hypothesis {
	p := e.p
	grouped := func(few, many int) bool { return 1 < few && few < many }
	if !grouped(p.Hk, p.H) && !grouped(p.Hq, p.H) && !grouped(p.H, p.Hq) {
		return nil
	}
	return []hypothesis{{
		cause: "the head groups are tiled (0,1,0,1, as from repeat), " +
			"not blocked (0,0,1,1, as from repeat_interleave)",
		claims:    eachPassBut(rule.State),
		variation: tiled(p),
	}}
}

// tiled gives each state its own copy of the heads that it would use if groups were tiled. It then
// adds the results of the copies up again.
func tiled(p *dump.Problem) variation {
	// For each axis of heads, this lists the heads that the states use, one state after another.
	used := map[*rule.Axis][]int{}
	for state := range p.H {
		used[rule.KeyHeads] = append(used[rule.KeyHeads], state%p.Hk)
		for reader := range p.Readers() {
			output := reader*p.H + state
			used[rule.OutputHeads] = append(used[rule.OutputHeads], output)
			used[rule.QueryHeads] = append(used[rule.QueryHeads], output%p.Hq)
		}
	}
	usedIn := func(id rule.ID) []int {
		if d := p.Rule.Operands[id]; d != nil && d.HasTokens() {
			return used[d.Heads()]
		}
		return nil
	}
	return variation{
		mixesHeads: true,
		edit: func(piece *piece) {
			for id, field := range rule.Each(&piece.in) {
				*field = gather(*field, usedIn(id))
			}
			piece.grad.O = gather(piece.grad.O, usedIn(rule.O))
		},
		amend: func(piece *piece) {
			for role, result := range piece.want {
				piece.want[role] = scatter(result, usedIn(role.ID))
			}
		},
	}
}

// gather returns the listed heads of x. It returns x itself if that or the list is nil.
func gather(x *wide, heads []int) *wide {
	if x == nil || heads == nil {
		return x
	}
	gathered := tensor.New[float64](1, x.Dim(1), len(heads), x.Dim(3))
	for token := range x.Dim(1) {
		for i, head := range heads {
			copy(row(gathered, token, i), row(x, token, head))
		}
	}
	return gathered
}

// scatter is the adjoint of gather.
func scatter(gathered *wide, heads []int) *wide {
	if gathered == nil || heads == nil {
		return gathered
	}
	x := tensor.New[float64](1, gathered.Dim(1), slices.Max(heads)+1, gathered.Dim(3))
	for token := range x.Dim(1) {
		for i, head := range heads {
			floats.Add(row(x, token, head), row(gathered, token, i))
		}
	}
	return x
}
