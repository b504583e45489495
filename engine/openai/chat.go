package openai

import (
	"encoding/json"
	"math"
	"slices"

	"github.com/linattn/linattn/internal/grammar"
	"github.com/linattn/linattn/tokenizer"
)

// readChat is the [jobReader] of /v1/chat/completions.
func (h *handler) readChat(p *parameters, j *job) error {
	j.idPrefix = "chatcmpl-"
	j.object = "chat.completion"
	j.chunkObject = "chat.completion.chunk"
	j.settings.MaxTokens = h.maxTokens
	takeWithin(p, "max_tokens", &j.settings.MaxTokens, 1, math.MaxInt)
	takeWithin(p, "max_completion_tokens", &j.settings.MaxTokens, 1, math.MaxInt)
	p.take("logprobs", &j.settings.LogProbs)
	takeWithin(p, "top_logprobs", &j.settings.TopLogProbs, 0, mostTopLogProbs)
	if j.settings.TopLogProbs > 0 && !j.settings.LogProbs {
		p.fail(invalid("top_logprobs", "it needs logprobs to be true"))
	}
	p.takeOnly("modalities", []any{"text"})
	p.takeOnly("verbosity", "medium")
	p.takeOnly("store", false)
	p.skip("metadata", "safety_identifier", "service_tier", "prediction")
	p.skip("prompt_cache_key", "prompt_cache_options", "prompt_cache_retention")

	messages := readMessages(p)
	variables := h.readVariables(p)
	tools := readTools(p)
	schema := readResponseFormat(p)
	if err := p.finish(); err != nil {
		return err
	}

	var err error
	if schema != nil {
		j.settings.Grammar, err = grammar.Compile(schema)
		if err != nil {
			return invalid("response_format", "%w", err)
		}
		j.bytes += j.settings.Grammar.Bytes()
	}
	offer, err := h.template.offer(tools, j.settings.Grammar)
	if err != nil {
		return err
	}
	if offer != nil {
		j.settings.Grammar = offer.Grammar()
		j.bytes += offer.Bytes()
	}
	if j.settings.Grammar != nil && j.settings.Sampling.MinTokens > 0 {
		return unsupported("min_tokens", "it must be 0 if a schema holds the answer, since that may leave nothing to add")
	}
	prompt, err := h.template.encode(messages, tokenizer.ChatOptions{Tools: tools.shown, UserVariables: variables})
	j.prompts = [][]int{prompt}
	j.newChoice = func(index int) choice { return newChatChoice(index, newContentTokens(h.tokenizer, j), offer) }
	return err
}

var reasoningEfforts = []string{"none", "minimal", "low", "medium", "high", "xhigh", "max"}

// readVariables returns what a request tells the chat template, beside its messages and its tools.
func (h *handler) readVariables(p *parameters) map[string]any {
	var given map[string]json.RawMessage
	p.take("chat_template_kwargs", &given)
	variables := map[string]any{}
	for name, value := range given {
		variables[name] = value
	}

	const name = "reasoning_effort"
	var effort string
	set := func(variable string, value any) {
		if _, isSet := variables[variable]; isSet {
			p.fail(invalid(name, "chat_template_kwargs sets %s too, so leave one out", variable))
		}
		variables[variable] = value
	}
	switch {
	case !p.take(name, &effort):
	case !slices.Contains(reasoningEfforts, effort):
		p.fail(invalid(name, "it is %.40q, want one of %q", effort, reasoningEfforts))
	case effort == "none" && h.template.switchesThinking:
		set("enable_thinking", false)
	case h.template.takesEffort:
		set(name, effort)
	case effort == "none" && !h.template.thinks:
	case h.template.switchesThinking:
		p.fail(unsupported(name, `this model has no levels: use "none", or enable_thinking in chat_template_kwargs`))
	default:
		p.fail(unsupported(name, "this model's chat template cannot change its thinking"))
	}
	return variables
}

// readResponseFormat returns the JSON Schema to which the content is held, or nil if it is free.
func readResponseFormat(p *parameters) json.RawMessage {
	const name = "response_format"
	var format struct {
		Type       string `json:"type"`
		JSONSchema struct {
			Schema json.RawMessage `json:"schema"`
		} `json:"json_schema"`
		StraySchema json.RawMessage `json:"schema"` // where llama.cpp takes one
	}
	switch {
	case !p.take(name, &format):
	case !isMissing(format.StraySchema), format.Type != "json_schema" && !isMissing(format.JSONSchema.Schema):
		p.fail(invalid(name, `a schema belongs in json_schema.schema, with the type "json_schema"`))
	case format.Type == "text":
	case format.Type == "json_object":
		return json.RawMessage(`{"type": "object"}`)
	case format.Type != "json_schema":
		p.fail(invalid(name, `its type is %.40q, want "text", "json_object" or "json_schema"`, format.Type))
	case isMissing(format.JSONSchema.Schema):
		p.fail(invalid(name, "json_schema.schema is missing"))
	default:
		return format.JSONSchema.Schema
	}
	return nil
}
