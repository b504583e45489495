package checkpoint

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/linattn/linattn/internal/checkpoint/untrusted"
)

// A Saving is what [Companions.Save] writes beside the companions.
type Saving struct {
	Weights io.Reader // the bytes of one safetensors file

	// EditConfig returns the text of config.json that fits those weights. It must not change its argument.
	EditConfig func(text []byte) []byte
}

// Save puts a model in a folder, which may exist. Saves of one folder take turns, and [Load] finds either
// the old model or the new one there, even after a crash.
//
// If the folder still has the weights that the model was loaded from or last saved there, its other files
// stay as the user has left them. If it has another model, the companions replace that one's, and it is
// an error if any would be left over.
func (c *Companions) Save(dir string, saving Saving) error {
	return untrusted.Printable(c.save(dir, saving))
}

func (c *Companions) save(dir string, saving Saving) error {
	work, old, err := beginSave(dir)
	if err != nil {
		return err
	}
	defer work.unlock()

	files, err := c.replacementsIn(old, saving)
	if err != nil {
		return err
	}
	if err := run(work.stages(files)); err != nil {
		return err
	}
	saved, err := openSource(dir)
	if err != nil {
		return err
	}
	home, err := saved.home()
	if err != nil {
		return err
	}
	c.addHome(home)
	return nil
}

// beginSave locks a folder, and returns what it holds. The workshop must be unlocked unless there is an error.
func beginSave(dir string) (*workshop, *Source, error) {
	if dir == "" {
		return nil, nil, errors.New("the folder's name is empty")
	}
	work, err := lockWorkshop(dir)
	if err != nil {
		return nil, nil, err
	}
	old, err := openSource(dir)
	if err != nil {
		work.unlock()
		return nil, nil, err
	}
	return work, old, nil
}

// A replacement is a file that a save writes.
type replacement struct {
	content io.Reader
	readers fs.FileMode // no others may read it
	old     fs.FileInfo // of the file whose place, owner and mode it takes, or nil
}

// replacementsIn returns the files to write in a folder, by name.
func (c *Companions) replacementsIn(old *Source, saving Saving) (map[string]replacement, error) {
	if adapter := old.files.matching(adapterNames); len(adapter) > 0 {
		return nil, fmt.Errorf("%s belongs to a PEFT adapter, which would be applied to the saved weights; "+
			"remove it, or save to another folder", old.files[adapter[0]].path)
	}
	place, err := old.home()
	if err != nil {
		return nil, err
	}
	var files map[string]replacement
	if old.Has(configName) && slices.ContainsFunc(c.homes, place.is) {
		files, err = c.update(old, saving)
	} else {
		files, err = c.replace(old, saving)
	}
	if err != nil {
		return nil, err
	}
	return files, old.matchWithOld(files, c.readers&old.readersOfWeights())
}

// matchWithOld tells each replacement which of the source's files it takes the place of. If there is none, it gets
// no other readers than those given.
func (s *Source) matchWithOld(files map[string]replacement, readers fs.FileMode) error {
	for name, file := range files {
		path := filepath.Join(s.dir, name)
		if isRealFolder(path) {
			return fmt.Errorf("%s is a folder, and a file must take its place", path)
		}
		file.old = s.files.version(name)
		if file.old == nil {
			file.readers &= readers
		}
		files[name] = file
	}
	return nil
}

// update returns the files that bring a folder of this model up to date.
func (c *Companions) update(old *Source, saving Saving) (map[string]replacement, error) {
	config, err := old.files[configName].text(configLimit)
	if err != nil {
		return nil, err
	}
	if err := checkEdit(c.files[configName].content, config); err != nil {
		return nil, fmt.Errorf("%s %w; undo that, or save to another folder", old.files[configName].path, err)
	}
	files := map[string]replacement{singleName: {content: saving.Weights, readers: fs.ModePerm}}
	if edited := saving.EditConfig(config); !bytes.Equal(edited, config) {
		files[configName] = replacement{content: bytes.NewReader(edited), readers: fs.ModePerm}
	}
	return files, nil
}

// replace returns the files that put this model in a folder, in place of any other.
func (c *Companions) replace(old *Source, saving Saving) (map[string]replacement, error) {
	holdsModel := old.Has(configName) || len(old.weightNames()) > 0
	for _, name := range old.files.matching(companionNames) {
		if _, replaced := c.files[name]; holdsModel && !replaced {
			return nil, fmt.Errorf("%s belongs to another model, and would pass for this one's; "+
				"remove it, or save to another folder", old.files[name].path)
		}
	}
	files := map[string]replacement{singleName: {content: saving.Weights, readers: c.readers}}
	for name, file := range c.files {
		if name != configName && !old.file(name).holds(file.content) {
			files[name] = replacement{content: bytes.NewReader(file.content), readers: file.readers}
		}
	}
	config := saving.EditConfig(c.files[configName].content)
	if len(files) > 1 || !old.file(configName).holds(config) {
		files[configName] = replacement{content: bytes.NewReader(config), readers: c.files[configName].readers}
	}
	return files, nil
}

// isRealFolder is false for a link to a folder.
func isRealFolder(path string) bool {
	info, err := os.Lstat(path)
	return err == nil && info.IsDir()
}
