//go:build !unix

package testkit

import "testing"

// Guarded returns n ordinary elements: only Unix gets guard pages.
func Guarded[E any](_ testing.TB, n int, _ bool) []E { return make([]E, n) }
