package main

import (
	"bytes"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/linattn/linattn/cmd/linattn/internal/dump"
	"github.com/linattn/linattn/cmd/linattn/internal/judge"
	"github.com/linattn/linattn/internal/check/oracle"
	"github.com/linattn/linattn/internal/check/rules"
	"github.com/linattn/linattn/internal/check/synth"
	"github.com/linattn/linattn/internal/checkpoint/safetensors"
	"github.com/linattn/linattn/internal/rule"
	"github.com/linattn/linattn/tensor"
)

func scalar(x float64) safetensors.Entry {
	t := tensor.New[float64]()
	t.Set(x)
	return entry(safetensors.F32, t)
}

func open(t *testing.T, path string) *safetensors.File {
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	file, err := safetensors.Read(bytes.NewReader(data), int64(len(data)))
	require.NoError(t, err)
	return file
}

// requireKept requires two files to have the same metadata, and some of the same tensors.
func requireKept(t *testing.T, from, to string, names ...string) {
	var kept [2][]byte
	for i, path := range []string{from, to} {
		file := open(t, path)
		part := safetensors.File{Tensors: map[string]safetensors.Entry{}, Metadata: file.Metadata}
		for _, name := range names {
			require.Contains(t, file.Tensors, name)
			part.Tensors[name] = file.Tensors[name]
		}
		var err error
		kept[i], err = io.ReadAll(part.Reader())
		require.NoError(t, err)
	}
	require.Equal(t, kept[0], kept[1])
}

func TestRules(t *testing.T) {
	for op, gradients := range map[*rule.Rule][]string{rules.Delta: {"dbeta"}, rules.DPLR: {"da", "db"}} {
		spec := everything
		spec.Rule, spec.Gate = op, synth.Token
		s := sound(t, spec)
		require.Contains(t, linattn(t, 0, "check", s.save(t), "-strict"), "rule "+op.String())
		require.Contains(t, linattn(t, 0, "check", s.save(t), "-json"), `"rule": "`+op.String())
		for _, name := range gradients {
			faulty := s.clone()
			faulty.change(name, 50, 51, func(_ int, x float64) float64 { return x + 1 })
			require.Equal(t, new(50), report(t, 1, faulty.save(t))[name].WorstToken)
		}

		out := filepath.Join(t.TempDir(), "out")
		linattn(t, 0, "run", inputs(spec).save(t), "-o", out)
		require.Len(t, report(t, 0, out, "-strict"), 7+len(gradients))
		linattn(t, 0, "run", out, "-o", out, "-rule", "gla")
		require.Contains(t, linattn(t, 1, "check", out), "try -rule gla")
	}
}

func TestNormAndPlainDeltaRule(t *testing.T) {
	s, out := sound(t, synth.Spec{Rule: rules.Delta, T: 40, H: 2, K: 8, V: 4, Norm: true}), filepath.Join(t.TempDir(), "out")
	linattn(t, 0, "check", s.save(t), "-norm-eps", "1e-6")
	linattn(t, 0, "run", s.save(t), "-o", out, "-norm-eps", "1e-6")
	linattn(t, 0, "check", out, "-norm-eps", "1e-6")
	require.Contains(t, linattn(t, 2, "run", s.save(t), "-o", out, "-norm-eps", "1e-6", "-rule", "gla"), "only for the delta rule")

	apply(s.tensors["beta"], func(float64) float64 { return 1 })
	s.compute(t, func(*oracle.Args) {})
	s.drop("beta")
	require.Contains(t, report(t, 0, s.save(t), "-norm-eps", "1e-6", "-rule", "delta"), "dbeta")
}

func TestUnusableRules(t *testing.T) {
	for message, spoil := range map[string]func(*sample){
		"beta has shape [1 9 2 4], want [1 9 2]": func(s *sample) { s.tensors["beta"] = s.tensors["q"] },
		"apply the sigmoid first":                func(s *sample) { s.tensors["beta"].Data()[3] = -1 },
		"choose with -rule":                      func(s *sample) { s.tensors["a"] = s.tensors["k"] },
		"the file has no b":                      func(s *sample) { s.tensors["a"] = s.tensors["k"]; s.drop("beta") },
		"g_gamma is not an input of the rule":    func(s *sample) { s.tensors["g_gamma"] = tensor.New[float64](2) },
	} {
		s := sound(t, synth.Spec{Rule: rules.Delta, T: 9, H: 2, K: 4, V: 4})
		spoil(s)
		require.Contains(t, linattn(t, 2, "check", s.save(t)), message)
		require.Contains(t, linattn(t, 2, "run", s.save(t), "-o", filepath.Join(t.TempDir(), "out")), message)
	}
}

func TestScaleInTheFile(t *testing.T) {
	for source, add := range map[string]func(*sample){
		"metadata": func(s *sample) { s.metadata["scale"] = "2.0" },
		"tensor":   func(s *sample) { s.extras["scale"] = scalar(2) },
		"tensor)":  func(s *sample) { s.extras["scale"] = safetensors.FromBytes(safetensors.I32, nil, []byte{2, 0, 0, 0}) },
	} {
		s, out := inputs(everything), filepath.Join(t.TempDir(), "out")
		s.compute(t, func(in *oracle.Args) { in.Scale = 2 })
		add(s)
		path := s.save(t)
		require.Contains(t, linattn(t, 0, "check", path, "-strict"), "scale 2 (from the file's "+source)
		require.Contains(t, linattn(t, 1, "check", path, "-scale", "3"), "scale 3 (from -scale, which overrides the file's 2)")
		linattn(t, 0, "run", path, "-o", out)
		linattn(t, 0, "check", out, "-scale", "2")
		linattn(t, 0, "run", path, "-o", out, "-scale", "3")
		require.Contains(t, linattn(t, 0, "check", out), "scale 3 (from the file's")
	}

	s := sound(t, everything)
	s.metadata["scale"], s.extras["scale"] = "1", scalar(2)
	require.Contains(t, linattn(t, 2, "check", s.save(t)), "choose with -scale")
	s.metadata["scale"], s.extras["scale"] = "None", entry(safetensors.F32, s.tensors["g_gamma"])
	require.Contains(t, linattn(t, 0, "check", s.save(t)), `Not used: ["__metadata__.scale" "scale"]`)
}

