package tokenizer

import (
	"bytes"
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"
	"sync"

	"github.com/ardanlabs/jinja"

	"github.com/linattn/linattn/internal/checkpoint"
)

// A templateSource is a chat_template in JSON: a string, or a list of named templates.
type templateSource struct {
	text string // the only template, or the one named "default"
}

func (s *templateSource) UnmarshalJSON(data []byte) error {
	if data[0] != '[' {
		return json.Unmarshal(data, &s.text)
	}
	var list []struct{ Name, Template string }
	err := json.Unmarshal(data, &list)
	s.text = `{{ raise_exception("None of the folder's templates is named default.") }}`
	for _, entry := range list {
		if entry.Name == "default" {
			s.text = entry.Template
		}
	}
	return err
}

// A chatTemplate turns messages into the text of a prompt.
type chatTemplate struct {
	// compile runs on first use, so that a template which is not supported leaves the rest usable.
	compile     func() (*jinja.Template, error)
	namedTokens map[string]addedToken
	source      string
}

func (c *chatTemplate) mentions(text string) bool {
	return strings.Contains(c.source, text)
}

// readChatTemplate returns nil if the folder has no template.
func readChatTemplate(dir string, config *config) (*chatTemplate, error) {
	source, err := readTemplateSource(dir, config)
	if err != nil || source == "" {
		return nil, err
	}
	return &chatTemplate{
		compile:     sync.OnceValues(func() (*jinja.Template, error) { return compileTemplate(source) }),
		namedTokens: config.named,
		source:      source,
	}, nil
}

func readTemplateSource(dir string, config *config) (string, error) {
	path := filepath.Join(dir, "chat_template.jinja")
	if !isAbsent(path) {
		text, err := checkpoint.ReadText(path)
		return string(text), err
	}
	if config.ChatTemplate.text != "" {
		return config.ChatTemplate.text, nil
	}
	var file struct {
		ChatTemplate templateSource `json:"chat_template"`
	}
	err := readOptionalJSON(filepath.Join(dir, "chat_template.json"), &file)
	return file.ChatTemplate.text, err
}

// render runs the template with the variables that transformers' apply_chat_template gives it.
func (c *chatTemplate) render(messages []Message, opt ChatOptions) (string, error) {
	template, err := c.compile()
	if err != nil {
		return "", err
	}
	variables := map[string]any{"tools": nil, "documents": nil}
	for name, token := range c.namedTokens {
		variables[name] = token.Content
	}
	if err := copyAsJSON(variables, opt.Variables); err != nil {
		return "", fmt.Errorf("variables: %w", err)
	}
	list := make([]any, len(messages))
	for i, message := range messages {
		fields := map[string]any{"role": message.Role, "content": message.Content}
		if message.Thinking != "" {
			fields["reasoning_content"] = message.Thinking
		}
		list[i] = fields
	}
	variables["messages"] = list
	variables["add_generation_prompt"] = !opt.NoGenerationPrompt
	return runTemplate(template, variables)
}

// copyAsJSON copies src's values as JSON would carry them. The template engine would take a struct,
// or a number of most types, for an undefined value.
func copyAsJSON(dst, src map[string]any) error {
	data, err := json.Marshal(src)
	if err != nil {
		return err
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	return decoder.Decode(&dst)
}
