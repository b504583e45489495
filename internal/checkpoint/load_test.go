package checkpoint

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/djherbis/times"
	"github.com/stretchr/testify/require"
)

func TestLoadStartsAgainIfAFileIsWrittenInPlace(t *testing.T) {
	changes := texts{"two": weightsOf(texts{"b": "new"}), generationName: "new", configName: `{"name": "new"}`}
	for name, content := range changes {
		synctest.Test(t, func(t *testing.T) {
			f := newClockedFolder(t)
			runAll(f.savesAsTransformers("old", 2))
			var calls int
			got, err := Load(f.dir, func(s *Source) (texts, error) {
				calls++
				if calls == 1 {
					f.write(name, content)
				}
				return readWhole(s)
			})
			require.NoError(t, err)
			require.Equal(t, 2, calls, name)
			require.Equal(t, mustReadWhole(t, f.dir), got)
		})
	}
}

func TestLoadOutlastsASaveThatReplacesItsFiles(t *testing.T) {
	if maxHeld == 0 {
		t.Skip("no file is kept open here")
	}
	dir := splitWeights(t, modelFolder(t, "old", "old"), "old")
	want := mustReadWhole(t, dir)
	got, err := Load(dir, func(s *Source) (texts, error) {
		require.NoError(t, copyModel(t, modelFolder(t, "new", "new"), dir))
		return readWhole(s)
	})
	require.NoError(t, err)
	require.Equal(t, want, got)
}

func TestLoadOfMoreShardsThanItKeepsOpen(t *testing.T) {
	dir := folder(t, texts{configName: "{}"})
	var places []string
	for i := range 3 * (maxHeld + 1) {
		name := fmt.Sprintf("model-%02d-of-99.safetensors", i)
		write(t, dir, name, weightsOf(texts{fmt.Sprint(i): "old"}))
		places = append(places, fmt.Sprintf(`"%d": %q`, i, name))
	}
	write(t, dir, indexName, `{"weight_map": {`+strings.Join(places, ",")+"}}")
	require.Len(t, mustReadWhole(t, dir), len(places)+1)

	from := modelFolder(t, "new", "new")
	var calls int
	got, err := Load(dir, func(s *Source) (texts, error) {
		calls++
		if calls == 1 {
			require.NoError(t, copyModel(t, from, dir))
		}
		return readWhole(s)
	})
	require.NoError(t, err)
	require.Equal(t, mustReadWhole(t, from), got)
}

// A clockedFolder gives its files the times of a test's own clock, on which waiting takes no real time.
type clockedFolder struct {
	t   *testing.T
	dir string
}

// newClockedFolder puts the test's clock ahead of the real one, so that each file counts as overwritten.
func newClockedFolder(t *testing.T) clockedFolder {
	if strconv.IntSize == 32 {
		t.Skip("a 32-bit program cannot set a file's time past 2038")
	}
	const century = 100 * 365 * 24 * time.Hour
	time.Sleep(century)
	return clockedFolder{t: t, dir: t.TempDir()}
}

func (f clockedFolder) write(name, content string) {
	write(f.t, f.dir, name, content)
	require.NoError(f.t, os.Chtimes(filepath.Join(f.dir, name), time.Time{}, time.Now()))
	f.tick()
}

// writeLate writes as a program does that had to wait for a core.
func (f clockedFolder) writeLate(name, content string) {
	time.Sleep(300 * time.Millisecond)
	f.write(name, content)
}

func (f clockedFolder) rename(from, to string) {
	require.NoError(f.t, os.Rename(filepath.Join(f.dir, from), filepath.Join(f.dir, to)))
	f.tick()
}

func (f clockedFolder) tick() {
	require.NoError(f.t, os.Chtimes(f.dir, time.Time{}, time.Now()))
	time.Sleep(time.Millisecond)
}

const temporaryName = ".tmpBn8Xjb"

