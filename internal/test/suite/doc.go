// Package suite is one set of tests that runs over every rule and instruction set,
// through the public packages.
package suite
