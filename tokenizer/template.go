package tokenizer

import (
	"encoding/json"
	"errors"
	"strings"
	"sync"

	"github.com/linattn/linattn/internal/checkpoint"
	"github.com/linattn/linattn/internal/jinja"
)

// These are the names under which transformers looks for a template.
const (
	defaultTemplate = "default"
	toolTemplate    = "tool_use" // takes the place of the default in a chat with tools
)

// A templateSource is a chat_template in JSON, which is a string or a list of named templates.
// It leaves out blank ones, so that they never hide a template in another file.
type templateSource map[string]string

func (s *templateSource) UnmarshalJSON(data []byte) error {
	*s = templateSource{}
	if data[0] != '[' {
		var text string
		err := json.Unmarshal(data, &text)
		s.add(defaultTemplate, text)
		return err
	}
	var list []struct{ Name, Template string }
	err := json.Unmarshal(data, &list)
	for _, entry := range list {
		s.add(entry.Name, entry.Template)
	}
	return err
}

func (s *templateSource) add(name, text string) {
	if strings.TrimSpace(text) != "" {
		(*s)[name] = text
	}
}

// templateFiles are the files that each hold one template.
var templateFiles = map[string]string{
	defaultTemplate: "chat_template.jinja",
	toolTemplate:    "additional_chat_templates/tool_use.jinja",
}

func readTemplateSource(folder *checkpoint.Source, config *config) (templateSource, error) {
	source := templateSource{}
	for name, file := range templateFiles {
		if !folder.Has(file) {
			continue
		}
		text, err := configLimit.readText(fileOf(folder, file))
		if err != nil {
			return nil, err
		}
		source.add(name, string(text))
	}
	if len(source) > 0 {
		return source, nil
	}
	if len(config.ChatTemplate) > 0 {
		return config.ChatTemplate, nil
	}
	var file struct {
		ChatTemplate templateSource `json:"chat_template"`
	}
	err := readOptionalJSON(fileOf(folder, "chat_template.json"), &file)
	return file.ChatTemplate, err
}

// A chatTemplate holds a folder's templates, which turn messages into the text of a prompt.
type chatTemplate struct {
	source      templateSource
	namedTokens map[string]addedToken

	// Each template is parsed on first use, so that one which is not supported leaves the rest usable.
	parsed map[string]func() (*jinja.Template, error)

	findClosing sync.Once
	closing     answerClosing
}

// newChatTemplate returns nil if there is no template.
func newChatTemplate(source templateSource, config *config) *chatTemplate {
	if len(source) == 0 {
		return nil
	}
	parsed := map[string]func() (*jinja.Template, error){}
	for name, text := range source {
		parsed[name] = sync.OnceValues(func() (*jinja.Template, error) { return jinja.Parse(text) })
	}
	return &chatTemplate{source: source, namedTokens: config.named, parsed: parsed}
}

func (c *chatTemplate) mentions(text string) bool {
	return strings.Contains(c.source[defaultTemplate], text)
}

// choose returns the template for a chat that has these tools.
func (c *chatTemplate) choose(tools jinja.Value) (*jinja.Template, error) {
	if parse, found := c.parsed[toolTemplate]; found && tools != jinja.None {
		return parse()
	}
	if parse, found := c.parsed[defaultTemplate]; found {
		return parse()
	}
	return nil, errors.New("none of the folder's templates is named default")
}
