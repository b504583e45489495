// This is a module of its own, so that no user of linattn depends on OpenAI's client.
module github.com/linattn/linattn/scripts/server

go 1.26.0

require (
	github.com/openai/openai-go/v3 v3.111.0
	github.com/linattn/linattn v0.0.0
	github.com/stretchr/testify v1.12.1
)

require (
	github.com/coder/websocket v1.8.15 // indirect
	github.com/natefinch/atomic v1.0.1 // indirect
	github.com/tidwall/gjson v1.20.6 // indirect
	github.com/tidwall/match v1.1.1 // indirect
	github.com/tidwall/pretty v1.3.0 // indirect
	github.com/tidwall/sjson v1.2.5 // indirect
	github.com/x448/float16 v0.8.4 // indirect
	go.yaml.in/yaml/v3 v3.0.5 // indirect
	golang.org/x/sys v0.50.0 // indirect
)

replace github.com/linattn/linattn => ../..
