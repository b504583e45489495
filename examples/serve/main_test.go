package main

import (
	"log"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestOnlyTheFirstQuestionMissesTheCache(t *testing.T) {
	var out strings.Builder
	require.NoError(t, run(t.Context(), "../../cmd/linattn/testdata/chat", log.New(&out, "", 0)))
	require.Equal(t, 6, strings.Count(out.String(), "tokens cached)"))
	require.Equal(t, 1, strings.Count(out.String(), "(0 of "))
}
