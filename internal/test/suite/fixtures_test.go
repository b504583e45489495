package suite

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/linattn/linattn/internal/check/rules"
	"github.com/linattn/linattn/internal/check/verify"
	"github.com/linattn/linattn/internal/checkpoint/safetensors"
	"github.com/linattn/linattn/internal/rule"
	"github.com/linattn/linattn/tensor"
)

// A fixture has a call's arguments and results from PyTorch. testdata/fixtures.py makes them.
type fixture struct {
	name        string
	op          *rule.Rule
	normEpsilon float64
}

var fixtures = []fixture{
	{name: "gamma", op: rules.GLA},
	{name: "key-extremes", op: rules.GLA},
	{name: "key-packed-more-values", op: rules.GLA},
	{name: "token-more-queries", op: rules.GLA},
	{name: "delta-key-more-queries", op: rules.Delta},
	{name: "delta-token-packed-normed", op: rules.Delta, normEpsilon: 1e-6},
	{name: "dplr-key-packed", op: rules.DPLR},
}

// read returns the fixture's call, and all its tensors by name.
func (f fixture) read(t *testing.T) (call, verify.Expected) {
	data, err := os.ReadFile(filepath.Join("testdata", f.name+".safetensors"))
	require.NoError(t, err)
	file, err := safetensors.Read(bytes.NewReader(data), int64(len(data)))
	require.NoError(t, err)

	c := call{t: t, in: inputs{Rule: f.op, NormEpsilon: f.normEpsilon}}
	tensors := verify.Expected{}
	for name, entry := range file.Tensors {
		if name == "cu_seqlens" {
			c.in.Offsets, err = safetensors.LoadInts(entry)
		} else {
			tensors[name], err = safetensors.Load[float64](entry)
		}
		require.NoError(t, err)
	}

	for id, input := range rule.Each(&c.in) {
		*input = tensor.Convert[float32](tensors[f.op.DumpName(id)])
	}
	c.grad.O = tensor.Convert[float32](tensors["d"+f.op.DumpName(rule.O)])
	c.grad.State = tensor.Convert[float32](tensors["d"+f.op.DumpName(rule.FinalState)])
	return c, tensors
}

// PyTorch's results hold the oracle to account, as well as the kernels.
func TestPyTorchFixtures(t *testing.T) {
	for _, f := range fixtures {
		t.Run(f.name, func(t *testing.T) {
			c, torch := f.read(t)
			exact := c.expect()
			if c.in.G == nil {
				torch[verify.DG] = exact[verify.DG] // the terms that Gamma's gradient is measured against
			}
			for name := range c.run() {
				diff, err := verify.Compare(torch, name, exact[name])
				require.NoError(t, err)
				require.Less(t, diff.Max(), 1e-13, name)
			}
			for _, c := range c.onEachSet() {
				c.requireParity(torch)
			}
		})
	}
}
