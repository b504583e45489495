package train

import (
	"bytes"
	"flag"
	"math"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/linattn/linattn/gla"
)

// mustAdamW returns an optimiser with the options that testdata/fixtures.py has.
func mustAdamW(t *testing.T, m *Model) *AdamW {
	o, err := NewAdamW(m, AdamWOptions{Beta1: 0.8, Beta2: 0.95, Epsilon: 1e-5, WeightDecay: 0.3, MaxNorm: 0.7})
	require.NoError(t, err)
	return o
}

func mustStep(t *testing.T, o *AdamW, learningRate float64) float64 {
	norm, err := o.Step(learningRate)
	require.NoError(t, err)
	return norm
}

// trainUpTo takes the steps of testdata/fixtures.py, until there have been so many.
func trainUpTo(t *testing.T, o *AdamW, steps int) (losses, norms []float32) {
	batch := fixedBatch(t)
	for o.Steps() < steps {
		losses = append(losses, float32(mustBackward(t, o.model, batch)))
		norms = append(norms, float32(mustStep(t, o, 0.005-0.0002*float64(o.Steps()))))
	}
	return losses, norms
}

func savedState(t *testing.T, o *AdamW) []byte {
	var saved bytes.Buffer
	require.NoError(t, o.Save(&saved))
	return saved.Bytes()
}

func TestTenStepsMatchPyTorch(t *testing.T) {
	m := mustLoad(t, qwen3Next, Options{})
	losses, norms := trainUpTo(t, mustAdamW(t, m), 10)
	want := readFixture(t, "testdata/adamw.safetensors")
	requireClose(t, want.floats(t, "losses"), losses, 1e-5, "the losses")
	requireClose(t, want.floats(t, "norms"), norms, 1e-4, "the norms")
	for name, value := range values(m) {
		requireClose(t, want.floats(t, name), value, 1e-4, name)
	}
}

func TestResumedRunHasTheSameBits(t *testing.T) {
	isNorm := func(name string) bool { return strings.Contains(name, "norm") }
	unbroken := mustLoad(t, qwen35, Options{})
	o := mustAdamW(t, unbroken)
	unbroken.Freeze(isNorm) // so that the parameters have had different numbers of steps
	trainUpTo(t, o, 2)
	unbroken.Freeze(nil)
	trainUpTo(t, o, 3)
	dir, state := t.TempDir(), savedState(t, o)
	require.NoError(t, unbroken.Save(dir))
	trainUpTo(t, o, 5)

	resumed := mustLoad(t, dir, Options{})
	o = mustAdamW(t, resumed)
	require.NoError(t, o.Restore(bytes.NewReader(state)))
	require.Equal(t, 3, o.Steps())
	trainUpTo(t, o, 5)
	require.Equal(t, values(unbroken), values(resumed))
}

var writeState = flag.Bool("write-state", false, "write the kept optimiser, which only a new version may do")

// The kept state has had a step with gradients of 2⁻⁴ and a learning rate of 0, so it fits the
// checkpoint's own weights. Every later release must read it.
func TestKeptStateStillOpens(t *testing.T) {
	const path = "testdata/adamw-1.safetensors"
	m := mustLoad(t, qwen3Next, Options{})
	m.Freeze(func(name string) bool { return !strings.Contains(name, "layers.0.linear_attn") })
	for _, p := range m.trained() {
		for i := range p.Gradient.Data() {
			p.Gradient.Data()[i] = 0x1p-4
		}
	}
	opt := AdamWOptions{Beta1: 0.5, Beta2: 0.75}
	fresh, err := NewAdamW(m, opt)
	require.NoError(t, err)
	mustStep(t, fresh, 0)
	if *writeState {
		require.NoError(t, os.WriteFile(path, savedState(t, fresh), 0o666))
	}

	kept, err := os.ReadFile(path)
	require.NoError(t, err)
	restored, err := NewAdamW(m, opt)
	require.NoError(t, err)
	require.NoError(t, restored.Restore(bytes.NewReader(kept)))
	require.Equal(t, 1, restored.Steps())
	require.Equal(t, savedState(t, fresh), savedState(t, restored))
}

