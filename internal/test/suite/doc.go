// Package suite is one set of tests that runs over every rule and instruction set.
//
// Most tests range over rules.All, and learn what a rule takes from its declaration, so a new
// rule is tested as soon as it is registered. The others work one rule's results out by hand.
//
// The tests have three sizes. -short runs the smallest. -long runs the largest, whose errors
// docs/numerics.md quotes, and takes some minutes.
package suite
