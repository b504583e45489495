package main

import (
	"cmp"
	"encoding/binary"
	"encoding/json"
	"io"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/linattn/linattn/internal/check/oracle"
	"github.com/linattn/linattn/internal/check/rules"
	"github.com/linattn/linattn/internal/check/synth"
	"github.com/linattn/linattn/internal/check/verify"
	"github.com/linattn/linattn/internal/checkpoint/safetensors"
	"github.com/linattn/linattn/internal/rule"
	"github.com/linattn/linattn/tensor"
)

type wide = tensor.Tensor[float64]

// A sample is a dump that a test is making.
type sample struct {
	synth.Spec
	tensors  map[string]*wide
	types    map[string]safetensors.Type // F32 unless listed, and I64 for offsets
	extras   map[string]safetensors.Entry
	metadata map[string]string
}

// inputs returns a spec's arguments, with no results.
func inputs(spec synth.Spec) *sample {
	spec.Rule = cmp.Or(spec.Rule, rules.GLA) // as the command does for a dump that names no rule
	in, grad := spec.Make()
	s := &sample{
		spec, map[string]*wide{"do": tensor.Convert[float64](grad.O), "dfinal_state": tensor.Convert[float64](grad.State)},
		map[string]safetensors.Type{"cu_seqlens": safetensors.I64}, map[string]safetensors.Entry{}, map[string]string{},
	}
	for id, x := range rule.Each(new(oracle.Widen(in))) {
		s.tensors[s.Rule.DumpName(id)] = *x
	}
	maps.DeleteFunc(s.tensors, func(_ string, x *wide) bool { return x == nil })
	return s
}

// sound returns a spec's arguments with the oracle's results.
func sound(t *testing.T, spec synth.Spec) *sample {
	s := inputs(spec)
	s.compute(t, func(*oracle.Args) {})
	return s
}

// args returns a copy of the inputs.
func (s *sample) args() oracle.Args {
	in := oracle.Args{Rule: s.Rule, Offsets: s.Offsets}
	if s.Norm {
		in.NormEpsilon = 1e-6
	}
	for id, x := range rule.Each(&in) {
		*x = tensor.Convert[float64](s.tensors[s.Rule.DumpName(id)])
	}
	return in
}

// compute sets the results to those of a kernel that changes its inputs first.
func (s *sample) compute(t *testing.T, change func(*oracle.Args)) {
	in, results := s.args(), verify.Expected{}
	change(&in)
	require.NoError(t, results.AddForward(new(oracle.Meter), in))
	require.NoError(t, results.AddBackward(new(oracle.Meter), in, oracle.Results{O: s.tensors["do"], State: s.tensors["dfinal_state"]}))
	if in.G == nil {
		delete(results, verify.DG)
	}
	maps.Copy(s.tensors, results)
}

func (s *sample) clone() *sample {
	c := *s
	c.tensors = map[string]*wide{}
	for name, x := range s.tensors {
		c.tensors[name] = tensor.Convert[float64](x)
	}
	return &c
}

func (s *sample) drop(names ...string) {
	for _, name := range names {
		delete(s.tensors, name)
	}
}

// change edits the part of a tensor from one token up to another, or for a state from
// one head up to another, in the first row of the batch.
func (s *sample) change(name string, lo, hi int, edit func(i int, x float64) float64) {
	values := s.tensors[name].Slice(0, 0, 1).Slice(1, lo, hi).Data()
	for i, x := range values {
		values[i] = edit(i, x)
	}
}

func apply(x *wide, f func(float64) float64) {
	for i := 0; x != nil && i < len(x.Data()); i++ {
		x.Data()[i] = f(x.Data()[i])
	}
}

func times(factor float64) func(float64) float64 {
	return func(x float64) float64 { return factor * x }
}

// relayout stores the tokens' tensors head first, or the states value first.
func (s *sample) relayout(headFirst, valueFirst bool) {
	for name, x := range s.tensors {
		switch isState := strings.HasSuffix(name, "state"); {
		case isState && valueFirst:
			s.tensors[name] = x.Permute(0, 1, 3, 2)
		case !isState && headFirst && x.Rank() >= 3:
			s.tensors[name] = x.Permute([]int{0, 2, 1, 3}[:x.Rank()]...)
		}
	}
}

func entry(dtype safetensors.Type, x *wide) safetensors.Entry {
	switch dtype {
	case safetensors.F64:
		return safetensors.FromTensor(x)
	case safetensors.F16:
		return safetensors.FromTensor(tensor.Convert[tensor.Float16](x))
	case safetensors.BF16:
		return safetensors.FromTensor(tensor.Convert[tensor.BFloat16](x))
	}
	return safetensors.FromTensor(tensor.Convert[float32](x))
}

func (s *sample) save(t *testing.T) string {
	file := safetensors.File{Tensors: map[string]safetensors.Entry{}, Metadata: s.metadata}
	for name, x := range s.tensors {
		file.Tensors[name] = entry(s.types[name], x)
	}
	if dtype := s.types["cu_seqlens"]; s.Offsets != nil {
		var data []byte
		for _, offset := range s.Offsets {
			if data = binary.LittleEndian.AppendUint32(data, uint32(offset)); dtype == safetensors.I64 {
				data = append(data, 0, 0, 0, 0)
			}
		}
		file.Tensors["cu_seqlens"] = safetensors.FromBytes(dtype, []int{len(s.Offsets)}, data)
	}
	maps.Copy(file.Tensors, s.extras)
	data, err := io.ReadAll(file.Reader())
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
