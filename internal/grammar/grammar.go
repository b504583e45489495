// Package grammar holds a model's output to a JSON Schema, or to a form of text with such values in it.
//
// A [Grammar] describes bytes, and knows no vocabulary. [Compile] makes one in three steps: it reads the schema's
// keywords, resolves references and intersections into shapes, and writes a rule for each shape that some value has.
//
// A [Matcher] follows a grammar through a text. Its state is a few threads, each of which is a place within a lexeme,
// such as a string or a number, and a stack of what must follow. Threads that enter one rule at one byte share it,
// as in Earley's parser, so that unions within unions do not multiply them. Every thread can reach the grammar's end.
//
// A [Vocabulary] finds the tokens that a state allows, by running its threads down a trie of tokens. Within a string,
// nearly all tokens are allowed for the same reason, so only the few others are tried.
package grammar

import (
	"math"
	"slices"
)

// Unlimited is the upper bound of something that may come any number of times.
const Unlimited = math.MaxInt32

// A Grammar is a set of texts, which is never empty. It does not change, and is safe for concurrent use.
type Grammar struct {
	node  node
	bytes int
}

// Bytes returns about how much memory a grammar from [Compile] takes, which may be far more than its schema did.
func (g *Grammar) Bytes() int { return g.bytes }

// A node is one way of building a grammar.
type node interface {
	// enter adds the threads with which the node's texts start. Each goes on with then where the text ends.
	enter(e *expansion, then *frame)
}

// Matches reports whether text is one of the grammar's.
func (g *Grammar) Matches(text []byte) bool {
	var stepper stepper
	return stepper.run(start(g), text).isComplete
}

// Sequence matches its parts, one after another. With no parts it matches the empty text.
func Sequence(parts ...*Grammar) *Grammar {
	return &Grammar{node: &sequence{parts: parts}}
}

type sequence struct{ parts []*Grammar }

func (s *sequence) enter(e *expansion, then *frame) { s.resume(e, 0, then) }

func (s *sequence) resume(e *expansion, done int, then *frame) {
	switch len(s.parts) - done {
	case 0:
		e.resume(then)
	case 1:
		s.parts[done].node.enter(e, then)
	default:
		s.parts[done].node.enter(e, &frame{within: s, done: done + 1, then: then})
	}
}

// Either matches any one of its options, of which there must be at least one.
func Either(options ...*Grammar) *Grammar {
	if len(options) == 1 {
		return options[0]
	}
	return &Grammar{node: choice(options)}
}

type choice []*Grammar

func (c choice) enter(e *expansion, then *frame) {
	for _, option := range c {
		option.node.enter(e, then)
	}
}

// Optional matches the sequence of its parts, or the empty text.
func Optional(parts ...*Grammar) *Grammar {
	return Either(Sequence(parts...), Sequence())
}

// Repeat matches body from least to most times. The body must not match the empty text.
func Repeat(body *Grammar, least, most int) *Grammar {
	return &Grammar{node: &repetition{body: body, least: least, most: most}}
}

type repetition struct {
	body        *Grammar
	least, most int
}

func (r *repetition) enter(e *expansion, then *frame) { r.resume(e, 0, then) }

func (r *repetition) resume(e *expansion, done int, then *frame) {
	if done < r.most {
		r.body.node.enter(e, &frame{within: r, done: done + 1, then: then})
	}
	if done >= r.least {
		e.resume(then)
	}
}

// A rule is a grammar that has several users, or uses itself. It is entered once for all who reach it at one byte.
// Its body must not match the empty text, since a user that comes later would miss that match.
type rule struct{ body *Grammar }

func (r *rule) enter(e *expansion, then *frame) {
	e.entries++
	e.outerLoad = max(e.outerLoad, then.junction().load)
	if junction, isEntered := e.junctions[r]; isEntered {
		junction.users = append(junction.users, then)
		return
	}
	junction := &frame{users: []*frame{then}}
	e.junctions[r] = junction
	r.body.node.enter(e, junction)
}

// A lexeme is a part of a text that one scanner reads. All who reach it at one byte share one thread.
type lexeme struct{ scanner scanner }

func scan(s scanner) *Grammar {
	return &Grammar{node: &lexeme{scanner: s}}
}

func (l *lexeme) enter(e *expansion, then *frame) {
	if i, isEntered := e.threadOf[l]; isEntered {
		e.threads[i].then = &frame{users: []*frame{e.threads[i].then, then}}
		return
	}
	e.threadOf[l] = len(e.threads)
	e.threads = append(e.threads, thread{scanner: l.scanner, then: then})
}

// Literal matches any one of some texts, of which there must be at least one. No special token can be a part of it.
func Literal(texts ...string) *Grammar {
	sorted := slices.Compact(slices.Sorted(slices.Values(texts)))
	switch {
	case sorted[0] != "":
		return scan(&words{sorted: sorted})
	case len(sorted) == 1:
		return Sequence()
	default:
		return Optional(scan(&words{sorted: sorted[1:]}))
	}
}

// Markup matches a chat template's own text, in which special tokens may stand for what they spell.
func Markup(text string) *Grammar {
	if text == "" {
		return Sequence()
	}
	return scan(&markup{words{sorted: []string{text}}})
}

// Run matches from least to most bytes, each of which is in set.
func Run(set string, least, most int) *Grammar {
	r := &run{least: int32(least), most: int32(most)}
	for i := range len(set) {
		r.isMember[set[i]] = true
	}
	if least == 0 {
		return Optional(scan(r))
	}
	return scan(r)
}

// Free matches whatever a model may write, special tokens included, as long as it does not contain stop.
// An empty stop rules nothing out.
func Free(stop string) *Grammar {
	return Optional(scan(&freeText{stop: delimiter(stop)}))
}

// maxIndent is the most spaces and tabs that may follow a line break.
const maxIndent = 64

// Space matches the white space that may stand between the parts of JSON: nothing, one space, or one line break with
// an indent. So a model can lay out its text in the usual ways, but cannot go on with white space for ever.
var Space = Either(Literal("", " "), Sequence(Literal("\n"), Run(" \t", 0, maxIndent)))
