package checkpoint

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
)

// A listing has a version of each file of a model, by its name in the folder.
type listing map[string]*file

// list returns the files of the model in a folder, with the shards of some names.
//
// Files may change while it goes through them. But if two listings in a row are equal, the folder
// held just those versions at the moment between them.
func list(dir string, shards []string) (listing, error) {
	files := listing{}
	if err := files.addFolder(dir); err != nil {
		return nil, err
	}
	maps.Copy(files, pendingFiles(dir))
	for _, name := range shards {
		files[name] = find(filepath.Join(dir, name))
	}
	return files, nil
}

func (l listing) addFolder(dir string) error {
	names, err := namesIn(dir)
	if err != nil {
		return err
	}
	if slices.Contains(names, templatesName) {
		templates, _ := namesIn(filepath.Join(dir, templatesName)) // It has none unless it is a folder.
		for _, name := range templates {
			names = append(names, templatesName+"/"+name)
		}
	}
	for _, name := range names {
		if !isPartOfModel(name) {
			continue
		}
		path := filepath.Join(dir, name)
		isSubfolder := companionNames.MatchString(name) && isFolder(path) // such as tokenizer/
		if !isSubfolder {
			l[name] = find(path)
		}
	}
	return nil
}

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// namesIn returns the names in a folder, in no order.
func namesIn(dir string) ([]string, error) {
	folder, err := os.OpenFile(filepath.Clean(dir), readFlags, 0)
	if err != nil {
		return nil, err
	}
	defer folder.Close()
	names, err := folder.Readdirnames(maxFolderEntries + 1)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	if len(names) > maxFolderEntries {
		return nil, fmt.Errorf("%s is past the limit of %d files", dir, maxFolderEntries)
	}
	return names, nil
}

func (l listing) names() []string { return slices.Sorted(maps.Keys(l)) }

// matching returns the names that match a pattern, sorted.
func (l listing) matching(pattern *regexp.Regexp) []string {
	return slices.DeleteFunc(l.names(), func(name string) bool { return !pattern.MatchString(name) })
}

// version returns the version of a file, or nil if it is not there or cannot be read.
func (l listing) version(name string) fs.FileInfo {
	if f := l[name]; f != nil {
		return f.version
	}
	return nil
}
