package dump

import "github.com/linattn/linattn/internal/rule"

// A Role says what a tensor is to a call: one of its operands, or the gradient at one.
type Role struct {
	ID         rule.ID
	IsGradient bool
}

// Operand returns the role of an input or an output.
func Operand(id rule.ID) Role { return Role{ID: id} }

// Gradient returns the role of the loss's gradient at an input or an output.
func Gradient(id rule.ID) Role { return Role{ID: id, IsGradient: true} }

// IsResult reports whether a kernel computes the tensor. If not, it is one of the arguments.
func (r Role) IsResult() bool {
	if r.IsGradient {
		return r.ID < rule.Inputs
	}
	return r.ID >= rule.Inputs
}

// IsState reports whether the tensor has a matrix for each head of each sequence.
func (r Role) IsState() bool { return r.ID == rule.State || r.ID == rule.FinalState }

// HasTokens reports whether the tensor's first axes are B, T and the heads.
func (r Role) HasTokens() bool { return !r.IsState() && r.ID != rule.Gamma }

// HeadAxis returns the axis that counts the tensor's heads.
func (r Role) HeadAxis() int {
	switch {
	case r.HasTokens():
		return 2
	case r.IsState():
		return 1
	}
	return 0
}

// A Layout says how a file's axes differ from those of the operators.
type Layout struct {
	HeadFirst  bool // tokens are [B,H,T,·] instead of [B,T,H,·]
	ValueFirst bool // states are [N,H,V,K] instead of [N,H,K,V]
}

// Permutation returns the order of axes that takes a tensor from the file's layout to that of the
// operators. The same order takes it back.
func (l Layout) Permutation(role Role, rank int) []int {
	axes := make([]int, rank)
	for i := range axes {
		axes[i] = i
	}
	switch {
	case l.ValueFirst && role.IsState() && rank == 4:
		axes[2], axes[3] = 3, 2
	case l.HeadFirst && role.HasTokens() && rank >= 3:
		axes[1], axes[2] = 2, 1
	}
	return axes
}

// reorder takes a tensor from the file's layout to that of the operators, or back.
func (l Layout) reorder(role Role, v Values) Values {
	return v.permute(l.Permutation(role, len(v.Shape()))...)
}
