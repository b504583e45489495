package gguf

import (
	"fmt"
	"regexp"
	"strconv"
)

var partSuffix = regexp.MustCompile(`-\d{5}-of-(\d{5})\.gguf$`)

// PartNames returns the names of all of a model's files, given that of any one. llama.cpp names several parts
// as model-00001-of-00003.gguf and so on.
func PartNames(name string) []string {
	match := partSuffix.FindStringSubmatch(name)
	if match == nil {
		return []string{name}
	}
	count, _ := strconv.Atoi(match[1]) // It has five digits.
	var names []string
	for part := range max(count, 1) {
		names = append(names, fmt.Sprintf("%s-%05d-of-%s.gguf", name[:len(name)-len(match[0])], part+1, match[1]))
	}
	return names
}

// FirstPart returns the first of [PartNames].
func FirstPart(name string) string { return partSuffix.ReplaceAllString(name, "-00001-of-${1}.gguf") }

// CheckPart returns an error unless the file is the part with some index, of so many.
func (f *File) CheckPart(index, parts int) error {
	keys := f.Keys("split.")
	if count := max(keys.Int("count", 1), 1); count != parts {
		keys.Refuse("count", "but the file's name makes it %d; keep all the parts in one folder, with names that "+
			"end in -00001-of-%05d.gguf and so on", parts, count)
	}
	if keys.Int("no", 0) != index {
		keys.Refuse("no", "but the file's name makes it %d", index)
	}
	return keys.Err()
}

// Join adds the tensors of a later part to the first, which has the metadata.
func (f *File) Join(part *File) error {
	f.headerBytes += part.headerBytes
	if f.headerBytes > maxHeaderBytes || len(f.tensors)+len(part.tensors) > maxTensors {
		return fmt.Errorf("the parts are past the limit of %d tensors, or %d MiB of headers",
			maxTensors, maxHeaderBytes>>20)
	}
	for name, tensor := range part.tensors {
		if _, repeats := f.tensors[name]; repeats {
			return fmt.Errorf("an earlier part has the tensor %.100q too", name)
		}
		f.tensors[name] = tensor
	}
	return nil
}

// CheckWhole returns an error unless the parts that have been joined have as many tensors as the first says.
func (f *File) CheckWhole() error {
	keys := f.Keys("split.")
	if keys.Int("tensors.count", len(f.tensors)) != len(f.tensors) {
		keys.Refuse("tensors.count", "but the parts have %d tensors, so they may be of different models",
			len(f.tensors))
	}
	return keys.Err()
}
