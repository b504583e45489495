package checkpoint

import (
	"fmt"
	"slices"
	"time"
)

// transformers takes no lock and leaves no mark while it saves. It writes config.json and
// generation_config.json in place, then each file of weights under a temporary name, and last the index.
// Between those writes the folder holds parts of two models, and only the files' times show it. An edit
// or a copy can leave the same times, so they are a reason to wait, and alone no reason to refuse.
const (
	// briefGap is the usual pause between two writes with no work between them, and stalledGap is the
	// longest, on a busy machine.
	briefGap   = 20 * time.Millisecond
	stalledGap = time.Second

	// longGap is the longest pause before a file of weights is begun, apart from gapPerGB for
	// fetching the weights from a GPU.
	longGap  = 2 * time.Second
	gapPerGB = time.Second

	// abandonedAfter is the age at which a temporary file is taken to be left by a crash.
	abandonedAfter = time.Minute
)

// checkFinished returns an error if another program has replaced some files of the model, and has
// begun to write the next.
func (s *Source) checkFinished() error {
	weights := s.timesOf(s.weightNames()...)
	written := slices.Concat(weights, s.timesOf(configName))
	for _, name := range s.files.matching(temporaryNames) {
		temporary := s.timesOf(name)
		isNextFile := len(temporary) > 0 && len(weights) > 0 && !temporary[0].Before(latest(written))
		if !isNextFile || !earliest(weights).Before(latest(written)) {
			continue
		}
		err := fmt.Errorf("%s shows that a save has not finished, so the folder may hold parts of two models; "+
			"wait for the save, save again, or remove that file if the model is whole", s.files[name].path)
		if time.Since(temporary[0]) < abandonedAfter {
			return busyError{err}
		}
		return err
	}
	return nil
}

// settlingTime returns how long the folder must have stayed the same, before it can be taken as whole.
func (s *Source) settlingTime() time.Duration {
	weights := slices.Concat(s.timesOf(singleName), s.timesOf(s.index.shards...))
	config := s.timesOf(configName)
	if s.isEmpty(indexName) {
		return stalledGap
	}
	if len(weights) == 0 || len(config) == 0 {
		return 0
	}
	oldest, generation := earliest(weights), s.timesOf(generationName)
	awaitsGeneration := len(generation) > 0 && config[0].After(oldest)
	awaitsWeights := awaitsGeneration && generation[0].After(oldest)
	switch {
	case awaitsWeights || s.hasOldAndNewShards():
		return longGap + time.Duration(s.weightBytes()/1e9*float64(gapPerGB))
	case awaitsGeneration || s.isEmpty(configName):
		return stalledGap
	case !config[0].Before(oldest):
		return briefGap
	}
	return 0
}

func (s *Source) isEmpty(name string) bool {
	version := s.files.version(name)
	return version != nil && version.Size() == 0
}

// hasOldAndNewShards reports whether some shards were written after the index, and some were not.
func (s *Source) hasOldAndNewShards() bool {
	index, shards := s.timesOf(indexName), s.timesOf(s.index.shards...)
	return len(shards) > 0 && latest(shards).After(index[0]) && !earliest(shards).After(index[0])
}

func (s *Source) weightBytes() (total float64) {
	for _, name := range s.weightNames() {
		total += float64(s.files.version(name).Size())
	}
	return total
}

// staysFor waits until the last change has some age, and reports whether the folder is still the same.
// A folder that is older than that costs no wait.
func (s *Source) staysFor(age time.Duration) bool {
	newest := s.folder.ModTime() // A rename changes this time, and not the file's.
	for _, f := range s.files {
		if f.err == nil && f.version.ModTime().After(newest) {
			newest = f.version.ModTime()
		}
	}
	// A file's time may lie in the future, so the wait is bounded by this machine's clock too.
	wait := min(time.Until(newest.Add(age)), age, patience)
	for end := time.Now().Add(wait); s.isCurrent(); {
		left := time.Until(end)
		if left <= 0 {
			return true
		}
		time.Sleep(min(left, briefGap))
	}
	return false
}

// timesOf returns when some files were last written. It leaves out those that cannot be read.
func (s *Source) timesOf(names ...string) []time.Time {
	var times []time.Time
	for _, name := range names {
		if version := s.files.version(name); version != nil {
			times = append(times, version.ModTime())
		}
	}
	return times
}

func earliest(times []time.Time) time.Time { return slices.MinFunc(times, time.Time.Compare) }
func latest(times []time.Time) time.Time   { return slices.MaxFunc(times, time.Time.Compare) }
