package main

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"io"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/linattn/linattn/cmd/linattn/internal/dump"
	"github.com/linattn/linattn/internal/check/oracle"
	"github.com/linattn/linattn/internal/check/rules"
	"github.com/linattn/linattn/internal/check/synth"
	"github.com/linattn/linattn/internal/checkpoint/safetensors"
	"github.com/linattn/linattn/internal/rule"
	"github.com/linattn/linattn/tensor"
)

type wide = tensor.Tensor[float64]

// A sample is a dump that a test is making. Its tensors have the names that the rule declares, and
// its states are whole. Only the saved file has them as flash-linear-attention does.
type sample struct {
	synth.Spec
	tensors  map[string]*wide
	types    map[string]safetensors.Type  // F32 unless listed, and I64 for the offsets
	extras   map[string]safetensors.Entry // are saved as they are
	metadata map[string]string
}

// inputs returns a spec's arguments, with no results. The rule is gla unless the spec has one.
func inputs(spec synth.Spec) *sample {
	spec.Rule = cmp.Or(spec.Rule, rules.GLA)
	spec.State = spec.State && dump.HoldsStates(spec.Rule)
	s := &sample{
		Spec:     spec,
		tensors:  map[string]*wide{},
		types:    map[string]safetensors.Type{"cu_seqlens": safetensors.I64},
		extras:   map[string]safetensors.Entry{},
		metadata: map[string]string{},
	}
	in, grad := spec.Make()
	s.set("do", tensor.Convert[float64](grad.O))
	s.set("dfinal_state", tensor.Convert[float64](grad.State))
	for id, x := range rule.Each(new(oracle.Widen(in))) {
		s.set(s.Rule.DumpName(id), *x)
	}
	return s
}

// sound returns a spec's arguments with the oracle's results.
func sound(t *testing.T, spec synth.Spec) *sample {
	s := inputs(spec)
	s.compute(t, noFault)
	return s
}

// set adds or replaces a tensor, unless x is nil.
func (s *sample) set(name string, x *wide) {
	if x != nil {
		s.tensors[name] = x
	}
}

func (s *sample) drop(names ...string) {
	for _, name := range names {
		delete(s.tensors, name)
	}
}

func (s *sample) rename(from, to string) {
	s.tensors[to] = s.tensors[from]
	s.drop(from)
}

// input and gradient return an input and the gradient at it, or nil if there is none.
func (s *sample) input(id rule.ID) *wide    { return s.tensors[s.Rule.DumpName(id)] }
func (s *sample) gradient(id rule.ID) *wide { return s.tensors["d"+s.Rule.DumpName(id)] }

// dropGradients leaves the dump of a forward pass.
func (s *sample) dropGradients() {
	for _, d := range s.Rule.All() {
		s.drop("d" + d.DumpName)
	}
}

// clone returns a sample that shares nothing that a test may change.
func (s *sample) clone() *sample {
	c := *s
	c.types = maps.Clone(s.types)
	c.extras = maps.Clone(s.extras)
	c.metadata = maps.Clone(s.metadata)
	c.tensors = map[string]*wide{}
	for name, x := range s.tensors {
		c.tensors[name] = tensor.Convert[float64](x)
	}
	return &c
}

// tokens returns the elements of a tensor from one token up to another, in the first entry of the
// batch. For a state, it is from one head up to another.
func (s *sample) tokens(name string, lo, hi int) []float64 {
	return s.tensors[name].Slice(0, 0, 1).Slice(1, lo, hi).Data()
}

// addNoise adds numbers of size 1 or less, in no particular direction.
func addNoise(x []float64) {
	for i := range x {
		x[i] += math.Cos(float64(i))
	}
}

// apply replaces each element of x by a function of it. It does nothing if x is nil.
func apply(x *wide, f func(float64) float64) {
	if x == nil {
		return
	}
	data := x.Data()
	for i := range data {
		data[i] = f(data[i])
	}
}

func times(factor float64) func(float64) float64 {
	return func(x float64) float64 { return factor * x }
}

func constant(value float64) func(float64) float64 {
	return func(float64) float64 { return value }
}

func isState(name string) bool { return strings.HasSuffix(name, "state") }

func transposed(state *wide) *wide { return state.Permute(0, 1, 3, 2) }

