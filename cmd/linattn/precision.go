package main

import (
	"github.com/linattn/linattn/internal/checkpoint"
	"github.com/linattn/linattn/nn"
)

// defaultPrecision returns int8 for a quantised file, whose weights that leaves as they are, and otherwise float32.
func defaultPrecision(path string) (nn.Precision, error) {
	return checkpoint.Load(path, func(source *checkpoint.Source) (nn.Precision, error) {
		if file := source.GGUF(); file != nil && file.IsQuantised() {
			return nn.Int8, nil
		}
		return nn.Float32, nil
	})
}
