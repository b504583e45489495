package model_test

import (
	"bytes"
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/linattn/linattn/internal/checkpoint"
	"github.com/linattn/linattn/internal/test/folder"
	"github.com/linattn/linattn/internal/test/gguftest"
	"github.com/linattn/linattn/model"
	"github.com/linattn/linattn/ref"
	"github.com/linattn/linattn/tensor"
	"github.com/linattn/linattn/train"
)

// A conversion says how testdata/gguf_fixtures.py has made a GGUF file from a folder.
type conversion struct {
	Folder string
	Config json.RawMessage // keys that it has changed
	Drop   string          // matches the tensors that it has left out
}

func (c conversion) original(t *testing.T) string {
	original := copyOf(t, c.Folder)
	if c.Config != nil {
		original.Add(string(bytes.Trim(c.Config, "{}")))
	}
	if c.Drop != "" {
		dropped := regexp.MustCompile(c.Drop)
		original.EditTensors(func(tensors folder.Tensors) {
			for name := range maps.Keys(tensors) {
				if dropped.MatchString(name) {
					delete(tensors, name)
				}
			}
		})
	}
	return original.Dir
}

const (
	firstPart  = "testdata/gguf/quantised-00001-of-00003.gguf"
	secondPart = "testdata/gguf/quantised-00002-of-00003.gguf"
)

func ggufNamed(name string) string {
	if name == "quantised" {
		return firstPart
	}
	return filepath.Join("testdata", "gguf", name+".gguf")
}

func ggufBytes(t testing.TB, name string) []byte {
	content, err := os.ReadFile(ggufNamed(name))
	require.NoError(t, err)
	return content
}

func ggufConversions(t testing.TB) (conversions map[string]conversion) {
	require.NoError(t, checkpoint.ReadJSON("testdata/gguf/cases.json", &conversions))
	require.NotEmpty(t, conversions)
	return conversions
}

func someLogits(t *testing.T, path string) *matrix {
	t.Helper()
	m, err := model.Load(path, model.Options{})
	require.NoError(t, err)
	tokens := make([]int, 40)
	for i := range tokens {
		tokens[i] = (i*i + 3*i) % m.Vocabulary()
	}
	logits := tensor.New[float32](len(tokens), m.Vocabulary())
	require.NoError(t, m.ServeAll(t.Context(), logits, [][]int{tokens}, m.NewStates(0), between(none, none)))
	return logits
}

func requireSameModel(t *testing.T, got, want string) {
	t.Helper()
	diff, err := ref.Compare(someLogits(t, got), tensor.Convert[float64](someLogits(t, want)), 0)
	require.NoError(t, err)
	require.LessOrEqual(t, diff.Max(), tolerance)
}

func TestGGUFHasTheLogitsOfItsFolder(t *testing.T) {
	for name, c := range ggufConversions(t) {
		t.Run(name, func(t *testing.T) { requireSameModel(t, ggufNamed(name), c.original(t)) })
	}
}

func TestAModelFromGGUFCanBeSavedAfterTraining(t *testing.T) {
	for _, name := range []string{"quantised", "llama", "granite-experts", "rwkv7"} {
		trainable, err := train.Load(ggufNamed(name), train.Options{})
		require.NoError(t, err)
		dir := t.TempDir()
		require.NoError(t, trainable.Save(dir))
		requireSameModel(t, dir, ggufNamed(name))
	}
}

func TestPartsOfGGUF(t *testing.T) {
	requireSameModel(t, secondPart, firstPart)

	dir := t.TempDir()
	first, second := filepath.Join(dir, filepath.Base(firstPart)), filepath.Join(dir, filepath.Base(secondPart))
	require.NoError(t, os.WriteFile(first, ggufBytes(t, "quantised"), 0o600))
	requireRefusal(t, dir, "is a GGUF file, which is loaded by its own path")
	requireRefusal(t, first, filepath.Base(secondPart))
	require.NoError(t, os.WriteFile(second, ggufBytes(t, "quantised"), 0o600))
	requireRefusal(t, first, "split.no is 0, but the file's name makes it 1")
	requireRefusal(t, gguftest.Save(t, ggufBytes(t, "quantised")), "split.count is 3")
}

func requireRefusal(t *testing.T, path, cause string) {
	t.Helper()
	_, err := model.Load(path, model.Options{})
	require.ErrorContains(t, err, cause)
}

// editedGGUF returns a copy of a file with more keys, in which names are replaced by others of the same length.
func editedGGUF(t *testing.T, name string, keys gguftest.Keys, oldAndNew ...string) string {
	content := ggufBytes(t, name)
	for i := 0; i < len(oldAndNew); i += 2 {
		require.Contains(t, string(content), oldAndNew[i])
		content = bytes.ReplaceAll(content, []byte(oldAndNew[i]), []byte(oldAndNew[i+1]))
	}
	return gguftest.Save(t, gguftest.WithKeys(content, keys))
}

