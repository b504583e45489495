package tokenizer_test

import (
	"fmt"
	"log"

	"github.com/linattn/linattn/tokenizer"
)

func Example() {
	tok, err := tokenizer.Load("testdata/tiny")
	if err != nil {
		log.Fatal(err)
	}
	chat := []tokenizer.Message{{Role: "user", Content: "hello 你好"}}
	ids, err := tok.EncodeChat(chat, tokenizer.ChatOptions{Variables: map[string]any{"enable_thinking": false}})
	if err != nil {
		log.Fatal(err)
	}

	// A model's answer arrives like this, one id at a time.
	decoder := tok.NewDecoder()
	for _, id := range ids {
		text, err := decoder.Add(id)
		if err != nil {
			log.Fatal(err)
		}
		fmt.Print(text)
	}
	fmt.Println(decoder.Flush())
	// Output:
	// <|im_start|>user
	// hello 你好<|im_end|>
	// <|im_start|>assistant
	// <think></think>
}
