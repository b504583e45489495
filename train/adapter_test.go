package train

import (
	"flag"
	"maps"
	"math"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/linattn/linattn/internal/check/random"
	"github.com/linattn/linattn/internal/checkpoint/safetensors"
	"github.com/linattn/linattn/internal/test/folder"
	"github.com/linattn/linattn/model"
	"github.com/linattn/linattn/nn"
	"github.com/linattn/linattn/pool"
	"github.com/linattn/linattn/tensor"
)

// adapters has those that PEFT wrote. testdata/adapters.py says what lies beside each.
const adapters = "testdata/adapters/"

// eachAdapter tests each of them, given the folders of its base and of itself.
func eachAdapter(t *testing.T, test func(t *testing.T, base, dir string)) {
	folders, err := os.ReadDir(adapters)
	require.NoError(t, err)
	require.NotEmpty(t, folders)
	for _, f := range folders {
		base, _, _ := strings.Cut(f.Name(), ".")
		t.Run(f.Name(), func(t *testing.T) { test(t, served+base, adapters+f.Name()) })
	}
}

func fromPEFT(t *testing.T, dir string) fixture { return readFixture(t, dir+"/expected.safetensors") }

func mustLoadAdapter(t *testing.T, base, dir string, opt Options) *Model {
	m, err := LoadAdapter(base, dir, opt)
	require.NoError(t, err)
	return m
}

// servedLogits returns those that package model gives for the last example of the fixed batch.
func servedLogits(t *testing.T, dir string, opt model.Options) []float32 {
	m, err := model.Load(dir, opt)
	require.NoError(t, err)
	tokens := fixedBatch(t)[2].Tokens
	logits := tensor.New[float32](len(tokens), m.Vocabulary())
	require.NoError(t, m.ServeAll(t.Context(), logits, [][]int{tokens}, m.NewStates(0), nowhere))
	return logits.Data()
}

var nowhere = pool.Route{From: []int{pool.None}, To: []int{pool.None}}

// requireLogits holds each logit within 5e-5 of another, and so fails on any NaN.
func requireLogits(t *testing.T, want, got []float32) {
	t.Helper()
	require.Len(t, got, len(want))
	var worst float64
	for i := range want {
		worst = max(worst, math.Abs(float64(got[i]-want[i])))
	}
	require.True(t, worst <= 5e-5, "a logit is off by %.3g", worst)
	t.Logf("the logits are within %.2g", worst)
}

// savedGradients returns an adapter's gradients as a file would have them, by saving them in place of its values.
func savedGradients(t *testing.T, m *Model) fixture {
	for _, p := range m.Parameters() {
		copy(p.Value.Data(), p.Gradient.Data())
	}
	return readFixture(t, saved(t, m)+"/adapter_model.safetensors")
}

func requireGradientsOfPEFT(t *testing.T, base, dir string, opt Options) {
	want, m := fromPEFT(t, dir), mustLoadAdapter(t, base, dir, opt)
	require.InDelta(t, want.floats(t, "loss")[0], mustBackward(t, m, fixedBatch(t)), 1e-5)
	got := savedGradients(t, m)
	require.Len(t, got, len(want)-2)
	for name, entry := range got {
		require.Equal(t, safetensors.F32, entry.Type)
		require.Equal(t, want["gradient/"+name].Shape, entry.Shape, name)
		requireClose(t, want.floats(t, "gradient/"+name), got.floats(t, name), 1e-4, name)
	}
}

func TestAdaptersMatchPEFT(t *testing.T) {
	eachAdapter(t, func(t *testing.T, base, dir string) {
		want := fromPEFT(t, dir).floats(t, "logits")
		requireLogits(t, want, servedLogits(t, base, model.Options{Adapter: dir}))
		requireGradientsOfPEFT(t, base, dir, Options{})
		requireGradientsOfPEFT(t, base, dir, Options{KeepActivations: true})
	})
}

// trainedAdapter returns a new adapter whose B is no longer 0.
func trainedAdapter(t *testing.T, base string, adapter AdapterOptions, opt Options) *Model {
	m, err := NewAdapter(base, adapter, opt)
	require.NoError(t, err)
	r := rand.New(rand.NewPCG(1, 2))
	for _, p := range m.Parameters() {
		if strings.Contains(p.Name, "lora_B") {
			copy(p.Value.Data(), random.Fill(r, random.Uniform(-0.2, 0.2), len(p.Value.Data())).Data())
		}
	}
	return m
}

