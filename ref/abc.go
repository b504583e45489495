package ref

import (
	"github.com/linattn/linattn/gla"
	"github.com/linattn/linattn/gsa"
	"github.com/linattn/linattn/internal/check/oracle"
	"github.com/linattn/linattn/internal/check/rules"
	"github.com/linattn/linattn/internal/rule"
	"github.com/linattn/linattn/tensor"
)

// ABCInputs is [gsa.ABCInputs] in float64.
type ABCInputs struct {
	_ struct{}

	Q, K, V, S *tensor.Tensor[float64]
	State      *tensor.Tensor[float64]
	Offsets    []int
	Scale      float64
}

// ABCGradients is [gsa.ABCGradients] in float64.
type ABCGradients struct {
	_ struct{}

	Q, K, V, S *tensor.Tensor[float64]
	State      *tensor.Tensor[float64]
}

// ABCWiden is [Widen] for ABC.
func ABCWiden[E gla.Element](in gsa.ABCInputs[E]) ABCInputs {
	return ABCInputs{
		Q:       tensor.Convert[float64](in.Q),
		K:       tensor.Convert[float64](in.K),
		V:       tensor.Convert[float64](in.V),
		S:       tensor.Convert[float64](in.S),
		State:   tensor.Convert[float64](in.State),
		Offsets: in.Offsets,
		Scale:   in.Scale,
	}
}

// ABCForward is [Forward] for ABC.
func ABCForward(in ABCInputs) (Outputs, error) { return new(Meter).forward(in.args()) }

// ABCBackward is [Backward] for ABC.
func ABCBackward(in ABCInputs, grad Outputs) (ABCGradients, error) {
	d, err := new(Meter).backward(in.args(), grad)
	return ABCGradients{Q: d.Q, K: d.K, V: d.V, S: d.Own[0], State: d.State}, err
}

func (in *ABCInputs) args() oracle.Args {
	return oracle.Args{
		Rule:    rules.ABC,
		Q:       in.Q,
		K:       in.K,
		V:       in.V,
		Own:     [rule.Owned]*tensor.Tensor[float64]{in.S},
		State:   in.State,
		Offsets: in.Offsets,
		Scale:   in.Scale,
	}
}
