package regex

import (
	"fmt"
	"regexp"
	"strings"
)

// A look tests the character after the matcher's offset, or before it, and takes nothing. regexp/syntax has
// no such thing, so a look is translated to a capture whose name says which it is. No other group captures.
type look struct{ behind, negated bool }

var looks = map[string]look{
	"ahead":     {},
	"notAhead":  {negated: true},
	"behind":    {behind: true},
	"notBehind": {behind: true, negated: true},
}

var lookNames = map[string]string{"(?=": "ahead", "(?!": "notAhead", "(?<=": "behind", "(?<!": "notBehind"}

var (
	lookOpening = regexp.MustCompile(`^\(\?<?[=!]`)
	opening     = regexp.MustCompile(`^\((\?:|\?<\w+>)?`)

	// The engines agree on case only for plain letters, as in the (?i:'s|'t) of the published patterns.
	caseless = regexp.MustCompile(`^\(\?i:([\w'’ |]|\\'|\[[\w']+\])*\)`)

	// An operator means the same to both engines.
	operator = regexp.MustCompile(`^([|)^$]|\\[Az]|[*+?]\??|\{\d+,\d*\}\??|\{\d+\})`)

	// Oniguruma takes these for counts, or for repeats of a count, and regexp/syntax for something else.
	ambiguous = regexp.MustCompile(`^(\{,|\{(\d+,)?0\d|\{\d+\}\?|\{\d+,?\d*\}\+|\(\?[\w-]*.?)`)

	possessive = regexp.MustCompile(`^[*+?]\+`)
)

// A translator rewrites a pattern for regexp/syntax, from left to right.
type translator struct {
	rest string
}

func translate(pattern string) (string, error) {
	t := translator{rest: pattern}
	var translated strings.Builder
	for t.rest != "" {
		element, err := t.element()
		if err != nil {
			return "", err
		}
		translated.WriteString(element)
	}
	return translated.String(), nil
}

// take removes and returns what a pattern matches at the start of the rest, which may be nothing.
func (t *translator) take(pattern *regexp.Regexp) string {
	taken := pattern.FindString(t.rest)
	t.rest = t.rest[len(taken):]
	return taken
}

// skip removes a prefix of the rest, and reports whether it was there.
func (t *translator) skip(prefix string) (found bool) {
	t.rest, found = strings.CutPrefix(t.rest, prefix)
	return found
}

func (t *translator) element() (string, error) {
	if group := t.take(caseless); group != "" {
		return group, nil
	}
	if kind := t.take(lookOpening); kind != "" {
		character, err := t.character()
		if err == nil && !t.skip(")") {
			err = fmt.Errorf("%#q may look at only one character", kind)
		}
		return lookAt(lookNames[kind], character), err
	}
	isPlainGroup := len(opening.FindString(t.rest)) > len("(")
	if unclear := ambiguous.FindString(t.rest); unclear != "" && !isPlainGroup {
		return "", fmt.Errorf("it has %#q", unclear)
	}
	if t.take(opening) != "" {
		return "(?:", nil
	}
	if text := t.take(operator); text != "" {
		return text, nil
	}

	character, err := t.character()
	switch repeat := t.take(possessive); repeat {
	case "?+":
		return "(?:" + character + "|" + lookAt("notAhead", character) + ")", err
	case "*+", "++": // It gives nothing back, so the next character cannot be one more.
		return "(?:" + character + repeat[:1] + lookAt("notAhead", character) + ")", err
	}
	return character, err
}

func lookAt(name, character string) string {
	return "(?P<" + name + ">" + character + ")"
}
