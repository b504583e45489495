// Package mutation tests the tests. It brings back real faults one at a time, and
// fails if one gets through: go test ./internal/test/mutation -mutate
package mutation
