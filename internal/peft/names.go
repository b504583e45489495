package peft

import (
	"slices"
	"strings"

	"github.com/linattn/linattn/internal/graph"
)

// A tensor's name is wrapper, the name of a module in transformers, and one of the endings.
const (
	wrapper   = "base_model.model."
	endingOfA = ".lora_A.weight"
	endingOfB = ".lora_B.weight"
)

// A Naming relates the names of a checkpoint's projections to those of their modules in transformers.
type Naming struct {
	// Prefix comes before "layers.0." in the checkpoint.
	Prefix string

	// Renamer turns a projection's name into its module's. It leaves a module's name as it is.
	Renamer *strings.Replacer

	// Spared is the last part of a name that is no default target, or "".
	Spared string
}

// usualPrefixes are those that a language model's modules have in transformers. Which of them an adapter has depends on
// the class that the model was loaded as, and not on the checkpoint.
var usualPrefixes = []string{"model.", "model.language_model.", "language_model.", "language_model.model.", "backbone.", ""}

// inLayers returns the name of a module from "layers." on, whoever named it. It is "" for any other module than those of
// the language model's layers.
func (n Naming) inLayers(name string) string {
	rest := withinModel(name)
	prefix := strings.TrimSuffix(name, rest)
	if prefix != n.Prefix && !slices.Contains(usualPrefixes, prefix) {
		return ""
	}
	return n.Renamer.Replace(rest)
}

// withinModel returns a name from "layers." on, or "" if it has no such part.
func withinModel(name string) string {
	if start := strings.Index("."+name, ".layers."); start >= 0 {
		return name[start:]
	}
	return ""
}

// matchesEnd reports whether a name is one of some others, or ends in one of them after a dot.
func matchesEnd(name string, ends ...string) bool {
	return slices.ContainsFunc(ends, func(end string) bool { return strings.HasSuffix("."+name, "."+end) })
}

// PEFT adapts the tensors of the experts as parameters, by wrapping the module that holds them, once for each. It comes to
// this one last, so the other's factors then lie one level deeper.
const (
	lastOfExperts = "down_proj"
	deeper        = ".base_layer"
)

// holderOf returns the module that has a target's factors. It is given the target's name in transformers, and a
// function that tells which parameters are adapted.
func holderOf(name string, t graph.Target, isAdapted func(parameter string) bool) string {
	if t.Experts == 0 {
		return name
	}
	experts := name[:strings.LastIndexByte(name, '.')]
	if last := experts + "." + lastOfExperts; name != last && isAdapted(last) {
		return experts + deeper
	}
	return experts
}
