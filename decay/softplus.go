package decay

import (
	"fmt"
	"math"

	"github.com/linattn/linattn/internal/operand"
	"github.com/linattn/linattn/internal/simd"
	"github.com/linattn/linattn/internal/work/rowwise"
	"github.com/linattn/linattn/tensor"
)

// A Softplus makes the gates -exp(A)·softplus(x + bias) of Mamba-2, Gated DeltaNet and
// KDA. Any number of goroutines may use one at once.
type Softplus struct {
	logRates, rates, bias []float32 // for each column; rates are -exp(A)
	extreme               bool      // some exp(A) would magnify what softplus flushes to 0, or vanish itself
}

// NewSoftplus copies A, which has an element for each head, and the bias, which has one
// for each gate of a token: [H] or [H·K]. It is an error if either has a NaN or Inf.
func NewSoftplus(a, bias *tensor.Tensor[float32]) (*Softplus, error) {
	if a == nil || bias == nil || a.Rank() != 1 || bias.Rank() != 1 || a.Dim(0) == 0 || bias.Dim(0)%a.Dim(0) != 0 {
		return nil, fmt.Errorf("decay: %w: NewSoftplus wants A of shape [H], and a bias of [H] or [H·K]", operand.ErrShape)
	}
	s := &Softplus{bias: tensor.Convert[float32](bias).Data()}
	for c, b := range s.bias {
		logRate := a.At(c / (len(s.bias) / a.Dim(0)))
		if !(math.Abs(float64(logRate))+math.Abs(float64(b)) < math.Inf(1)) {
			return nil, fmt.Errorf("decay: %w: gate %d has A = %v and bias %v, want finite numbers", ErrGate, c, logRate, b)
		}
		s.logRates, s.rates = append(s.logRates, logRate), append(s.rates, float32(-math.Exp(float64(logRate))))
		s.extreme = s.extreme || math.Abs(float64(logRate)) > 16
	}
	return s, nil
}

// Apply sets dst to the gates for x. Both are views of shape [T,len(bias)], and dst may be x.
// The gates are legal for every x but NaN. It runs on up to so many workers, where 0
// means as many as pay.
func (s *Softplus) Apply(dst, x *tensor.Tensor[float32], workers int) error {
	if err := rowwise.Apply((*softplusKernel)(s), dst, x, len(s.bias), rowwise.Second{}, workers); err != nil {
		return fmt.Errorf("decay: %w", err)
	}
	return nil
}

type softplusKernel Softplus

func (s *softplusKernel) Rows(dst, x, _ simd.Mat, _ *simd.Buffer) {
	simd.Fastest().Add(dst, x, simd.RowOf(s.bias).Repeat(x.Rows))
	if !s.extreme {
		simd.Fastest().Softplus(dst, dst)
		simd.Fastest().Product(dst, dst, simd.RowOf(s.rates).Repeat(x.Rows))
		return
	}
	for i := range dst.Rows {
		for c, v := range dst.Row(i) {
			logSoftplus := float64(v) // as it is to the last bit, where softplus itself would vanish
			if v > -40 {
				logSoftplus = math.Log(simd.WideSoftplus(logSoftplus))
			}
			dst.Row(i)[c] = float32(-math.Exp(float64(s.logRates[c]) + logSoftplus))
		}
	}
}