func TestRestoreRefusesOtherStates(t *testing.T) {
	o := mustAdamW(t, mustLoad(t, qwen3Next, Options{}))
	trainUpTo(t, o, 1)
	earlier := savedState(t, o)
	trainUpTo(t, o, 2)
	state := savedState(t, o)
	later := bytes.Replace(state, []byte(`"version":"1"`), []byte(`"version":"2"`), 1)
	damaged := bytes.Clone(state)
	damaged[len(damaged)-1] ^= 1

	for message, bad := range map[string][]byte{
		"the optimiser was saved from other weights": earlier,
		"the saved optimiser is damaged":             damaged,
		`the saved optimiser has version "2"`:        later,
		"ends at byte":                               state[:len(state)-1],
	} {
		require.ErrorContains(t, o.Restore(bytes.NewReader(bad)), message)
		require.Equal(t, state, savedState(t, o))
	}
}

func TestStepSparesFrozenParameters(t *testing.T) {
	const frozen = "lm_head.weight"
	m := mustLoad(t, qwen3Next, Options{})
	before := values(m)
	m.Freeze(func(name string) bool { return name == frozen })
	trainUpTo(t, mustAdamW(t, m), 1)
	for name, value := range values(m) {
		require.Equal(t, name == frozen, slices.Equal(before[name], value), name)
	}
}

func TestFailedStepChangesNothing(t *testing.T) {
	const name = "model.norm.weight"
	m := mustLoad(t, qwen3Next, Options{})
	o, err := NewAdamW(m, AdamWOptions{})
	require.NoError(t, err)
	trainUpTo(t, o, 1)
	mustBackward(t, m, fixedBatch(t))
	weights, state := values(m), savedState(t, o)

	_, err = o.Step(math.NaN())
	require.ErrorIs(t, err, gla.ErrOption)
	for _, bad := range []float64{math.NaN(), math.Inf(-1), 1e30} {
		find(t, m, name).Gradient.Set(float32(bad), 3)
		_, err = o.Step(0.1)
		require.ErrorContains(t, err, name)
	}
	require.Equal(t, weights, values(m))
	require.Equal(t, state, savedState(t, o))

	// Clipping rescues a gradient that is only huge.
	require.InEpsilon(t, 1e30, mustStep(t, mustAdamW(t, m), 0.1), 1e-6)
	require.NoError(t, m.checkValues())
}

func TestStepRefusesToDecayMoreThanAWholeWeight(t *testing.T) {
	m := mustLoad(t, qwen3Next, Options{})
	mustBackward(t, m, fixedBatch(t))
	weights, before := values(m), gradients(m)

	// The first would flip the sign of each weight, and the second would make it infinite.
	for _, decay := range []float64{3, 1e40} {
		o, err := NewAdamW(m, AdamWOptions{WeightDecay: decay})
		require.NoError(t, err)
		_, err = o.Step(0.5)
		require.ErrorIs(t, err, gla.ErrOption)
		require.ErrorContains(t, err, "WeightDecay")
		require.Zero(t, o.Steps())
	}
	require.Equal(t, weights, values(m))
	require.Equal(t, before, gradients(m))
}

func TestBadOptions(t *testing.T) {
	m := mustLoad(t, qwen3Next, Options{})
	for name, opt := range map[string]AdamWOptions{
		"Beta1":       {Beta1: 1},
		"Beta2":       {Beta2: -0.1},
		"Epsilon":     {Epsilon: 1e-60},
		"WeightDecay": {WeightDecay: math.NaN()},
		"MaxNorm":     {MaxNorm: -1},
	} {
		_, err := NewAdamW(m, opt)
		require.ErrorIs(t, err, gla.ErrOption)
		require.ErrorContains(t, err, name)
	}
	_, err := Load(qwen3Next, Options{Workers: -1})
	require.ErrorIs(t, err, gla.ErrOption)
}

func TestAnAdaptersOptimiserBelongsToItsBase(t *testing.T) {
	otherBase := t.TempDir()
	whole := mustLoad(t, qwen3Next, Options{})
	find(t, whole, "model.norm.weight").Value.Data()[0]++
	require.NoError(t, whole.Save(otherBase))
	optimiserOn := func(base string) *AdamW {
		m, err := NewAdapter(base, AdapterOptions{}, Options{})
		require.NoError(t, err)
		return mustAdamW(t, m)
	}

	var saved bytes.Buffer
	require.NoError(t, optimiserOn(qwen3Next).Save(&saved))
	require.NoError(t, optimiserOn(qwen3Next).Restore(bytes.NewReader(saved.Bytes())))
	require.ErrorContains(t, optimiserOn(otherBase).Restore(&saved), "from other weights")
}
