// Templates is the Go half of compare.py. For each line of JSON on its input, which names a tokenizer's folder
// and holds a chat, it writes a line with the chat's text and with the text of its answers.
package main

import (
	"encoding/json"
	"errors"
	"io"
	"log"
	"os"

	"github.com/linattn/linattn/tokenizer"
)

type request struct {
	Folder    string
	Messages  []tokenizer.Message
	Tools     json.RawMessage
	Variables map[string]any
	Prompt    bool
	Continue  bool
}

type result struct {
	Text         string   `json:"text"`
	Error        string   `json:"error"`
	Answers      []string `json:"answers"`
	AnswersError string   `json:"answers_error"`
}

func main() {
	input, output := json.NewDecoder(os.Stdin), json.NewEncoder(os.Stdout)
	for {
		var r request
		err := input.Decode(&r)
		if errors.Is(err, io.EOF) {
			return
		}
		check(err)
		check(output.Encode(render(r)))
	}
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func render(r request) result {
	tok, err := tokenizer.Load(r.Folder)
	check(err)
	opt := tokenizer.ChatOptions{
		NoGenerationPrompt:   !r.Prompt,
		ContinueFinalMessage: r.Continue,
		Tools:                r.Tools,
		Variables:            r.Variables,
	}
	ids, err := tok.EncodeChat(r.Messages, opt)
	if err != nil {
		return result{Error: err.Error()}
	}
	text, err := tok.Decode(ids)
	check(err)

	ids, isAnswer, err := tok.EncodeAnswers(r.Messages, opt)
	if err != nil {
		return result{Text: text, AnswersError: err.Error()}
	}
	answers := []string{}
	for i, id := range ids {
		if !isAnswer[i] {
			continue
		}
		if i == 0 || !isAnswer[i-1] {
			answers = append(answers, "")
		}
		answers[len(answers)-1] += string(tok.TokenBytes(id))
	}
	return result{Text: text, Answers: answers}
}
