package server_test

import (
	"encoding/json"
	"net/http"
	"os"
	"os/exec"
	"testing"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/linattn/linattn/internal/test/puppet"
)

// caller returns the folder of a model that thinks, speaks, and then asks for the weather in two cities.
func caller(t *testing.T) string {
	return puppet.Folder(t, puppet.XMLTemplate, "<think>", "Two cities.", "</think>", "I will ", "look.",
		"\n<tool_call>\n<function=weather>\n", "<parameter=city>\nKöln\n</parameter>\n",
		"<parameter=days>\n2\n</parameter>\n",
		"</function>\n</tool_call>\n<tool_call>\n<function=weather>\n",
		"<parameter=city>\nOslo\n</parameter>\n<parameter=days>\n1\n</parameter>\n", "</function>\n</tool_call>")
}

type object = map[string]any

func closedObject(properties object, required ...string) object {
	return object{"type": "object", "properties": properties, "required": required, "additionalProperties": false}
}

// streamed returns what the client's accumulator makes of a stream, and the calls that it reports as finished.
func streamed(
	t *testing.T, client *openai.Client, chat openai.ChatCompletionNewParams,
) (openai.ChatCompletion, []string) {
	chat.StreamOptions.IncludeUsage = openai.Bool(true)
	stream := client.Chat.Completions.NewStreaming(t.Context(), chat)
	defer stream.Close()
	var whole openai.ChatCompletionAccumulator
	var calls []string
	for stream.Next() {
		require.True(t, whole.AddChunk(stream.Current()))
		if call, isFinished := whole.JustFinishedToolCall(); isFinished {
			calls = append(calls, call.Arguments)
		}
	}
	require.NoError(t, stream.Err())
	return whole.ChatCompletion, calls
}

func TestGoClientWithTextAndSchemas(t *testing.T) {
	client := clientOf(serve(t, randomModel(t, puppet.JSONTemplate)).address)
	models, err := client.Models.List(t.Context())
	require.NoError(t, err)
	_, err = client.Models.Get(t.Context(), models.Data[0].ID)
	require.NoError(t, err)

	chat := question("Why is the sky blue?")
	whole, err := client.Chat.Completions.New(t.Context(), chat)
	require.NoError(t, err)
	again, _ := streamed(t, client, chat)
	assert.NotEmpty(t, whole.Choices[0].Message.Content)
	assert.Equal(t, whole.Choices[0].Message.Content, again.Choices[0].Message.Content)
	assert.Equal(t, "length", again.Choices[0].FinishReason)
	assert.Equal(t, whole.Usage.TotalTokens, again.Usage.TotalTokens)
	assert.Positive(t, again.Usage.PromptTokensDetails.CachedTokens)

	schema := closedObject(object{"sky": object{"enum": []string{"blue", "灰"}}}, "sky")
	chat.MaxCompletionTokens = openai.Int(200)
	chat.ResponseFormat.OfJSONSchema = &openai.ResponseFormatJSONSchemaParam{
		JSONSchema: openai.ResponseFormatJSONSchemaJSONSchemaParam{
			Name:   "sky",
			Schema: schema,
			Strict: openai.Bool(true),
		},
	}
	held, _ := streamed(t, client, chat)
	var answer struct{ Sky string }
	require.NoError(t, json.Unmarshal([]byte(held.Choices[0].Message.Content), &answer))
	assert.Contains(t, []string{"blue", "灰"}, answer.Sky)

	completion, err := client.Completions.New(t.Context(), openai.CompletionNewParams{
		Model:    name,
		Prompt:   openai.CompletionNewParamsPromptUnion{OfString: openai.String("The sky")},
		Logprobs: openai.Int(1),
	})
	require.NoError(t, err)
	assert.Len(t, completion.Choices[0].Logprobs.TokenLogprobs, 16)

	_, err = client.Chat.Completions.New(t.Context(), chat, option.WithAPIKey("wrong"))
	var refusal *openai.Error
	require.ErrorAs(t, err, &refusal)
	assert.Equal(t, http.StatusUnauthorized, refusal.StatusCode)
	assert.Equal(t, "invalid_api_key", refusal.Code)
}

func TestGoClientWithTools(t *testing.T) {
	client := clientOf(serve(t, caller(t)).address)
	properties := object{"city": object{"type": "string"}, "days": object{"type": "integer"}}
	chat := question("How is the weather?")
	chat.Tools = append(chat.Tools, openai.ChatCompletionFunctionTool(openai.FunctionDefinitionParam{
		Name:       "weather",
		Parameters: closedObject(properties, "city", "days"),
	}))
	whole, calls := streamed(t, client, chat)
	message := whole.Choices[0].Message
	assert.Equal(t, "tool_calls", whole.Choices[0].FinishReason)
	assert.Equal(t, "I will look.", message.Content)
	require.Len(t, calls, 2)
	assert.JSONEq(t, `{"city": "Köln", "days": 2}`, calls[0])
	assert.JSONEq(t, `{"city": "Oslo", "days": 1}`, calls[1])

	chat.Messages = append(chat.Messages, message.ToParam())
	for _, call := range message.ToolCalls {
		chat.Messages = append(chat.Messages, openai.ToolMessage("Rain.", call.ID))
	}
	next, err := client.Chat.Completions.New(t.Context(), chat)
	require.NoError(t, err)
	assert.Equal(t, "weather", next.Choices[0].Message.ToolCalls[1].Function.Name)
	assert.GreaterOrEqual(t, next.Usage.PromptTokensDetails.CachedTokens, whole.Usage.PromptTokens-32)
}

func TestPythonClient(t *testing.T) {
	random, scripted := serve(t, randomModel(t, puppet.JSONTemplate)), serve(t, caller(t))
	script := exec.CommandContext(t.Context(), *pythonFlag, "client.py", urlOf(random.address), urlOf(scripted.address))
	script.Env = append(os.Environ(), "OPENAI_API_KEY="+key)
	output, err := script.CombinedOutput()
	require.NoError(t, err, "%s", output)
	t.Logf("%s", output)
}
