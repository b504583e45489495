package checkpoint

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"
)

// A stage is one change to the disk. After any number of a save's stages, [Load] finds a whole model.
type stage func() error

func run(stages []stage) error {
	for _, do := range stages {
		if err := do(); err != nil {
			return err
		}
	}
	return nil
}

// stages returns the stages that put some files in the model's folder.
//
// The weights alone take one rename. Several files must come with the config, which is missing from the
// first of their renames to the last. Other programs then refuse the folder, and [Load] looks for the
// files that have not been moved yet.
func (w *workshop) stages(files map[string]replacement) []stage {
	names := slices.Sorted(maps.Keys(files))
	main := pairOf(names)
	var stages []stage
	for _, name := range names {
		stages = append(stages, func() error { return files[name].write(w.path(draftName, name)) })
	}
	stages = append(stages, func() error { return stamp(w.path(draftName, main.weights)) })
	if len(files) == 1 {
		return append(stages, w.move(draftName, main.weights), w.sync, w.removeShards)
	}
	stages = append(stages, w.declareReady, w.removal(main.config), w.sync)
	return append(stages, w.movingStages(names)...)
}

// movingStages returns the stages that move the files which are ready, if there are any.
func (w *workshop) movingStages(names []string) []stage {
	if len(names) == 0 {
		return nil
	}
	config := pairOf(names).config
	var stages []stage
	for _, name := range names {
		if name != config {
			stages = append(stages, w.move(readyName, name))
		}
	}
	return append(stages, w.sync, w.move(readyName, config), w.sync, w.removeShards)
}

func (r replacement) write(path string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	mode := 0o666 & r.readers
	if r.old != nil {
		mode = 0o600 // No one else may open it before it has the old file's group and mode.
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	if r.old != nil {
		r.inherit(file)
	}
	_, err = io.Copy(file, r.content)
	return cmp.Or(err, file.Sync(), file.Close())
}

// inherit gives a file the owner and the mode of the old one, as far as the system allows.
func (r replacement) inherit(file *os.File) {
	mode := r.old.Mode().Perm() & r.readers
	hasSameGroup := copyOwner(file, r.old)
	if !hasSameGroup {
		others := mode & 0o007
		mode &= 0o707 | others<<3 // The new group gets no more than anyone has.
	}
	file.Chmod(mode) // A file system that refuses this has no modes to keep.
}

// stamp makes the weights the newest file, which tells [Load] that it need not wait for more. It also
// tells them from an older file with the same size and number, which the system's coarser clock may not.
func stamp(path string) error {
	os.Chtimes(path, time.Time{}, time.Now()) // Some file systems refuse, and the model is whole all the same.
	return nil
}

func (w *workshop) declareReady() error {
	syncFolder(w.path(draftName))
	if err := os.Rename(w.path(draftName), w.path(readyName)); err != nil {
		return err
	}
	syncFolder(w.path())
	return nil
}

// removal returns the stage that removes a file from the model's folder.
func (w *workshop) removal(name string) stage {
	return func() error {
		return whileInUse(func() error { return remove(filepath.Join(w.dir, name)) })
	}
}

// move returns the stage that puts a file from one of the workshop's folders in its place.
func (w *workshop) move(from, name string) stage {
	return func() error {
		path := filepath.Join(w.dir, name)
		err := os.MkdirAll(filepath.Dir(path), 0o777)
		if err == nil {
			err = whileInUse(func() error { return os.Rename(w.path(from, name), path) })
		}
		if err != nil && from == readyName {
			return fmt.Errorf("%w; to finish the save, move the files of %s into %s", err, w.path(from), w.dir)
		}
		return err
	}
}

func (w *workshop) sync() error {
	syncFolder(w.dir)
	return nil
}

// syncFolder keeps the changes to a folder in their order if the power fails, on the systems that can.
func syncFolder(dir string) {
	if folder, err := os.Open(dir); err == nil {
		folder.Sync()
		folder.Close()
	}
}

// removeShards removes the parts of an older model, as transformers does. Until then, every reader
// prefers the single file to them.
func (w *workshop) removeShards() error {
	names, err := namesIn(w.dir)
	for _, name := range names {
		if path := filepath.Join(w.dir, name); shardNames.MatchString(name) && !isRealFolder(path) {
			err = errors.Join(err, whileInUse(func() error { return remove(path) }))
		}
	}
	return err
}

func remove(path string) error {
	err := os.Remove(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// whileInUse repeats a change that fails, for as long as a reader may be in its way.
func whileInUse(change func() error) error {
	start := time.Now()
	for {
		err := change()
		if err == nil || time.Since(start) >= inUseFor {
			return err
		}
		time.Sleep(retryPause)
	}
}
