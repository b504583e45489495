package jinja

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// These are parts of the errors of the limits.
const (
	tooLong     = "longer than the limit"
	tooNested   = "nested more deeply than the limit"
	tooManyOps  = "limit of 2000000 operations"
	tooMuchRoom = "limit of 96 MiB of memory"
	anyLimit    = "than the limit"
)

// repeated sets ns.x to start, and then so many times to next.
func repeated(start, next string, times int) string {
	const source = "{%% set ns = namespace(x=%s) %%}{%% for i in range(%d) %%}{%% set ns.x = %s %%}{%% endfor %%}"
	return fmt.Sprintf(source, start, times, next)
}

// forever works out an expression 10¹⁰ times, in which x is a value that is made once.
func forever(x, expression string) string {
	return "{% set x = " + x + " %}{% for i in range(99999) %}{% for j in range(99999) %}" +
		"{% set y = " + expression + " %}{% endfor %}{% endfor %}"
}

type runaway struct{ name, source, want string }

var runaways = []runaway{
	{"macro calls itself", "{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}", tooNested},
	{"default calls its macro", "{% macro m(a=m()) %}{% endmacro %}{{ m() }}", tooNested},
	{"loop calls itself", "{% for i in [1] recursive %}{{ loop([1]) }}{% endfor %}", tooNested},
	{"namespace holds itself", repeated("1", "ns", 1) + "{{ ns }}", "type Namespace"},
	{"namespace holds itself in JSON", repeated("1", "[ns]", 1) + "{{ ns.x | tojson }}", "type Namespace"},
	{"long string", `{{ "a" * 10000000000 }}`, tooMuchRoom},
	{"long list", "{{ [1] * 10000000000 }}", tooMuchRoom},
	{"long range", "{{ range(1000000000) | length }}", tooLong},
	{"doubled string", repeated("'a'", "ns.x ~ ns.x", 60), anyLimit},
	{"doubled list", repeated("[1]", "ns.x + ns.x", 60), anyLimit},
	{"three loops", strings.Repeat("{% for i in range(9999) %}", 3) + strings.Repeat("{% endfor %}", 3), tooManyOps},
	{"a million parentheses", "{{ " + strings.Repeat("(", 1e6), tooNested},
	{"a million pairs of them", "{{ " + strings.Repeat("(", 1e6) + "1" + strings.Repeat(")", 1e6) + " }}", tooLong},
	{"nested tags", strings.Repeat("{% if 1 %}", 1e4), tooNested},
	{"nested signs", "{{ " + strings.Repeat("-", 1e4) + "1 }}", tooNested},
	{"nested nots", "{{ " + strings.Repeat("not ", 1e4) + "1 }}", tooNested},
	{"nested targets", "{% set " + strings.Repeat("(", 1e4), tooNested},
	{"long chain", "{{ 1" + strings.Repeat("|abs", 1e4) + " }}", tooNested},
	{"many tags", strings.Repeat("{{ a }}", 70_000), tooLong},
	{"long name", "{{ " + strings.Repeat("a", 1e4) + " }}", tooLong},
	{"deep list", repeated("[]", "[ns.x]", 9999) + "{{ ns.x }}", tooNested},
	{"deep JSON", repeated("[]", "[ns.x]", 9999) + "{{ ns.x | tojson }}", tooNested},
	{"deep comparison", repeated("[]", "[ns.x]", 9999) + "{{ ns.x == ns.x }}", tooNested},
	{"deep generator", repeated("[1]", "ns.x | select", 9999) + "{{ ns.x | list }}", tooNested},
	{"wide padding", "{{ 'a'.center(10000000000) }}", tooMuchRoom},
	{"wide field", "{{ '%999999999s' % 1 }}", tooMuchRoom},
	{"wide indent", "{{ [1] | tojson(indent=10000000000) }}", tooMuchRoom},
	{"wide batch", "{{ [1] | batch(10000000000, 0) | list }}", tooMuchRoom},
	{"squared by replace", "{% set s = 'a' * 20000 %}{{ s | replace('a', s) }}", tooMuchRoom},
	{"slow search", "{% set s = 'a' * 99 * 9999 %}{{ s ~ 'b' in s ~ s }}", tooManyOps},
	{"huge power", "{{ 9 ** 999999999 }}", "more than 64 bits"},
}