// putHeadsFirst stores the tokens' tensors as [B,H,T,·].
func (s *sample) putHeadsFirst() {
	for name, x := range s.tensors {
		if !isState(name) && x.Rank() >= 3 {
			s.tensors[name] = x.Permute([]int{0, 2, 1, 3}[:x.Rank()]...)
		}
	}
}

// putValuesFirst stores each state transposed.
func (s *sample) putValuesFirst() {
	s.tensors = s.savedTensors()
	for name, x := range s.tensors {
		if isState(name) || slices.Contains(slotStates, strings.TrimPrefix(name, "d")) {
			s.tensors[name] = transposed(x)
		}
	}
}

// slotStates are the names of the two parts of GSA's states.
var slotStates = []string{"hk0", "hv0", "hkt", "hvt"}

// savedTensors returns the tensors as a file has them.
func (s *sample) savedTensors() map[string]*wide {
	saved := maps.Clone(s.tensors)
	if s.Rule.Name != "gsa" {
		return saved
	}
	for whole, pattern := range map[string]string{
		"initial_state":  "h%s0",
		"final_state":    "h%st",
		"dinitial_state": "dh%s0",
		"dfinal_state":   "dh%st",
	} {
		if x := saved[whole]; x != nil {
			saved[fmt.Sprintf(pattern, "k")] = transposed(x.Slice(3, 0, s.K))
			saved[fmt.Sprintf(pattern, "v")] = x.Slice(3, s.K, s.K+s.V)
			delete(saved, whole)
		}
	}
	return saved
}

// typeOf returns the type that a tensor is saved in.
func (s *sample) typeOf(name string) safetensors.Type {
	if slices.Contains(slotStates, strings.TrimPrefix(name, "d")) {
		name = "final_state"
	}
	return cmp.Or(s.types[name], safetensors.F32)
}

func encode(dtype safetensors.Type, x *wide) safetensors.Entry {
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

// encodeOffsets stores 8 bytes for each offset if the type is I64, and otherwise 4.
func encodeOffsets(dtype safetensors.Type, offsets []int) safetensors.Entry {
	var data []byte
	for _, offset := range offsets {
		if dtype == safetensors.I64 {
			data = binary.LittleEndian.AppendUint64(data, uint64(offset))
		} else {
			data = binary.LittleEndian.AppendUint32(data, uint32(offset))
		}
	}
	return safetensors.FromBytes(dtype, []int{len(offsets)}, data)
}

// save writes the sample to a new file, and returns its path.
func (s *sample) save(t *testing.T) string {
	file := safetensors.File{Tensors: map[string]safetensors.Entry{}, Metadata: s.metadata}
	for name, x := range s.savedTensors() {
		file.Tensors[name] = encode(s.typeOf(name), x)
	}
	if s.Offsets != nil {
		file.Tensors["cu_seqlens"] = encodeOffsets(s.types["cu_seqlens"], s.Offsets)
	}
	maps.Copy(file.Tensors, s.extras)
	data, err := io.ReadAll(file.Reader())
	require.NoError(t, err)
	return writeTemp(t, data)
}

// impliedRules are the rules that a dump's names imply. Any other needs -rule.
var impliedRules = []*rule.Rule{rules.GLA, rules.Delta, rules.DPLR}

// withRule adds -rule to some flags, if the sample needs it.
func (s *sample) withRule(flags ...string) []string {
	if slices.Contains(impliedRules, s.Rule) {
		return flags
	}
	return append([]string{"-rule", s.Rule.Name}, flags...)
}

// judge checks the sample, and returns the exit status and the report.
func (s *sample) judge(t *testing.T, flags ...string) (status int, text string) {
	path := s.save(t)
	defer os.RemoveAll(filepath.Dir(path)) // a test may make thousands
	return execute(slices.Concat([]string{"check", path}, s.withRule(flags...))...)
}

// check is judge, and requires an exit status.
func (s *sample) check(t *testing.T, status int, flags ...string) string {
	t.Helper()
	got, text := s.judge(t, flags...)
	require.Equal(t, status, got, text)
	return text
}

// report is like check, and returns the JSON results by name.
func (s *sample) report(t *testing.T, status int, flags ...string) map[string]jsonResult {
	t.Helper()
	return report(t, status, s.save(t), s.withRule(flags...)...)
}