func TestWhatWouldChangeTheLogitsOfGGUFIsRefused(t *testing.T) {
	for key, value := range map[string]any{
		"llama.attention.sliding_window": 8,
		"llama.attention.causal":         false,
		"llama.final_logit_softcapping":  float32(30),
		"llama.rope.scaling.type":        "longrope",
		"llama.expert_count":             8,
		"llama.nextn_predict_layers":     2,
		"prism.hadamard.version":         1,
	} {
		requireRefusal(t, editedGGUF(t, "llama", gguftest.Keys{key: value}), key+" is ")
	}
	requireRefusal(t, editedGGUF(t, "llama", nil, "llama", "gemma"), "general.architecture is gemma")
	requireRefusal(t, editedGGUF(t, "llama", nil, "rope_freqs", "rope_other"), "has the tensor rope_other.weight")
	requireRefusal(t, editedGGUF(t, "llama", nil, "blk.1.ffn_up", "blk.9.ffn_up"), "no tensor blk.1.ffn_up.weight")

	// The type follows a name, the number of axes, and their two lengths.
	content := ggufBytes(t, "llama")
	const name, iq3XXS = "blk.0.ffn_down.weight", 18
	content[bytes.Index(content, []byte(name))+len(name)+4+2*8] = iq3XXS
	requireRefusal(t, gguftest.Save(t, content),
		name+" has the type IQ3_XXS, which is not supported; download the model as Q3_K_M")
}

func TestWhatCannotChangeTheLogitsOfGGUFIsAccepted(t *testing.T) {
	// This has a layer for drafts without its tensors, and ollama's keys.
	edited := editedGGUF(t, "qwen3_5", gguftest.Keys{
		"qwen35.block_count":              4,
		"qwen35.nextn_predict_layers":     1,
		"qwen35.attention.sliding_window": 0,
		"qwen35.attention.head_count_kv":  []float32{1, 0, 1},
		"qwen35.mrope_sections":           []float32{1, 1, 1},
		"qwen35.vision.block_count":       2,
		"qwen35.split.count":              0,
		"qwen35.quantize.imatrix.file":    "imatrix.gguf",
	}, "qwen35.block_count", "other_.block_count", "qwen35.attention.head_count_kv", "other_.attention.head_count_kv")
	requireSameModel(t, edited, ggufNamed("qwen3_5"))
}

func TestQwen3NextUnderTheNameThatOllamaGivesIt(t *testing.T) {
	for _, name := range []string{"qwen3_next", "qwen3_next-older"} {
		requireSameModel(t, editedGGUF(t, name, nil, "qwen3next", "qwen35moe"), ggufNamed(name))
	}
}

func TestGGUFHasTheEndTokensThatTheConverterLeavesOut(t *testing.T) {
	const ordinary, control = 1, 3
	s, err := model.ReadSampling(editedGGUF(t, "llama", gguftest.Keys{
		"tokenizer.ggml.tokens":        []string{"<|eot_id|>", "<|eom_id|>", "</s>", "<|im_start|>"},
		"tokenizer.ggml.token_type":    []float32{control, control, ordinary, control},
		"tokenizer.ggml.eos_token_id":  0,
		"tokenizer.ggml.eos_token_ids": []float32{0, 7},
	}))
	require.NoError(t, err)
	require.Equal(t, []int{0, 1, 7}, s.EndTokens)

	edited := editedGGUF(t, "llama", gguftest.Keys{"tokenizer.ggml.eos_token_ids": []float32{-1}})
	requireRefusal(t, edited, "tokenizer.ggml.eos_token_ids is [-1]")
}

func TestSamplingOfGGUF(t *testing.T) {
	s, err := model.ReadSampling(editedGGUF(t, "llama", gguftest.Keys{
		"general.sampling.temp":          float32(0.6),
		"general.sampling.top_k":         20,
		"tokenizer.ggml.eos_token_id":    2,
		"tokenizer.ggml.eot_token_id":    5,
		"tokenizer.ggml.suppress_tokens": []float32{7},
	}))
	require.NoError(t, err)
	require.Equal(t, []int{2, 5}, s.EndTokens)
	require.Equal(t, 0.6, s.Temperature)
	require.Equal(t, 20, s.TopK)
	require.Contains(t, s.Bias, 7)

	s, err = model.ReadSampling(ggufNamed("llama"))
	require.NoError(t, err)
	require.Zero(t, s.Temperature)
}

// FuzzGGUF changes a few bytes of a header. Loading must then give an error or a model.
func FuzzGGUF(f *testing.F) {
	for name := range ggufConversions(f) {
		f.Add(name, uint16(400), []byte{1, 0})
	}
	f.Fuzz(func(t *testing.T, name string, at uint16, damage []byte) {
		if _, isKnown := ggufConversions(t)[name]; !isKnown {
			return
		}
		const headerBytes = 5000
		content := ggufBytes(t, name)
		copy(content[int(at)%min(headerBytes, len(content)):], damage)
		m, err := model.Load(gguftest.Save(t, content), model.Options{})
		require.NotEqual(t, m == nil, err == nil)
	})
}
