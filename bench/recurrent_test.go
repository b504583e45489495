package bench

import (
	"bytes"
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/linattn/linattn/internal/check/rules"
	"github.com/linattn/linattn/internal/checkpoint"
	"github.com/linattn/linattn/internal/checkpoint/safetensors"
	"github.com/linattn/linattn/internal/family"
	"github.com/linattn/linattn/internal/graph"
	"github.com/linattn/linattn/internal/rule"
	"github.com/linattn/linattn/internal/simd"
	"github.com/linattn/linattn/internal/test/testkit"
	"github.com/linattn/linattn/nn"
	"github.com/linattn/linattn/tensor"
)

type configKeys = map[string]any

// recurrentModels have no softmax layer, and the sizes of published models.
var recurrentModels = []struct {
	name   string
	rule   *rule.Rule
	config configKeys
}{
	{"GLA-340M", graph.GLA, configKeys{"model_type": "gla", "hidden_size": 1024, "num_heads": 4}},
	{"RWKV7-0.4B", graph.DPLR, configKeys{
		"model_type": "rwkv7", "hidden_size": 1024, "vocab_size": 65536, "v_low_rank_dim": 32,
	}},
}

// A randomModel is the folder of an untrained model in bfloat16.
type randomModel struct {
	dir string

	// flops is the credit for a token: two for each weight of the layers' matrices, and the operators' products.
	flops float64

	// stepBytes is the size of the weights that a step reads, which leaves out an embedding that is not the head.
	stepBytes int
}

// eachRecurrentModel runs a benchmark on each of the models, with some keys that replace those of its config.
func eachRecurrentModel(b *testing.B, replaced configKeys, benchmark func(*testing.B, randomModel)) {
	for _, m := range recurrentModels {
		config := maps.Clone(m.config)
		maps.Copy(config, replaced)
		b.Run(m.name, func(b *testing.B) { benchmark(b, writeRandomModel(b, config, m.rule)) })
	}
}

func writeRandomModel(b *testing.B, config configKeys, r *rule.Rule) randomModel {
	m := randomModel{dir: b.TempDir()}
	text, err := json.Marshal(config)
	must(b, err)
	must(b, os.WriteFile(filepath.Join(m.dir, "config.json"), text, 0o666))
	untrained, err := checkpoint.Load(m.dir, func(source *checkpoint.Source) (*family.Model, error) {
		return family.New(source, 1, graph.Options{Kernels: simd.Fastest(), Trainable: true})
	})
	must(b, err)

	isTied := untrained.Embedding == untrained.ModelSettings.Head
	file := safetensors.File{Tensors: map[string]safetensors.Entry{}}
	for _, param := range untrained.Params {
		values, err := tensor.FromSlice(param.Value, param.Shape...)
		must(b, err)
		file.Tensors[param.Name] = safetensors.FromTensor(tensor.Convert[tensor.BFloat16](values))

		if isTied || param.Name != untrained.Embedding+".weight" {
			m.stepBytes += 2 * len(param.Value)
		}
		if param.Kind == graph.MatrixKind && strings.Contains(param.Name, ".layers.") {
			m.flops += 2 * float64(len(param.Value))
		}
	}
	for _, state := range untrained.Layout.States {
		if shape := state.Shape; state.Name == "state" {
			m.flops += 2 * float64(rules.Of(r).Products.Forward*shape[0]*shape[1]*shape[2])
		}
	}
	must(b, file.Write(weightsFile(m.dir)))
	return m
}

func (m randomModel) load(b *testing.B, p nn.Precision, slots int) language {
	l := loadLanguage(b, m.dir, p, slots)
	l.flops = m.flops
	return l
}

// BenchmarkRecurrentPrompt is [BenchmarkModelPrompt] for the models that have no softmax layer.
func BenchmarkRecurrentPrompt(b *testing.B) {
	eachRecurrentModel(b, nil, func(b *testing.B, m randomModel) {
		eachPrecision(b, func(b *testing.B, p nn.Precision) { measure(b, m.load(b, p, 1).prompting()) })
	})
}

// BenchmarkRecurrentStep is [BenchmarkModelStep] for them.
func BenchmarkRecurrentStep(b *testing.B) {
	eachRecurrentModel(b, nil, func(b *testing.B, m randomModel) {
		eachPrecision(b, func(b *testing.B, p nn.Precision) { m.load(b, p, 1).compareStepWithReading(m.stepBytes, p) })
	})
}

// BenchmarkRecurrentPosition divides the time of a step after 100,000 tokens by that of one after 100, in a small
// model. It does the same for the size of the saved slot, and for all the memory that is in use.
func BenchmarkRecurrentPosition(b *testing.B) {
	small := configKeys{"hidden_size": 256, "num_hidden_layers": 2, "vocab_size": 1000}
	eachRecurrentModel(b, small, func(b *testing.B, m randomModel) {
		l := m.load(b, nn.Float32, 2)
		early := l.stepping(100, 0)
		earlyHeap := float64(testkit.LiveHeap())
		late := l.stepping(100_000, 1)
		lateHeap := float64(testkit.LiveHeap())

		compare(b, late, early)
		b.ReportMetric(lateHeap/earlyHeap, "heap-ratio")
		b.ReportMetric(l.savedBytes(1)/l.savedBytes(0), "slot-ratio")
	})
}

func (l language) savedBytes(slot int) float64 {
	var file bytes.Buffer
	must(l.b, l.states.Save(&file, slot))
	return float64(file.Len())
}
