package layer

import (
	"github.com/linattn/linattn/internal/simd"
	"github.com/linattn/linattn/nn"
)

// LoadOn is Load with a choice of kernels.
func LoadOn(dir string, index int, kernels simd.Set) (*Layer, error) {
	return load(nn.Float32, dir, index, kernels)
}

// SetBatchTokens lets a short call take the path of a long one.
func (l *Layer) SetBatchTokens(tokens int) { l.batchTokens = tokens }
