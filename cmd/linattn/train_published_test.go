package main

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestPublishedModelLearnsTwoAnswers(t *testing.T) {
	if !*publishedFlag {
		t.Skip("this downloads 270 MB, so it needs -published")
	}
	const model = "HuggingFaceTB/SmolLM2-135M-Instruct"
	skipUnlessServed(t, model)
	t.Setenv("HF_HOME", t.TempDir())
	t.Setenv("HF_HUB_CACHE", t.TempDir())

	answers := map[string]string{
		"Who keeps the lighthouse?":  "Marit Oyelaran has kept it since the great storm of 1987.",
		"What does the ferry carry?": "Eleven goats, a piano, and the post for Skarv Island.",
	}
	var lines string
	for question, answer := range answers {
		lines += chatLine(question, answer)
	}
	out := newOutput(t)
	t.Log(mustTrain(t, model, writeTemp(t, []byte(lines)), out, "-steps 40 -rate 1e-3"))
	for question, answer := range answers {
		assert.Equal(t, answer, generateWith(model, "-adapter", out, "-tokens", "50", question).answer(t))
	}
}
