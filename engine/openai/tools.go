package openai

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/linattn/linattn/internal/checkpoint/untrusted"
	"github.com/linattn/linattn/internal/toolcall"
)

// mostTools is OpenAI's limit too.
const mostTools = 128

// A tool is an element of "tools". One with only a name also stands for a tool in "tool_choice".
type tool struct {
	Type     string `json:"type"`
	Function struct {
		Name        string          `json:"name"`
		Description string          `json:"description,omitempty"`
		Parameters  json.RawMessage `json:"parameters,omitempty"`
		Strict      bool            `json:"strict,omitempty"`
	} `json:"function"`
}

// A toolset is what a request says about tools.
type toolset struct {
	shown    []tool // in the prompt
	callable []toolcall.Function
	choice   toolcall.Choice
}

func readTools(p *parameters) toolset {
	var set toolset
	p.take("tools", &set.shown)
	if len(set.shown) > mostTools {
		p.fail(invalid("tools", "their number is %w of %d", untrusted.ErrLimit, mostTools))
		return toolset{}
	}
	for i := range set.shown {
		t := &set.shown[i]
		if t.Type != "function" {
			name := fmt.Sprintf("tools[%d]", i)
			p.fail(unsupported(name, `its type is %.40q, and only "function" is supported`, t.Type))
		}
		f := &t.Function
		f.Parameters = canonical(f.Parameters)
		set.callable = append(set.callable, toolcall.Function{Name: f.Name, Parameters: f.Parameters, Strict: f.Strict})
	}

	parallel := true
	p.take("parallel_tool_calls", &parallel)
	set.choice.Single = !parallel
	var choice toolChoice
	if p.take("tool_choice", &choice) {
		p.fail(set.choose(choice))
	}

	// A model that is shown tools which it may not call would write its calls as text.
	if len(set.callable) == 0 {
		return toolset{}
	}
	set.shown = slices.DeleteFunc(set.shown, func(t tool) bool { return !set.mayCall(t.Function.Name) })
	return set
}

// A toolChoice is an object, or a string, which is taken as its type.
type toolChoice struct {
	Type     string `json:"type"`
	Function struct {
		Name string `json:"name"`
	} `json:"function"`
	Allowed struct {
		Mode  string `json:"mode"`
		Tools []tool `json:"tools"`
	} `json:"allowed_tools"`
}

func (c *toolChoice) UnmarshalJSON(data []byte) error {
	if data[0] == '"' {
		return json.Unmarshal(data, &c.Type)
	}
	type fields toolChoice
	return json.Unmarshal(data, (*fields)(c))
}

func (s *toolset) choose(choice toolChoice) error {
	const name = "tool_choice"
	switch choice.Type {
	case "auto":
	case "none":
		s.callable = nil
	case "required":
		s.choice.Required = true
	case "function":
		s.choice.Name = choice.Function.Name
		if !s.mayCall(s.choice.Name) {
			return invalid(name, "no tool is named %.70q", s.choice.Name)
		}
	case "allowed_tools":
		if mode := choice.Allowed.Mode; mode != "auto" && mode != "required" {
			return invalid(name, `allowed_tools.mode is %.40q, want "auto" or "required"`, mode)
		}
		s.choice.Required = choice.Allowed.Mode == "required"
		allowed := map[string]bool{}
		for _, t := range choice.Allowed.Tools {
			if !s.mayCall(t.Function.Name) {
				return invalid(name, "no tool is named %.70q", t.Function.Name)
			}
			allowed[t.Function.Name] = true
		}
		s.callable = slices.DeleteFunc(s.callable, func(f toolcall.Function) bool { return !allowed[f.Name] })
	default:
		return invalid(name, `it is %.40q, want "none", "auto", "required", a function or allowed_tools`, choice.Type)
	}
	if s.choice.Required && len(s.callable) == 0 {
		return invalid(name, "it requires a call, but there is no tool to call")
	}
	return nil
}

func (s *toolset) mayCall(name string) bool {
	return slices.ContainsFunc(s.callable, func(f toolcall.Function) bool { return f.Name == name })
}
