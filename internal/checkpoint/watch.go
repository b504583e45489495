package checkpoint

import "maps"

// A Watch is for a caller that takes several calls of [Load] to read a folder. It tells whether they have
// all read the same model.
type Watch struct {
	dir    string
	before listing
}

// NewWatch notes the versions that a folder's files have now.
func NewWatch(dir string) Watch { return Watch{dir: dir, before: versionsIn(dir)} }

// Check returns an error if any of the model's files has changed.
func (w Watch) Check() error { return w.compare(w.before, versionsIn(w.dir)) }

// CheckCompanions is [Watch.Check] without the weights. A model that is being trained replaces only
// those, and each version of them fits the same tokenizer and settings.
func (w Watch) CheckCompanions() error {
	return w.compare(w.before.withoutWeights(), versionsIn(w.dir).withoutWeights())
}

func (w Watch) compare(before, after listing) error {
	if !maps.EqualFunc(before, after, (*file).is) {
		return changedError(w.dir)
	}
	return nil
}

// versionsIn returns nothing for a path that cannot be listed, which is for [Load] to explain.
func versionsIn(dir string) listing {
	if isFile(dir) {
		return partsOf(dir)
	}
	files, _ := list(dir, nil)
	maps.DeleteFunc(files, func(name string, _ *file) bool { return temporaryNames.MatchString(name) })
	return files
}

func (l listing) withoutWeights() listing {
	others := maps.Clone(l)
	delete(others, singleName)
	delete(others, indexName)
	delete(others, adapterName)
	return others
}
