package folder

import (
	"fmt"
	"io"

	"github.com/stretchr/testify/require"

	"github.com/linattn/linattn/internal/checkpoint/safetensors"
)

// FuseShares stores a layer's x_r to x_g as the rows of x_x, as the first published models of RWKV-7 do.
func (f Copy) FuseShares(layer int) Copy {
	const inputs = "rwkvag"
	prefix := fmt.Sprintf("model.layers.%d.attn.x_", layer)
	first := f.Tensor(prefix + "r")
	var rows []byte
	for _, input := range inputs {
		row, err := io.ReadAll(f.Tensor(prefix + string(input)).Bytes())
		require.NoError(f.t, err)
		rows = append(rows, row...)
		f.Remove(prefix + string(input))
	}
	return f.Set(prefix+"x", safetensors.FromBytes(first.Type, []int{len(inputs), first.Shape[2]}, rows))
}
