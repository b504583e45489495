package main

import (
	"encoding/csv"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/linattn/linattn/tokenizer"
	"github.com/linattn/linattn/train"
)

func chatLine(question, answer string) string {
	return fmt.Sprintf(`{"messages": [{"role": "user", "content": %q}, {"role": "assistant", "content": %q}]}`+"\n",
		question, answer)
}

// writeSums returns a file of so many texts, which differ in length.
func writeSums(t *testing.T, examples int) string {
	var lines string
	for n := range examples {
		lines += fmt.Sprintf(`{"text": "%d+%d=%d"}`+"\n", n*n, n, n*n+n)
	}
	return writeTemp(t, []byte(lines))
}

func newOutput(t *testing.T) string { return filepath.Join(t.TempDir(), "tuned") }

// trainArgs returns a command line that trains a model in a folder.
func trainArgs(model, data, out, flags string) []string {
	return append([]string{"train", model, data, "-o", out}, strings.Fields(flags)...)
}

func mustTrain(t *testing.T, model, data, out, flags string) (printed string) {
	t.Helper()
	return linattn(t, statusRight, trainArgs(model, data, out, flags)...)
}

// filesIn returns the content of each file under a folder, by its path there.
func filesIn(t *testing.T, dir string) map[string]string {
	files := map[string]string{}
	require.NoError(t, fs.WalkDir(os.DirFS(dir), ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := os.ReadFile(filepath.Join(dir, path))
		files[path] = string(data)
		return err
	}))
	return files
}

// lossesIn returns a column of a run's table, by the steps that have a value there.
func lossesIn(t *testing.T, dir, column string) map[int]float64 {
	rows, err := csv.NewReader(strings.NewReader(filesIn(t, dir)["losses.csv"])).ReadAll()
	require.NoError(t, err)
	values := map[int]float64{}
	for step, row := range rows[1:] {
		require.Equal(t, strconv.Itoa(step), row[0])
		if cell := row[slices.Index(rows[0], column)]; cell != "" {
			values[step], err = strconv.ParseFloat(cell, 64)
			require.NoError(t, err)
		}
	}
	return values
}

func untrainedFolder(t *testing.T) string {
	return chatFolderWith(t, map[string]string{"model.safetensors": ""})
}

func TestTrainTeachesAnswers(t *testing.T) {
	// An answer follows the prompt's empty thinking, so this template keeps that.
	template := strings.Replace(filesIn(t, chatFolder)["chat_template.jinja"], ".split('</think>')[-1]", "", 1)
	trained := chatFolderWith(t, map[string]string{"chat_template.jinja": template})
	untrained := chatFolderWith(t, map[string]string{"chat_template.jinja": template, "model.safetensors": ""})
	chats := func(cat, dog string) string {
		return writeTemp(t, []byte(chatLine("Cat?", "<think></think>"+cat)+chatLine("Dog?", "<think></think>"+dog)))
	}
	assertAnswers := func(cat, dog string, model ...string) {
		assert.Equal(t, cat, generateWith(append(model, "Cat?")...).answer(t))
		assert.Equal(t, dog, generateWith(append(model, "Dog?")...).answer(t))
	}

	adapter, whole, fresh := newOutput(t), newOutput(t), newOutput(t)
	assert.Contains(t, mustTrain(t, untrained, chats("Miaow.", "Woof!"), fresh, "-steps 40 -rate 0.03"), "from nothing")
	assertAnswers("Miaow.", "Woof!", fresh)
	mustTrain(t, trained, chats("Miaow.", "Woof!"), whole, "-steps 40 -rate 0.03 -full")
	assertAnswers("Miaow.", "Woof!", whole)

	// An adapter leaves the head as it is, and a random head cannot single out every token.
	assert.Contains(t, mustTrain(t, whole, chats("Woof!", "Miaow."), adapter, "-steps 40 -rate 0.01"), "-adapter "+adapter)
	assertAnswers("Woof!", "Miaow.", whole, "-adapter", adapter)

	assert.Len(t, filesIn(t, whole)["model.safetensors"], len(filesIn(t, trained)["model.safetensors"]))
	want := []string{"adapter_config.json", "adapter_model.safetensors", "losses.csv", "losses.svg", "training.json"}
	assert.Equal(t, want, slices.Sorted(maps.Keys(filesIn(t, adapter))))
}

func TestTrainAdaptsAGGUFFile(t *testing.T) {
	const quantised = "../../model/testdata/gguf/quantised-00001-of-00003.gguf"
	data, out := writeSums(t, 1), newOutput(t)
	assert.Contains(t, linattn(t, statusUnusable, trainArgs(quantised, data, out, "-full")...), "no tokenizer")
	mustTrain(t, quantised, data, out, "-steps 3 -rate 1e-3")
	assert.Less(t, lossesIn(t, out, "loss")[3], lossesIn(t, out, "loss")[1])
	generateWith(quantised, "-adapter", out, "-raw", "0+0").answer(t)
}