// savesAsTransformers returns the stages in which transformers saves a model, with a file for each of two
// tensors or with one for both.
func (f clockedFolder) savesAsTransformers(mark string, shards int) []func() {
	stages := []func(){
		func() { f.write(configName, "") },
		func() { f.writeLate(configName, fmt.Sprintf(`{"name": %q}`, mark)) },
		func() { f.writeLate(generationName, mark) },
	}
	addWeights := func(name string, tensors texts) {
		fetch := func() { time.Sleep(time.Second) }
		begin := func() {
			f.write(temporaryName, weightsOf(tensors))
			time.Sleep(2500 * time.Millisecond)
		}
		end := func() { f.rename(temporaryName, name) }
		stages = append(stages, fetch, begin, end)
	}
	if shards == 1 {
		addWeights(singleName, texts{"a": mark, "b": mark})
		return stages
	}
	addWeights("one", texts{"a": mark})
	addWeights("two", texts{"b": mark})
	return append(stages,
		func() { f.write(indexName, "") },
		func() { f.writeLate(indexName, `{"weight_map": {"a": "one", "b": "two"}}`) },
	)
}

func runAll(stages []func()) {
	for _, do := range stages {
		do()
	}
}

func TestLoadWaitsForASaveByTransformers(t *testing.T) {
	want := texts{configName: `{"name": "new"}`, generationName: "new", "a": "new", "b": "new"}
	for shards := 1; shards <= 2; shards++ {
		for done := range len(clockedFolder{}.savesAsTransformers("", shards)) {
			synctest.Test(t, func(t *testing.T) {
				f := newClockedFolder(t)
				runAll(f.savesAsTransformers("old", shards))
				time.Sleep(time.Hour)
				stages := f.savesAsTransformers("new", shards)
				runAll(stages[:done+1])
				go runAll(stages[done+1:])
				got, err := Load(f.dir, readWhole)
				time.Sleep(time.Hour)
				require.NoError(t, err)
				require.Equal(t, want, got, "after stage %d with %d shards", done, shards)
			})
		}
	}
}

func TestLoadRefusesWhatACrashOfTransformersLeft(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newClockedFolder(t)
		runAll(f.savesAsTransformers("old", 2))
		stages := f.savesAsTransformers("new", 2)
		runAll(stages[:len(stages)-3])
		for range 2 { // First it may still be at work, and later it cannot be.
			_, err := Load(f.dir, readWhole)
			require.ErrorContains(t, err, temporaryName+" shows that a save has not finished")
			time.Sleep(time.Hour)
		}

		f.rename(temporaryName, ".tmpAAAAAA")
		runAll(f.savesAsTransformers("again", 2))
		require.Equal(t, "again", mustReadWhole(t, f.dir)["b"])
	})
}

func TestLoadTakesAnEditedConfigAndWritesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newClockedFolder(t)
		runAll(f.savesAsTransformers("old", 2))
		f.write(configName, "{}")
		f.write(generationName, "edited")
		before, err := os.Stat(f.dir)
		require.NoError(t, err)
		want := texts{configName: "{}", generationName: "edited", "a": "old", "b": "old"}
		require.Equal(t, want, mustReadWhole(t, f.dir))
		after, err := os.Stat(f.dir)
		require.NoError(t, err)
		require.Equal(t, before.ModTime(), after.ModTime())
	})
}

func TestLoadDoesNotWaitForACopy(t *testing.T) {
	const one, two = "model-1-of-2.safetensors", "model-2-of-2.safetensors"
	for _, order := range [][]string{
		{one, two, indexName, configName, generationName},
		{generationName, one, two, indexName, configName},
		{indexName, one, configName, two, generationName},
	} {
		dir := splitWeights(t, modelFolder(t, "old", "old"), "old")
		write(t, dir, generationName, "{}")
		stamps, err := times.Stat(filepath.Join(dir, configName))
		require.NoError(t, err)
		if !stamps.HasBirthTime() {
			t.Skip("this file system does not tell a copy from a save")
		}
		for i, name := range order {
			written := stamps.BirthTime().Add(time.Duration(i) * time.Millisecond)
			require.NoError(t, os.Chtimes(filepath.Join(dir, name), time.Time{}, written))
		}
		s, err := openSource(dir)
		require.NoError(t, err)
		require.LessOrEqual(t, s.possiblePause().length, briefGap, order)
	}
}

func TestAnOldEditAndANewFileCostNoWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newClockedFolder(t)
		runAll(f.savesAsTransformers("old", 1))
		f.write(configName, "{}")
		time.Sleep(time.Hour)
		f.write("chat.zip", "")
		start := time.Now()
		mustReadWhole(t, f.dir)
		require.Zero(t, time.Since(start))
	})
}
