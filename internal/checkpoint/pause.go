package checkpoint

import (
	"slices"
	"time"

	"github.com/djherbis/times"
)

// transformers takes no lock and leaves no mark while it saves. It writes config.json and
// generation_config.json in place, then each file of weights under a temporary name, and last the index.
// Between those writes the folder holds parts of two models, and only the files' times show it. An edit
// can leave the same times, so they are a reason to wait, and alone no reason to refuse.
const (
	// briefGap is the usual pause between two writes with no work between them, and stalledGap is the
	// longest, on a busy machine.
	briefGap   = 20 * time.Millisecond
	stalledGap = time.Second

	// longGap is the longest pause before a file of weights is begun, apart from gapPerGB for
	// fetching the weights from a GPU.
	longGap  = 2 * time.Second
	gapPerGB = time.Second
)

// A pause is a time in which a save that is under way may write nothing.
type pause struct {
	start  time.Time
	length time.Duration
}

// possiblePause returns the pause that another program's save could now be in. It is the zero value if
// the folder is plainly whole.
func (s *Source) possiblePause() pause {
	if s.isEmpty(indexName) {
		return s.pauseAfterLastChange(stalledGap)
	}
	weights := slices.Concat(s.timesOf(singleName), s.timesOf(s.index.shards...))
	config, generation := s.files.version(configName), s.files.version(generationName)
	if len(weights) == 0 || config == nil {
		return pause{}
	}
	oldest := earliest(weights)

	// A copy or a download writes the files in any order, but unlike transformers it overwrites none.
	isOverwritten := config.ModTime().After(oldest) && !wasWrittenOnce(s.files[configName])
	awaitsGeneration := isOverwritten && generation != nil
	awaitsWeights := awaitsGeneration && generation.ModTime().After(oldest)
	switch {
	case s.hasOldAndNewShards() && isOverwritten:
		return s.pauseAfterLastChange(s.gapBeforeWeights())
	case s.hasOldAndNewShards():
		return s.pauseAfterLastChange(stalledGap)
	case awaitsWeights:
		return pause{start: latest(s.timesOf(configName, generationName)), length: s.gapBeforeWeights()}
	case awaitsGeneration || s.isEmpty(configName):
		return pause{start: config.ModTime(), length: stalledGap}
	case !config.ModTime().Before(oldest):
		return s.pauseAfterLastChange(briefGap)
	}
	return pause{}
}

// wasWrittenOnce reports whether a small file has not been written since it was made. It is false on a
// file system that does not record when that was.
func wasWrittenOnce(f *file) bool {
	stamps, err := times.Stat(f.path)
	return err == nil && stamps.HasBirthTime() && stamps.ModTime().Sub(stamps.BirthTime()) < briefGap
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

func (s *Source) gapBeforeWeights() time.Duration {
	var gigabytes float64
	for _, name := range s.weightNames() {
		gigabytes += float64(s.files.version(name).Size()) / 1e9
	}
	return longGap + time.Duration(gigabytes*float64(gapPerGB))
}

func (s *Source) pauseAfterLastChange(length time.Duration) pause {
	changes := s.timesOf(s.files.names()...)
	changes = append(changes, s.folder.ModTime()) // A rename changes this time, and not the file's.
	return pause{start: latest(changes), length: length}
}

// outlasts waits for the end of a pause, and reports whether the folder is still the same.
// A pause that is over costs no wait.
func (s *Source) outlasts(p pause) bool {
	// A file's time may lie in the future, so the wait is bounded by this machine's clock too.
	wait := min(time.Until(p.start.Add(p.length)), p.length, patience)
	end := time.Now().Add(max(wait, 0))
	for s.isCurrent() {
		left := time.Until(end)
		if left <= 0 {
			return true
		}
		time.Sleep(min(left, briefGap))
	}
	return false
}
