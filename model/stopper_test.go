package model_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/linattn/linattn/gla"
	"github.com/linattn/linattn/model"
)

// stopOneByOne looks for the stop strings after each byte. It also returns the least that has to be held back.
func stopOneByOne(text string, stopStrings []string) (released, held string, stopped bool) {
	for end := range len(text) + 1 {
		for start := range end {
			if slices.Contains(stopStrings, text[start:end]) {
				return text[:start], "", true
			}
		}
	}
	for start := range len(text) {
		startsStop := func(stop string) bool { return strings.HasPrefix(stop, text[start:]) }
		if slices.ContainsFunc(stopStrings, startsStop) {
			return text[:start], text[start:], false
		}
	}
	return text, "", false
}

func TestStopperReleasesAllThatIsSafeAndNoMore(t *testing.T) {
	letters := rapid.RuneFrom([]rune("aéè"))
	rapid.Check(t, func(t *rapid.T) {
		stopStrings := rapid.SliceOfN(rapid.StringOfN(letters, 1, 5, -1), 0, 3).Draw(t, "stop strings")
		stopper, err := model.NewStopper(stopStrings)
		require.NoError(t, err)

		var text, shown string
		for _, piece := range rapid.SliceOf(rapid.StringOfN(letters, 0, 6, -1)).Draw(t, "pieces") {
			released, stopped := stopper.Add(piece)
			text += piece
			shown += released
			wantShown, _, wantStopped := stopOneByOne(text, stopStrings)
			require.Equal(t, wantShown, shown)
			require.Equal(t, wantStopped, stopped)
		}
		_, wantHeld, _ := stopOneByOne(text, stopStrings)
		require.Equal(t, wantHeld, stopper.Flush())
	})
}

func TestStopperRefusesStringsPastItsLimits(t *testing.T) {
	for _, stopStrings := range [][]string{
		{""}, {"\xff"}, {strings.Repeat("a", 1025)}, slices.Repeat([]string{"a"}, 65),
	} {
		_, err := model.NewStopper(stopStrings)
		require.ErrorIs(t, err, gla.ErrOption)
	}
}
