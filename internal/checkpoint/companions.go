package checkpoint

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
)

// Companions are the files that go with a model's weights: its configs, its tokenizer and its licence.
// They are held in memory, so that [Companions.Save] needs nothing from the folder that they came from.
// Only one goroutine may use them at a time.
type Companions struct {
	files   map[string]companion // by name
	readers fs.FileMode          // who could read the weights, as from [readersOf]
	homes   []home
}

type companion struct {
	content []byte
	readers fs.FileMode
}

// Companions reads the files that go with the weights.
func (s *Source) Companions() (*Companions, error) {
	if s.gguf != nil {
		return s.ggufCompanions()
	}
	files, err := s.readCompanions()
	if err != nil {
		return nil, err
	}
	config, err := s.file(configName).text(configLimit)
	if err != nil {
		return nil, err
	}
	origin, err := s.home()
	if err != nil {
		return nil, err
	}

	files[configName] = companion{content: config, readers: readersOf(s.files.version(configName))}
	return &Companions{files: files, readers: s.readersOfWeights(), homes: []home{origin}}, nil
}

// readCompanions reads all but the config.
func (s *Source) readCompanions() (map[string]companion, error) {
	names := s.files.matching(companionNames)
	var total int64
	for _, name := range names {
		if err := s.files[name].checkSize(otherLimit.bytes); err != nil {
			return nil, err
		}
		total += s.files.version(name).Size()
	}
	if len(names) > maxCompanions || total > maxCompanionsBytes {
		return nil, fmt.Errorf("%s has %d files of %d bytes beside its weights, past the limit of %d files and %d MiB",
			s.dir, len(names), total, maxCompanions, maxCompanionsBytes>>20)
	}
	files := map[string]companion{}
	for _, name := range names {
		content, err := s.files[name].content()
		if err != nil {
			return nil, err
		}
		files[name] = companion{content: content, readers: readersOf(s.files.version(name))}
	}
	return files, nil
}

// readersOf returns every permission of a file's owner, and of each other class of users that may read it.
func readersOf(info fs.FileInfo) fs.FileMode {
	groupBit, othersBit := fs.FileMode(0o040), fs.FileMode(0o004)
	if info.IsDir() {
		groupBit, othersBit = 0o010, 0o001 // Reading a folder's files takes the right to enter it.
	}
	readers := fs.FileMode(0o700)
	if info.Mode()&groupBit != 0 {
		readers |= 0o070
	}
	if info.Mode()&othersBit != 0 {
		readers |= 0o007
	}
	return readers
}

// readersOfWeights returns who may enter the folder and read all its weights. That is everyone if it has none.
func (s *Source) readersOfWeights() fs.FileMode {
	readers := fs.ModePerm
	for _, name := range s.weightNames() {
		readers &= readersOf(s.files.version(name)) & readersOf(s.folder)
	}
	return readers
}

// A home is a folder that a model was loaded from or saved to. As long as it has the same weights, it
// still holds that model, and any change to its other files is the user's own.
type home struct {
	path    string // absolute, and free of links
	folder  fs.FileInfo
	weights listing
}

func (s *Source) home() (home, error) {
	path, err := filepath.Abs(s.dir)
	if err != nil {
		return home{}, err
	}
	path, err = filepath.EvalSymlinks(path)
	if err != nil {
		return home{}, err
	}
	h := home{path: path, folder: s.folder, weights: listing{}}
	for _, name := range s.weightNames() {
		h.weights[name] = s.files[name]
	}
	return h, nil
}

func (h home) is(other home) bool {
	// A new folder can get the number of one that was deleted, so only its weights show that it was renamed.
	wasRenamed := len(h.weights) > 0 && os.SameFile(h.folder, other.folder)
	return (h.path == other.path || wasRenamed) && maps.EqualFunc(h.weights, other.weights, (*file).is)
}

// addHome records that the model now lies in a folder, in place of whatever was known of that folder.
func (c *Companions) addHome(h home) {
	c.homes = slices.DeleteFunc(c.homes, func(old home) bool { return old.path == h.path })
	c.homes = append(c.homes, h)
}