func TestTrainHoldsOutExamples(t *testing.T) {
	assert.Contains(t, mustTrain(t, chatFolder, writeSums(t, 39), newOutput(t), "-steps 1"), "39 to train on and 0 held out")

	out := newOutput(t)
	printed := mustTrain(t, chatFolder, writeSums(t, 40), out, "-epochs 1 -eval-every 2")
	assert.Contains(t, printed, "38 to train on and 2 held out")
	assert.Regexp(t, `step 5/5  loss \d+\.\d+  \d+ tokens/s  0s left  held out \d+\.\d+`, printed)
	assert.Equal(t, []int{0, 2, 4, 5}, slices.Sorted(maps.Keys(lossesIn(t, out, "held_out_loss"))))
	assert.Equal(t, 2, strings.Count(filesIn(t, out)["losses.svg"], "<polyline"))
}

func TestTheHeldOutLossIsTheMeanOfAllItsTokens(t *testing.T) {
	texts := []string{"1", "22+22", "A far longer text than the others"}
	tok, err := tokenizer.Load(chatFolder)
	require.NoError(t, err)
	var lines string
	var batch []train.Example
	for _, text := range texts {
		lines += fmt.Sprintf(`{"text": %q}`+"\n", text)
		batch = append(batch, train.Example{Tokens: tok.Encode(text + "<|im_end|>")})
	}
	m, err := train.Load(chatFolder, train.Options{})
	require.NoError(t, err)
	want, err := m.Loss(t.Context(), batch)
	require.NoError(t, err)

	out := newOutput(t)
	mustTrain(t, chatFolder, writeSums(t, 2), out, "-steps 1 -batch 2 -eval "+writeTemp(t, []byte(lines)))
	assert.InDelta(t, want, lossesIn(t, out, "held_out_loss")[0], 1e-5)
}

// At a rate that moves no weight, an example's loss tells which one it is.
func TestEachEpochHasEveryExampleInANewOrder(t *testing.T) {
	const examples, flags = 7, "-batch 1 -epochs 2 -hold-out 1 -rate 1e-30 -full -seed "
	data, out, reseeded := writeSums(t, examples+1), newOutput(t), newOutput(t)
	mustTrain(t, chatFolder, data, out, flags+"1")
	mustTrain(t, chatFolder, data, reseeded, flags+"2")
	losses := lossesIn(t, out, "loss")
	assert.NotEqual(t, losses, lossesIn(t, reseeded, "loss"))

	var first, second []float64
	for step := 1; step <= examples; step++ {
		first, second = append(first, losses[step]), append(second, losses[examples+step])
	}
	assert.NotEqual(t, first, second)
	assert.ElementsMatch(t, first, second)
	assert.Len(t, slices.Compact(slices.Sorted(slices.Values(first))), examples)
	assert.NotContains(t, first, lossesIn(t, out, "held_out_loss")[0])
}

func TestSchedules(t *testing.T) {
	for shape, want := range map[string][]float64{
		"linear":   {2, 4, 6, 4, 2},
		"cosine":   {2, 4, 6, 4.5, 1.5},
		"constant": {2, 4, 6, 6, 6},
	} {
		out := newOutput(t)
		mustTrain(t, chatFolder, writeSums(t, 1), out, "-steps 5 -warm-up 2 -rate 6e-3 -schedule "+shape)
		for step, rate := range want {
			assert.InEpsilon(t, rate*1e-3, lossesIn(t, out, "rate")[step+1], 1e-6, shape)
		}
	}
}

func TestBadTrainingLeavesNothing(t *testing.T) {
	data := writeSums(t, 3)
	requireRefused := func(model, data, flags, message string) {
		out := newOutput(t)
		assert.Contains(t, linattn(t, statusUnusable, trainArgs(model, data, out, flags)...), message)
		assert.NoDirExists(t, out)
	}
	for flags, message := range map[string]string{
		"-o=":                 "-o DIR",
		"-steps 0":            "-steps is 0",
		"-batch -1":           "-batch is -1",
		"-rate NaN":           "-rate is NaN",
		"-rate 0":             "-rate is 0",
		"-clip -1":            "-clip is -1",
		"-schedule step":      `-schedule is "step"`,
		"-steps 1 -epochs 1":  "both set",
		"-full -rank 4":       "-rank is for an adapter",
		"-precision int3":     `the precision is "int3"`,
		"-targets nothing":    "nothing",
		"-hold-out 3":         "leaves none of the 3 examples",
		"-warm-up 3":          "want fewer than the 3 updates",
		"-piece 2000":         "only 1024 positions",
		"-eval missing.jsonl": "missing.jsonl",
	} {
		requireRefused(chatFolder, data, flags, message)
	}
	requireRefused(chatFolder, writeTemp(t, []byte(chatLine("?", "!")+"{\n")), "", "line 2: it is not one whole JSON object")
	requireRefused(untrainedFolder(t), data, "-rank 4", "no weights to adapt")

	adapter := newOutput(t)
	mustTrain(t, chatFolder, data, adapter, "-steps 1")
	requireRefused(adapter, data, "", "is only an adapter; train its base")

	pickled := untrainedFolder(t)
	require.NoError(t, os.WriteFile(filepath.Join(pickled, "pytorch_model.bin"), nil, 0o600))
	requireRefused(pickled, data, "", "is not safetensors")
}
