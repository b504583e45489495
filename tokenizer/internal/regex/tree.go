package regex

import (
	"errors"
	"fmt"
	"regexp/syntax"
	"slices"
)

// canBeEmpty reports whether a part of a pattern can match without taking a character.
func canBeEmpty(tree *syntax.Regexp) bool {
	switch tree.Op {
	case syntax.OpLiteral, syntax.OpCharClass, syntax.OpAnyChar, syntax.OpAnyCharNotNL, syntax.OpNoMatch:
		return false
	case syntax.OpConcat:
		return !slices.ContainsFunc(tree.Sub, func(sub *syntax.Regexp) bool { return !canBeEmpty(sub) })
	case syntax.OpAlternate, syntax.OpPlus:
		return slices.ContainsFunc(tree.Sub, canBeEmpty)
	case syntax.OpRepeat:
		return tree.Min == 0 || canBeEmpty(tree.Sub[0])
	}
	return true
}

// checkRepeats refuses a pattern such as (|a)*, on which engines disagree, and a loop that is too long.
func checkRepeats(tree *syntax.Regexp) error {
	isLoop := tree.Op == syntax.OpStar || tree.Op == syntax.OpPlus || tree.Op == syntax.OpRepeat && tree.Max < 0
	repeats := isLoop || tree.Op == syntax.OpRepeat
	switch {
	case repeats && canBeEmpty(tree.Sub[0]):
		return errors.New("it repeats something that can be empty")
	case isLoop && sizeOf(tree.Sub[0]) > longestLoop:
		return fmt.Errorf("a loop is past the limit of %d instructions", longestLoop)
	}
	for _, sub := range tree.Sub {
		if err := checkRepeats(sub); err != nil {
			return err
		}
	}
	return nil
}

// sizeOf estimates the number of instructions without making them. The parser bounds nested counts.
func sizeOf(tree *syntax.Regexp) int {
	if tree.Op == syntax.OpLiteral {
		return len(tree.Rune)
	}
	size := 1
	for _, sub := range tree.Sub {
		size += sizeOf(sub)
	}
	switch tree.Op {
	case syntax.OpAlternate:
		return size + len(tree.Sub)
	case syntax.OpRepeat:
		return size * max(tree.Min, tree.Max, 1)
	}
	return size
}
