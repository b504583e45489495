package checkpoint

import (
	"fmt"
	"slices"
	"time"
)

// abandonedAfter is the age at which a temporary file is taken to be left by a crash.
const abandonedAfter = time.Minute

// checkFinished returns an error if another program has replaced some files of the model, and has
// begun to write the next.
func (s *Source) checkFinished() error {
	weights := s.timesOf(s.weightNames()...)
	if len(weights) == 0 {
		return nil
	}
	lastWrite := latest(slices.Concat(weights, s.timesOf(configName)))
	hasOlderWeights := earliest(weights).Before(lastWrite)
	if !hasOlderWeights {
		return nil
	}
	for _, name := range s.files.matching(temporaryNames) {
		temporary := s.files.version(name)
		isNextFile := temporary != nil && !temporary.ModTime().Before(lastWrite)
		if !isNextFile {
			continue
		}
		err := fmt.Errorf("%s shows that a save has not finished, so the folder may hold parts of two models; "+
			"wait for the save, save again, or remove that file if the model is whole", s.files[name].path)
		if time.Since(temporary.ModTime()) < abandonedAfter {
			return busyError{err}
		}
		return err
	}
	return nil
}

// timesOf returns when some files were last written. It leaves out those that cannot be read.
func (s *Source) timesOf(names ...string) []time.Time {
	var moments []time.Time
	for _, name := range names {
		if version := s.files.version(name); version != nil {
			moments = append(moments, version.ModTime())
		}
	}
	return moments
}

func earliest(moments []time.Time) time.Time { return slices.MinFunc(moments, time.Time.Compare) }
func latest(moments []time.Time) time.Time   { return slices.MaxFunc(moments, time.Time.Compare) }
