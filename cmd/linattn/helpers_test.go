package main

import (
	"encoding/binary"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nlpodyssey/safetensors"
	"github.com/stretchr/testify/require"

	"github.com/linattn/linattn/internal/synth"
	"github.com/linattn/linattn/internal/verify"
	"github.com/linattn/linattn/tensor"
)

type wide = tensor.Tensor[float64]

// A sample is a dump that a test is making.
type sample struct {
	tensors map[string]*wide
	types   map[string]safetensors.DType // F32 unless listed, and I64 for offsets
	offsets []int
}

// sound returns a spec's inputs with the oracle's results.
func sound(t *testing.T, s synth.Spec) *sample {
	in, grad := s.Make()
	results, err := verify.Expect(in, grad)
	require.NoError(t, err)
	if in.G == nil {
		delete(results, verify.DG)
	}
	for name, x := range map[string]*tensor.Tensor[float32]{
		"q": in.Q, "k": in.K, "v": in.V, "g": in.G, "g_gamma": in.Gamma, "initial_state": in.State, "do": grad.O, "dfinal_state": grad.State,
	} {
		results[name] = tensor.Convert[float64](x)
	}
	return &sample{results, map[string]safetensors.DType{"cu_seqlens": safetensors.I64}, s.Offsets}
}

func (s *sample) drop(names ...string) {
	for _, name := range names {
		delete(s.tensors, name)
	}
}

// change edits the part of a result from one token up to another.
func (s *sample) change(name string, lo, hi int, edit func(i int, x float64) float64) {
	values := s.tensors[name].Slice(1, lo, hi).Data()
	for i, x := range values {
		values[i] = edit(i, x)
	}
}

func (s *sample) save(t *testing.T) string {
	views := map[string]safetensors.TensorView{}
	add := func(name string, dtype safetensors.DType, shape []int, values any) {
		data, err := binary.Append(nil, binary.LittleEndian, values)
		require.NoError(t, err)
		var dims []uint64
		for _, n := range shape {
			dims = append(dims, uint64(n))
		}
		views[name], err = safetensors.NewTensorView(dtype, dims, data)
		require.NoError(t, err)
	}
	for name, x := range s.tensors {
		if x == nil {
			continue
		}
		switch dtype := s.types[name]; dtype {
		case safetensors.F64:
			add(name, dtype, x.Shape(), x.Contiguous().Data())
		case safetensors.F16, safetensors.I16:
			add(name, dtype, x.Shape(), tensor.Convert[tensor.Float16](x).Data())
		case safetensors.BF16:
			add(name, dtype, x.Shape(), tensor.Convert[tensor.BFloat16](x).Data())
		default:
			add(name, safetensors.F32, x.Shape(), tensor.Convert[float32](x).Data())
		}
	}
	var short []int32
	var long []int64
	for _, offset := range s.offsets {
		short, long = append(short, int32(offset)), append(long, int64(offset))
	}
	if dtype := s.types["cu_seqlens"]; dtype == safetensors.I64 && long != nil {
		add("cu_seqlens", dtype, []int{len(long)}, long)
	} else if short != nil {
		add("cu_seqlens", dtype, []int{len(short)}, short)
	}
	data, err := safetensors.Serialize(views, nil)
	require.NoError(t, err)
	return writeTemp(t, data)
}

func writeTemp(t *testing.T, data []byte) string {
	path := filepath.Join(t.TempDir(), "dump.safetensors")
	require.NoError(t, os.WriteFile(path, data, 0o666))
	return path
}

// linattn requires an exit status from a command line, and returns what it printed.
func linattn(t *testing.T, status int, args ...string) string {
	t.Helper()
	var out strings.Builder
	require.Equal(t, status, console{out: &out, err: &out}.execute(args), "%v\n%s", args, &out)
	return out.String()
}

// report returns the JSON results of a check by name.
func report(t *testing.T, status int, path string, flags ...string) map[string]jsonResult {
	t.Helper()
	var r jsonReport
	require.NoError(t, json.Unmarshal([]byte(linattn(t, status, append([]string{"check", "-json", path}, flags...)...)), &r))
	require.Equal(t, status == 0, r.OK)
	results := map[string]jsonResult{}
	for _, result := range r.Results {
		results[result.Name] = result
	}
	return results
}
