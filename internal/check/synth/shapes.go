package synth

import (
	"github.com/linattn/linattn/internal/check/rules"
	"github.com/linattn/linattn/internal/rule"
)

// Standard returns the shape that speeds are quoted at.
func Standard(op *rule.Rule, gate Gate) Spec {
	return Spec{Rule: op, T: 4096, H: 16, K: 128, V: 128, M: 64, Gate: gate, Norm: true}
}

// A Shape is a call that the benchmarks time and the tests check, with either width of gate.
type Shape struct {
	Name string
	Spec
}

// Shapes has the standard shape for each rule, and those of well-known models.
var Shapes = append(standardShapes(), []Shape{
	{"narrow", Spec{Rule: rules.GLA, T: 4096, H: 32, K: 64, V: 64}},
	{"wide", Spec{Rule: rules.GLA, T: 4096, H: 4, K: 256, V: 512}},
	{"Mamba-2", Spec{Rule: rules.GLA, T: 2048, Hq: 1, Hk: 1, H: 64, K: 128, V: 64}},
	{"Qwen", Spec{Rule: rules.Delta, T: 4096, Hq: 16, Hk: 16, H: 32, K: 128, V: 128, Norm: true}},
	{"OLMo", Spec{Rule: rules.Delta, T: 4096, H: 16, K: 96, V: 192, Norm: true}},
	{"RWKV-7", Spec{Rule: rules.DPLR, T: 4096, H: 32, K: 64, V: 64}},
}...)

func standardShapes() []Shape {
	var shapes []Shape
	for _, op := range rules.All {
		shapes = append(shapes, Shape{Name: op.Name, Spec: Standard(op, None)})
	}
	return shapes
}