func TestUnusedNames(t *testing.T) {
	s, out := sound(t, everything), filepath.Join(t.TempDir(), "out")
	s.metadata["kernel"], s.extras["rope"] = "mine", safetensors.FromBytes("F8_E4M3", []int{3}, []byte{1, 2, 3})
	s.tensors["db"], s.tensors["grad_g"] = s.tensors["q"], s.tensors["dg"]
	path := s.save(t)
	require.Contains(t, linattn(t, 0, "check", path), `Not used: ["db" "grad_g" "rope"]`)
	require.Contains(t, linattn(t, 2, "check", path, "-strict"), `not used: ["db" "grad_g" "rope"]`)
	linattn(t, 2, "run", path, "-o", out, "-strict")
	require.NoFileExists(t, out)
	linattn(t, 0, "run", path, "-o", out)
	requireKept(t, path, out, "db", "grad_g", "rope", "q", "cu_seqlens")

	// A tensor called beta or a that makes no rule is no reason to refuse a right dump.
	for _, name := range []string{"beta", "a"} {
		other := s.clone()
		other.tensors[name] = s.tensors["k"]
		require.Contains(t, linattn(t, 0, "check", other.save(t)), `Not used: ["`+name)
	}
}

// The first release's "linattn run" wrote this file. Its beta, a and b mean nothing.
func TestDumpOfTheFirstRelease(t *testing.T) {
	path, out := filepath.Join("testdata", "first-release.safetensors"), filepath.Join(t.TempDir(), "out")
	require.Len(t, report(t, 0, path), 8)
	require.Contains(t, linattn(t, 0, "run", path, "-o", out), `Not used: ["a" "b" "beta" "step"]`)
	require.Len(t, report(t, 0, out), 8)
	requireKept(t, path, out, "a", "b", "beta", "step", "q", "h0", "cu_seqlens")
}

func TestOutputThroughALink(t *testing.T) {
	in, dir := inputs(everything).save(t), t.TempDir()
	link, target := filepath.Join(dir, "link"), filepath.Join(dir, "target")
	if err := os.Symlink("target", link); err != nil {
		t.Skip(err)
	}
	for range 2 { // the link dangles, and then does not
		linattn(t, 0, "run", in, "-o", link)
		linattn(t, 0, "check", target)
		_, err := os.Readlink(link)
		require.NoError(t, err)
		require.NoError(t, os.Truncate(target, 0))
	}
	require.Contains(t, linattn(t, 2, "run", in, "-o", dir), "not a regular file")
}

// The input cannot be read once the output has been started.
func TestFailedWriteLeavesNothing(t *testing.T) {
	in, out := inputs(everything).save(t), writeTemp(t, []byte("precious"))
	for _, path := range []string{out, out + ".new"} {
		file, err := dump.Open(in)
		require.NoError(t, err)
		file.Close()
		require.ErrorContains(t, file.Write(path), "closed")
	}
	requireOnlyPrecious(t, out)
}

// The heap is sampled between passes, when it has the file, the tables and the saved states.
func TestMemoryStaysNearTheFile(t *testing.T) {
	s := inputs(synth.Spec{T: 4096, H: 1, K: 32, V: 32, Gate: synth.Token})
	s.store(safetensors.BF16)
	s.kernel(t, func(*oracle.Args) {})
	path := s.save(t)
	info, err := os.Stat(path)
	require.NoError(t, err)
	file, err := dump.Open(path)
	require.NoError(t, err)
	defer file.Close()

	heap := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.GC() // the first leaves what was in a sync.Pool
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	before, peak := heap(), int64(0)
	r, err := (&judge.Case{File: file, Watch: func(string, func() float64) func() { return func() { peak = max(peak, heap()-before) } }}).Judge()
	require.NoError(t, err)
	require.True(t, r.Right())
	require.InDelta(t, 1.5, float64(peak)/float64(info.Size()), 0.5)
}

// Progress shows how much of a pass over the file each hypothesis took.
func TestSearchForCausesIsCheap(t *testing.T) {
	s := sound(t, synth.Spec{T: 1000, Hk: 2, H: 4, K: 16, V: 16, Gate: synth.Token, State: true})
	s.change("o", 990, 991, func(_ int, x float64) float64 { return -x })
	file, err := dump.Open(s.save(t))
	require.NoError(t, err)
	defer file.Close()
	passes := map[string]float64{}
	_, err = (&judge.Case{File: file, Watch: func(pass string, fraction func() float64) func() {
		return func() { passes[pass] += fraction() }
	}}).Judge()
	require.NoError(t, err)
	require.Equal(t, 2.0, passes["forward"]+passes["backward"])
	require.InDelta(t, 1, passes["causes"], 0.9)
}
