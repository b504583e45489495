package openai_test

import (
	"log"
	"net/http"
	"time"

	"github.com/linattn/linattn/engine"
	"github.com/linattn/linattn/engine/openai"
	"github.com/linattn/linattn/model"
	"github.com/linattn/linattn/tokenizer"
)

// This program serves a model at http://127.0.0.1:8080/llm/v1.
func ExampleNewHandler() {
	const dir = "Qwen3.5-0.8B"
	m, err := model.Load(dir, model.Options{})
	if err != nil {
		log.Fatal(err)
	}
	tok, err := tokenizer.Load(dir)
	if err != nil {
		log.Fatal(err)
	}
	sampling, err := model.ReadSampling(dir)
	if err != nil {
		log.Fatal(err)
	}
	e, err := engine.New(m, tok, engine.Options{})
	if err != nil {
		log.Fatal(err)
	}
	handler, err := openai.NewHandler(e, openai.Options{Name: "qwen", Sampling: sampling})
	if err != nil {
		log.Fatal(err)
	}

	routes := http.NewServeMux()
	routes.Handle("/llm/", http.StripPrefix("/llm", handler))
	server := http.Server{
		Addr:              "127.0.0.1:8080",
		Handler:           routes,
		ReadHeaderTimeout: time.Minute,
		IdleTimeout:       time.Minute,
	}
	log.Fatal(server.ListenAndServe())
}