func saved(t *testing.T, m *Model) string {
	dir := t.TempDir()
	require.NoError(t, m.Save(dir))
	return dir
}

// targetsOf returns the modules of an adapter, by their names within a layer.
func targetsOf(m *Model) (names []string) {
	for _, p := range m.Parameters() {
		names = append(names, regexp.MustCompile(`layers\.\d+\.(.*)\.lora_`).FindStringSubmatch(p.Name)[1])
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func TestDefaultTargetsIncludeTheRecurrentLayers(t *testing.T) {
	attention := " self_attn.k_proj self_attn.o_proj self_attn.q_proj self_attn.v_proj"
	for base, want := range map[string]string{
		"qwen3_5": "linear_attn.in_proj_qkv linear_attn.in_proj_z linear_attn.out_proj " +
			"mlp.down_proj mlp.gate_proj mlp.up_proj" + attention,
		"granite-experts": "mamba.in_proj mamba.out_proj" + attention + " shared_mlp.input_linear shared_mlp.output_linear",
		"falcon_h1":       "feed_forward.down_proj feed_forward.gate_proj feed_forward.up_proj mamba.in_proj" + attention,
		"mamba2":          "mixer.in_proj",
		"nemotron_h":      "mixer.down_proj mixer.in_proj mixer.k_proj mixer.o_proj mixer.q_proj mixer.up_proj mixer.v_proj",
	} {
		m, err := NewAdapter(served+base, AdapterOptions{}, Options{})
		require.NoError(t, err)
		require.Equal(t, strings.Fields(want), targetsOf(m), base)
	}
}

func TestANewAdapterHasTheNamesOfPEFT(t *testing.T) {
	eachAdapter(t, func(t *testing.T, base, dir string) {
		if strings.Contains(filepath.Base(dir), ".") {
			return // It has only some of the targets.
		}
		theirs := readFixture(t, dir+"/adapter_model.safetensors")
		for _, p := range trainedAdapter(t, base, AdapterOptions{Rank: 2}, Options{}).Parameters() {
			require.Equal(t, theirs[p.Name].Shape, p.Value.Shape(), p.Name)
		}
	})
}

// PEFT applies nothing, and raises no error, if a class has an adapter's targets but not the names of its tensors.
func TestANewAdapterTargetsWholeNames(t *testing.T) {
	dir := saved(t, trainedAdapter(t, qwen35, AdapterOptions{Targets: []string{"1.mlp.up_proj"}}, Options{}))
	text, err := os.ReadFile(dir + "/adapter_config.json")
	require.NoError(t, err)
	require.Regexp(t, `"target_modules": \[\s*"model.language_model.layers.1.mlp.up_proj"\s*\]`, string(text))
}

// Merged weights are multiplied by other code, so they also check the families that transformers lacks.
func TestAnAdapterIsItsBaseAtFirstAndItsMergedModelLater(t *testing.T) {
	eachModel(t, func(t *testing.T, dir string) {
		m, err := NewAdapter(dir, AdapterOptions{Rank: 3}, Options{})
		require.NoError(t, err)
		base := expected(t, dir).floats(t, "loss")[0]
		require.InDelta(t, base, mustBackward(t, m, fixedBatch(t)), 1e-5)

		m = trainedAdapter(t, dir, AdapterOptions{Rank: 3}, Options{})
		loss := mustBackward(t, m, fixedBatch(t))
		require.Greater(t, math.Abs(loss-float64(base)), 1e-4)
		merged, err := Merge(dir, saved(t, m), Options{})
		require.NoError(t, err)
		mergedLoss, err := merged.Loss(t.Context(), fixedBatch(t))
		require.NoError(t, err)
		require.InDelta(t, loss, mergedLoss, 1e-5)
	})
}

func TestMergingMatchesPEFT(t *testing.T) {
	eachAdapter(t, func(t *testing.T, base, dir string) {
		merged, err := Merge(base, dir, Options{})
		require.NoError(t, err)
		requireLogits(t, fromPEFT(t, dir).floats(t, "logits"), servedLogits(t, saved(t, merged), model.Options{}))
	})
}

func TestMergingKeepsTheTensorsThatAreNotRun(t *testing.T) {
	base := folder.CopyOf(t, qwen35).Set("mtp.layers.0.mlp.up_proj.weight", folder.Vector(1, 2)).Dir
	merged, err := Merge(base, adapters+"qwen3_5", Options{})
	require.NoError(t, err)
	want, got := readFixture(t, base+"/model.safetensors"), readFixture(t, saved(t, merged)+"/model.safetensors")
	require.ElementsMatch(t, slices.Collect(maps.Keys(want)), slices.Collect(maps.Keys(got)))
	require.Equal(t, []float32{1, 2}, got.floats(t, "mtp.layers.0.mlp.up_proj.weight"))
}

const quantised = served + "gguf/quantised-00001-of-00003.gguf"

// The update here is far smaller than the step between two quantised weights.
func TestASmallUpdateSurvivesQuantisedWeights(t *testing.T) {
	dir := saved(t, trainedAdapter(t, quantised, AdapterOptions{Rank: 2, Alpha: 2e-3}, Options{}))
	base := servedLogits(t, quantised, model.Options{})
	change := func(logits []float32) []float32 {
		for i := range logits {
			logits[i] -= base[i]
		}
		return logits
	}
	want := change(servedLogits(t, quantised, model.Options{Adapter: dir}))
	require.Greater(t, slices.Max(want), float32(1e-4))
	merged, err := Merge(quantised, dir, Options{})
	require.NoError(t, err)
	requireClose(t, want, change(servedLogits(t, saved(t, merged), model.Options{})), 0.02, "the change")
}

// The converter reorders Qwen3.5's value heads and Llama's rotary pairs, and cuts some projections in two.
func TestAnAdapterIsTheSameOnAGGUFFile(t *testing.T) {
	for file, original := range map[string]string{
		"llama": "llama", "qwen3_5": "qwen3_5", "qwen3_5_moe": "qwen3_5_moe", "granite-experts": "granite-experts",
		"qwen3_next": "gguf/qwen3_next", "nemotron_h-latent": "nemotron_h-latent",
		"quantised-00001-of-00003": "gguf/quantised", // Only this one has heads to reorder.
	} {
		t.Run(file, func(t *testing.T) {
			dir := adapters + original
			file, original := served+"gguf/"+file+".gguf", served+original
			if !exists(dir) {
				dir = saved(t, trainedAdapter(t, original, AdapterOptions{Rank: 2}, Options{}))
			}
			opt := model.Options{Adapter: dir}
			requireLogits(t, servedLogits(t, original, opt), servedLogits(t, file, opt))

			var gradients []fixture
			for _, base := range []string{original, file} {
				m := mustLoadAdapter(t, base, dir, Options{})
				mustBackward(t, m, fixedBatch(t))
				gradients = append(gradients, savedGradients(t, m))
			}
			for name := range gradients[0] {
				requireClose(t, gradients[0].floats(t, name), gradients[1].floats(t, name), 1e-4, name)
			}
		})
	}
}

func TestTheGradientPassesThroughARoundedBase(t *testing.T) {
	const base, dir = served + "llama", adapters + "llama"
	flat := func(p nn.Precision) (all []float32) {
		m := mustLoadAdapter(t, base, dir, Options{Precision: p})
		mustBackward(t, m, fixedBatch(t))
		for _, p := range m.Parameters() {
			all = append(all, p.Gradient.Data()...)
		}
		return all
	}
	exact := flat(nn.Float32)
	for precision, bound := range map[nn.Precision]float64{nn.Int8: 0.05, nn.Int4: 0.5} {
		rounded := flat(precision)
		require.NotEqual(t, exact, rounded)
		requireClose(t, exact, rounded, bound, precision.String())
	}
}

// A base is rounded to suit its activations, and those must not depend on the adapter that it is loaded with.
func TestAResumedAdapterHasTheSameBits(t *testing.T) {
	for base, targets := range map[string][]string{
		served + "qwen3_5_moe": {"out_proj", "q_proj", "experts.gate_up_proj", "experts.down_proj"},
		quantised:              nil,
	} {
		adapter := AdapterOptions{Rank: 3, Targets: targets}
		for _, precision := range []nn.Precision{nn.Float32, nn.Int8, nn.Int4} {
			unbroken := trainedAdapter(t, base, adapter, Options{Precision: precision, Workers: 1})
			resumed := mustLoadAdapter(t, base, saved(t, unbroken), Options{Precision: precision, KeepActivations: true, Workers: 3})
			require.Equal(t, values(unbroken), values(resumed))
			require.Equal(t, mustBackward(t, unbroken, fixedBatch(t)), mustBackward(t, resumed, fixedBatch(t)))
			require.Equal(t, gradients(unbroken), gradients(resumed))
		}
	}
}

func TestAnAdapterLearns(t *testing.T) {
	m, err := NewAdapter(qwen35, AdapterOptions{}, Options{Precision: nn.Int8})
	require.NoError(t, err)
	optimiser, err := NewAdamW(m, AdamWOptions{})
	require.NoError(t, err)
	var losses []float64
	for range 30 {
		losses = append(losses, mustBackward(t, m, fixedBatch(t)[2:]))
		_, err := optimiser.Step(0.01)
		require.NoError(t, err)
	}
	require.Less(t, losses[len(losses)-1], losses[0]/3)
}

func TestBadAdapterOptions(t *testing.T) {
	for message, adapter := range map[string]AdapterOptions{
		"the rank is -1":            {Rank: -1},
		"α is NaN":                  {Alpha: math.NaN()},
		`target "proj" is no`:       {Targets: []string{"q_proj", "proj"}},
		`target "lm_head" is no`:    {Targets: []string{"lm_head"}},
		"[linear_attn.in_proj_a li": {Targets: []string{"conv1d"}},
	} {
		_, err := NewAdapter(qwen35, adapter, Options{})
		require.ErrorContains(t, err, message)
	}
	_, err := Load(qwen35, Options{Precision: nn.Int8})
	require.ErrorContains(t, err, "want float32 unless only an adapter is trained")
	_, err = NewAdapter(qwen35, AdapterOptions{}, Options{Recompute: true, KeepActivations: true})
	require.ErrorContains(t, err, "both set")
}

func TestSavingInTheCheckpointsType(t *testing.T) {
	m, dir := mustLoad(t, qwen35, Options{}), t.TempDir()
	require.NoError(t, m.Save(dir))
	require.NoError(t, m.SaveRounded(dir))
	want, got := readFixture(t, qwen35+"/model.safetensors"), readFixture(t, dir+"/model.safetensors")
	require.Len(t, got, len(want))
	for name, entry := range want {
		require.Equal(t, entry.Type, got[name].Type, name)
		require.Equal(t, want.floats(t, name), got.floats(t, name), name)
	}
	config, err := os.ReadFile(dir + "/config.json")
	require.NoError(t, err)
	require.Contains(t, string(config), `"dtype": "bfloat16"`)
	require.NotContains(t, string(config), `"dtype": "float32"`)

	halves := resized(t, `"dtype": "float16"`, Options{})
	require.NoError(t, halves.SaveRounded(dir+"/new"))
	const head = "lm_head.weight"
	require.Equal(t, safetensors.F16, readFixture(t, dir+"/new/model.safetensors")[head].Type)
	find(t, halves, head).Value.Data()[0] = 1e5
	require.ErrorContains(t, halves.SaveRounded(dir+"/new"), head+" has a weight beyond")
}

var python = flag.String("python", "", "a Python with torch, transformers and peft, which then loads new adapters")

func TestPEFTLoadsOurAdapters(t *testing.T) {
	if *python == "" {
		t.Skip("needs -python")
	}
	args := []string{"-B", "testdata/adapters.py"}
	ours := map[string][]float32{} // by the file for PEFT's
	add := func(base string, targets ...string) {
		dir := saved(t, trainedAdapter(t, base, AdapterOptions{Rank: 3, Targets: targets}, Options{}))
		out := filepath.Join(dir, filepath.Base(base)+".safetensors")
		args = append(args, base, dir, out)
		ours[out] = servedLogits(t, base, model.Options{Adapter: dir})
	}
	folders, err := os.ReadDir(adapters)
	require.NoError(t, err)
	for _, f := range folders {
		if !strings.Contains(f.Name(), ".") {
			add(served + f.Name())
		}
	}
	add(served+"kimi_linear", "f_a_proj", "b_proj", "gate", "gate_up_proj", "down_proj")
	add(served+"qwen3_next", "in_proj_ba", "gate_up_proj")
	add(served+"granite-experts", "router", "experts.down_proj")

	output, err := exec.CommandContext(t.Context(), *python, args...).CombinedOutput()
	require.NoError(t, err, "%s", output)
	for out, got := range ours {
		t.Run(filepath.Base(out), func(t *testing.T) { requireLogits(t, readFixture(t, out).floats(t, "logits"), got) })
	}
}
