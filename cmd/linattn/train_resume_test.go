package main

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// shortRun has a short last batch, two epochs, and a save after each step.
const shortRun = "-steps 4 -batch 3 -hold-out 2 -eval-every 2 -rate 1e-2 -save-every 0 "

// atLine returns a writer that calls a function when it is given a line with some start.
func atLine(start string, do func()) io.Writer {
	return writerFunc(func(data []byte) (int, error) {
		if strings.HasPrefix(string(data), start) {
			do()
		}
		return len(data), nil
	})
}

// trainWithCopy makes an unbroken short run. It also returns what a kill after the third step would have left.
func trainWithCopy(t *testing.T, model, data, flags string) (finished, killed string) {
	finished = newOutput(t)
	c := console{out: io.Discard, err: atLine("step 3/", func() { killed = copyOf(t, finished) })}
	require.Equal(t, statusRight, c.execute(trainArgs(model, data, finished, shortRun+flags)))
	return finished, killed
}

func copyOf(t *testing.T, dir string) string {
	copied := newOutput(t)
	require.NoError(t, os.CopyFS(copied, os.DirFS(dir)))
	return copied
}

func TestAKilledRunResumesWithTheSameBits(t *testing.T) {
	data := writeSums(t, 9)
	for _, c := range []struct{ model, flags string }{
		{model: chatFolder},
		{model: chatFolder, flags: "-precision int8"},
		{model: chatFolder, flags: "-full"},
		{model: untrainedFolder(t)},
	} {
		finished, killed := trainWithCopy(t, c.model, data, c.flags)
		assert.NotEqual(t, filesIn(t, finished), filesIn(t, killed))
		printed := mustTrain(t, c.model, data, killed, shortRun+c.flags+" -workers 1 -recompute=false -save-every 1h")
		assert.Contains(t, printed, "Resuming after step 2.")
		assert.Equal(t, filesIn(t, finished), filesIn(t, killed), c.flags)
	}
}

// A save writes the record, the state, the model, the table and the chart, in that order.
func TestAKillDuringTheFirstSaveLosesOnlyTime(t *testing.T) {
	data := writeSums(t, 9)
	finished, killed := trainWithCopy(t, chatFolder, data, "")
	lastFirst := []string{
		"losses.svg", "losses.csv", "adapter_config.json", "adapter_model.safetensors", ".training/state", "training.json",
	}
	for _, name := range lastFirst {
		require.NoError(t, os.Remove(filepath.Join(killed, name)))
		resumed := copyOf(t, killed)
		require.NoError(t, os.WriteFile(filepath.Join(resumed, ".training", "draft"), []byte("half a file"), 0o600))
		mustTrain(t, chatFolder, data, resumed, shortRun)
		assert.Equal(t, filesIn(t, finished), filesIn(t, resumed), name)
	}
}

func TestAnEmptiedFolderTakesANewRun(t *testing.T) {
	data := writeSums(t, 9)
	_, killed := trainWithCopy(t, chatFolder, data, "")
	visible, err := filepath.Glob(filepath.Join(killed, "[^.]*"))
	require.NoError(t, err)
	for _, path := range visible {
		require.NoError(t, os.Remove(path))
	}
	assert.NotContains(t, mustTrain(t, chatFolder, data, killed, "-steps 1"), "Resuming")
}

func TestAnotherRunIsRefused(t *testing.T) {
	data := writeSums(t, 9)
	finished, killed := trainWithCopy(t, chatFolder, data, "")
	require.NoError(t, os.Remove(filepath.Join(killed, ".training", "lock")))
	otherWeights := newOutput(t)
	mustTrain(t, chatFolder, data, otherWeights, "-full -steps 1 -rate 0.1")

	for _, out := range []string{finished, killed} {
		want := filesIn(t, out)
		requireRefused := func(model, data, flags, message string) {
			assert.Contains(t, linattn(t, statusUnusable, trainArgs(model, data, out, shortRun+flags)...), message)
			require.Equal(t, want, filesIn(t, out))
		}
		requireRefused(chatFolder, data, "-steps 5", `has another training run, with -steps "4", not "5"`)
		requireRefused(chatFolder, data, "-full", `-full "false", not "true"`)
		requireRefused(chatFolder, writeSums(t, 10), "", "with other examples")
		requireRefused(otherWeights, data, "", "with another model")
		requireRefused(chatFolderWithSetting(t, "pad_token_id", 3), data, "", "with another model")
	}
}

func TestAFinishedRunIsLeftAlone(t *testing.T) {
	data, out := writeSums(t, 2), newOutput(t)
	mustTrain(t, chatFolder, data, out, "")
	want := filesIn(t, out)
	assert.Contains(t, mustTrain(t, copyOf(t, chatFolder), data, out, ""), "has already finished")
	assert.Equal(t, want, filesIn(t, out))
}

func TestAFolderOfOthersIsRefused(t *testing.T) {
	data := writeSums(t, 2)
	for _, c := range []struct{ name, content, message string }{
		{name: "notes.txt", message: "has other files, such as notes.txt"},
		{name: "adapter_config.json", content: "{}", message: "is not the folder of a training run"},
		{name: "training.json", content: `{"epochs": 3}`, message: "is not the record of a training run"},
		{name: "training.json", content: `[`, message: "is not the record of a training run"},
		{name: "training.json", content: `{"format": "linattn.training", "version": 2}`, message: "has version 2"},
	} {
		out := t.TempDir()
		require.NoError(t, os.WriteFile(filepath.Join(out, c.name), []byte(c.content), 0o600))
		assert.Contains(t, linattn(t, statusUnusable, trainArgs(chatFolder, data, out, "")...), c.message)
		assert.Equal(t, map[string]string{c.name: c.content}, filesIn(t, out))
	}
	model := copyOf(t, chatFolder)
	assert.Contains(t, linattn(t, statusUnusable, trainArgs(model, data, model, "-full")...), "has other files")
	assert.Contains(t, linattn(t, statusUnusable, trainArgs(model, data, data, "")...), data)
}

func TestASecondCommandIsRefused(t *testing.T) {
	args := trainArgs(chatFolder, writeSums(t, 9), newOutput(t), shortRun)
	var printed string
	c := console{out: io.Discard, err: atLine("step 1/", func() { printed = linattn(t, statusUnusable, args...) })}
	require.Equal(t, statusRight, c.execute(args))
	assert.Contains(t, printed, "another command is training in")
}

func TestADamagedStateIsRefused(t *testing.T) {
	data := writeSums(t, 9)
	_, killed := trainWithCopy(t, chatFolder, data, "")
	path := filepath.Join(killed, ".training", "state")
	state, err := os.ReadFile(path)
	require.NoError(t, err)
	state[len(state)/4]++
	require.NoError(t, os.WriteFile(path, state, 0o600))
	assert.Contains(t, linattn(t, statusUnusable, trainArgs(chatFolder, data, killed, shortRun)...), "the saved run is damaged")
}

// The fixture is what trainWithCopy left when the format was new, without the results.
func TestARunOfVersion1Resumes(t *testing.T) {
	const flags = "-rank 1 -targets q_proj"
	data, stored := writeSums(t, 9), copyOf(t, "testdata/run-v1")
	finished, _ := trainWithCopy(t, chatFolder, data, flags)
	assert.Contains(t, mustTrain(t, chatFolder, data, stored, shortRun+flags), "Resuming after step 2.")
	assert.InDeltaMapValues(t, lossesIn(t, finished, "loss"), lossesIn(t, stored, "loss"), 1e-4)
}
