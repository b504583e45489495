package checkpoint

import (
	"fmt"
	"slices"
	"strings"
)

// usualPrefixes are those that transformers saves: for a whole model, for a multimodal one,
// or for either without its head. They win over any others, in this order.
var usualPrefixes = []string{"model.", "model.language_model.", "backbone.", "language_model.", ""}

// FindPrefix returns what comes before a module, such as "layers.0.mixer.", in the names of
// the language model's tensors. The marker is a tensor under the same prefix, which tells the model
// from anything else that has such a module, as a vision tower may.
func (t *Tensors) FindPrefix(module, marker string) (string, error) {
	var prefixes []string
	for _, name := range t.names {
		before, _, found := strings.Cut("."+name, "."+module)
		if !found {
			continue
		}
		prefix := name[:len(before)]
		predictsDrafts := strings.Contains("."+prefix, ".mtp.") // Qwen's extra layers for multi-token prediction
		if !predictsDrafts {
			prefixes = append(prefixes, prefix)
		}
	}
	prefixes = slices.Compact(prefixes) // the names are sorted, so a module's are together

	// If no module has the marker, they all stay, so that reading one names what it lacks.
	lacksMarker := func(prefix string) bool { return !t.Has(prefix + marker) }
	if marked := slices.DeleteFunc(slices.Clone(prefixes), lacksMarker); len(marked) > 0 {
		prefixes = marked
	}
	for _, prefix := range usualPrefixes {
		if slices.Contains(prefixes, prefix) {
			return prefix, nil
		}
	}
	switch len(prefixes) {
	case 0:
		return "", fmt.Errorf("%s has no tensor under %s, after any prefix but mtp", t.path, module)
	case 1:
		return prefixes[0], nil
	}
	return "", fmt.Errorf("%s has %s under both %q and %q, and either could be the language model",
		t.path, module, prefixes[0], prefixes[1])
}
