package mutation

// These faults are in experts, and in the families that have them.
func init() {
	faults = append(faults, []fault{
		{
			name:  "the router's bias weighs the experts, and does not only choose them",
			file:  "internal/graph/routing.go",
			right: "float64(affinities.Row(token)[c.index])",
			wrong: "float64(c.weight)",
			pkg:   "model",
			test:  "TestOtherSpellingsOfExpertsGiveTheSameLogits",
		},
		{
			name:  "the router's loss has no gradient",
			file:  "internal/graph/experts.go",
			right: "copy(dAffinities.Row(token), p.tape.routerLoss.slopes)",
			wrong: "",
			pkg:   "train",
			test:  "TestTheRoutersLossMatchesTransformers",
		},
	}...)
}
