package engine

import (
	"fmt"
	"slices"
	"sync"

	"github.com/linattn/linattn/internal/grammar"
)

// A Grammar is the set of texts that an answer's content may be. Any number of requests and engines can share one.
type Grammar = grammar.Grammar

// CompileSchema returns the grammar of the JSON values that meet a JSON Schema. The schema {} allows any value,
// and {"type": "object"} any object. A keyword that cannot be enforced is an error. docs/schemas.md lists them.
func CompileSchema(schema []byte) (*Grammar, error) {
	g, err := grammar.Compile(schema)
	if err != nil {
		return nil, fmt.Errorf("engine: %w", err)
	}
	return g, nil
}

// A lazyVocabulary has the tokens as grammars need them. Arranging those takes longer than a step, so the first
// request that has a grammar does it, on its caller's goroutine.
type lazyVocabulary struct {
	mutex      sync.Mutex
	vocabulary *grammar.Vocabulary
	endTokens  []int // A request that has others arranges the tokens anew.
}

// newMatcher returns the place at the start of a request's grammar.
func (e *Engine) newMatcher(r Request, endTokens []int) (*grammar.Matcher, error) {
	vocabulary, err := e.vocabularyWith(endTokens)
	if err != nil {
		return nil, err
	}
	if r.Raw {
		return new(vocabulary.Start(r.Grammar)), nil
	}
	return new(vocabulary.StartAnswer(r.Grammar, r.Prompt)), nil
}

func (e *Engine) vocabularyWith(endTokens []int) (*grammar.Vocabulary, error) {
	lazy := &e.vocabulary
	lazy.mutex.Lock()
	defer lazy.mutex.Unlock()
	if lazy.vocabulary == nil || !slices.Equal(lazy.endTokens, endTokens) {
		vocabulary, err := grammar.NewVocabulary(e.tokenizer, e.model.Vocabulary(), endTokens)
		if err != nil {
			return nil, err
		}
		lazy.vocabulary, lazy.endTokens = vocabulary, endTokens
	}
	return lazy.vocabulary, nil
}
