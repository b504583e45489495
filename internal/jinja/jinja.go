// Package jinja renders chat templates as Python's Jinja does in transformers' sandbox: with trim_blocks,
// lstrip_blocks and loop controls, and with transformers' tojson, raise_exception, strftime_now and
// generation tag. Whatever is not implemented is an error that names it.
//
// A template is a stranger's program, so it is held to the limits in limits.go. It cannot change the values
// that it is given, which may therefore be shared by concurrent calls.
//
// Each [Text] knows which of its bytes came from which source, and keeps that through all that a template does
// to it. The caller can so tell the template's own output from its users' text.
package jinja

import (
	"fmt"
	"strings"
)

// A Template is a parsed template. It is safe for concurrent use.
type Template struct {
	root *body
}

// Parse reads a template's source.
func Parse(source string) (template *Template, err error) {
	if len(source) > maxSourceBytes {
		return nil, fmt.Errorf("the source is longer than the limit of %d bytes", maxSourceBytes)
	}
	// Jinja reads every kind of line ending as \n, and drops the last one.
	source = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(source)
	source = strings.TrimSuffix(source, "\n")
	tokens, err := lex(source)
	if err != nil {
		return nil, err
	}
	p := &parser{tokens: tokens}
	defer catch(&err, func() int { return p.peek().line })
	return &Template{root: p.parseTemplate()}, nil
}

// Render runs the template with the given variables. The larger they are, the more work it may do.
func (t *Template) Render(variables map[string]Value, inputBytes int64) (Text, error) {
	return newRenderer(variables, newBudget(inputBytes)).render(t)
}

// A renderer is the state of one call of Render.
type renderer struct {
	budget
	variables map[string]Value
	growing   growing
	scope     *scope
	output    *builder
	line      int // of the statement that is running
}

func newRenderer(variables map[string]Value, b budget) *renderer {
	return &renderer{
		budget:    b,
		variables: variables,
		growing:   growing{texts: map[int]*builder{}, lists: map[int]List{}},
	}
}

func (r *renderer) render(t *Template) (output Text, err error) {
	defer catch(&err, func() int { return r.line })
	output, _ = r.capture(t.root.statements, r.newScope(t.root.frame, nil))
	return output, nil
}

// A failure is an error on its way up to Parse or Render. Nearly every operation of a template can fail and
// none can recover, so failures travel as panics, as in text/template.
type failure struct{ message string }

func fail(format string, args ...any) {
	panic(failure{message: fmt.Sprintf(format, args...)})
}

// unsupported fails for something that Python can do and this package cannot.
func unsupported(format string, args ...any) {
	fail(format+" is not supported", args...)
}

// catch is deferred, and turns a failure into an error that says on which line it happened.
func catch(err *error, line func() int) {
	switch cause := recover().(type) {
	case nil:
	case failure:
		*err = fmt.Errorf("line %d: %.1000s", line(), cause.message)
	default:
		panic(cause)
	}
}