// slowRunaways each take their whole budget.
var slowRunaways = []runaway{
	{"macro calls itself twice", "{% macro m(n) %}{{ m(n - 1) ~ m(n - 1) if n }}{% endmacro %}{{ m(60) }}", ""},
	{"shared lists printed", repeated("[]", "[ns.x, ns.x]", 60) + "{{ ns.x }}", ""},
	{"shared lists as JSON", repeated("{}", "{'a': ns.x, 'b': ns.x}", 60) + "{{ ns.x | tojson(indent=0) }}", ""},
	{"shared lists compared", repeated("[]", "[ns.x, ns.x]", 60) + "{{ ns.x < ns.x }}", ""},
	{"escapes of escapes", repeated(`'\\'`, "ns.x | tojson", 60), ""},
	{"growing string", repeated("''", "'abc' ~ ns.x", 99999), ""},
	{"growing dict", repeated("{}", "dict(ns.x, **{i | string: 1})", 99999), ""},
	{"kept macros", repeated("0", "0", 0) + "{% for i in range(99999) %}{% for j in range(99999) %}" +
		"{% macro m() %}{% endmacro %}{% set ns.x = [ns.x, m] %}{% endfor %}{% endfor %}", ""},
	{"power of one", "{{ 1 ** 999999999999 }}", ""},
	{"many empty strings", "{{ '' * 999999999 }}", ""},
	{"sum of lists", "{{ ([[1] * 999] * 99999) | sum(start=[]) }}", ""},
}

// costly has, for each value, expressions that take time in proportion to its size, or much time anyway.
var costly = map[string][]string{
	"'a' * 99999": {
		"x | length", "x[-1]", "x[::-1]", "x == x[:-1] ~ 'a'", "x < x", "'ab' in x", "x.count('a')", "x.rfind('b')",
		"x.strip('bcda')", "x.split('a')", "x.rsplit()", "x.splitlines()", "x.startswith(x)", "x | upper", "x | title",
		"x.isalpha()", "x is lower", "x | wordcount", "x | list", "x | e", "[x] | string", "x | tojson", "x | int",
		"{x: 1}", "x % ()", "x.format()", "x | max", "x | unique | list", "[1] | map(attribute=x) | list", "{}[x]",
	},
	"'é ' * 50000": {
		"x | length", "x[49999:]", "x | lower", "x.title()", "x | title", "x | capitalize", "x.islower()", "x.split()",
		"x | tojson(true)", "[x] | string", "x | wordcount", "x.strip(x)", "x | float", "x | indent", "x | truncate",
	},
	`'\x00' * 99999`: {"[x] | string", "x | tojson"},
	"' ' * 99999":    {"x | trim", "x | int", "x.split()"},
	"'%d' * 999":     {"x | format(*range(999))", "strftime_now(x)"},
	"'{0:9}' * 999":  {"x.format(1)"},
	"u * 9999":       {"x[1:]", "x ~ x", "x | tojson", "x | list"},
	"range(9999) | list": {
		"-1 in x", "x == x", "x | sort(true)", "x | max", "x | sum", "x | join", "x | reverse | list", "x[::2]",
		"x | select('odd') | list", "x | map('abs') | list", "x | unique | list", "x | tojson", "x | string",
		"x | batch(1) | list", "x.count(1)",
	},
	"dict(range(9998) | batch(2))": {"x.items()", "x | dictsort", "x | last", "dict(x) == x", "x | tojson"},
	"1e308":                        {"x % 3e-308", "x | round(15)", "'%.999f' % x", "x | string", "'5e-324' | float"},
	"1":                            {"x", "nothing", "[x]", "{x: x}", "loop.cycle(x)", "namespace()", "x | d"},
}

func allSlowRunaways() []runaway {
	all := slowRunaways
	for x, expressions := range costly {
		for _, e := range expressions {
			all = append(all, runaway{name: e + " for " + x, source: forever(x, e)})
		}
	}
	return all
}

func hostileVariables() map[string]Value {
	return map[string]Value{"u": newRenderer(nil, newBudget(0)).concat(NewText("a", userSource), own("b"))}
}

func TestRunawaysAreRefused(t *testing.T) {
	for _, c := range runaways {
		_, err := render(c.source, nil)
		require.ErrorContains(t, err, c.want, c.name)
	}
}

// TestAllWorkIsCounted leaves each template a small part of its budget, so that it is soon refused.
func TestAllWorkIsCounted(t *testing.T) {
	for _, c := range allSlowRunaways() {
		template, err := Parse(c.source)
		require.NoError(t, err)
		_, err = newRenderer(hostileVariables(), budget{allowed: 300_000}).render(template)
		require.ErrorContains(t, err, anyLimit, c.name)
	}
}

// BenchmarkRefusal shows how long the largest budget lasts. None may take a second.
func BenchmarkRefusal(b *testing.B) {
	for _, c := range append(allSlowRunaways(), runaways...) {
		b.Run(c.name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				template, err := Parse(c.source)
				if err == nil {
					_, err = template.Render(hostileVariables(), maxOperations)
				}
				require.Error(b, err)
			}
		})
	}
}
