//go:build !race

package simd

func raceRead[E any](matrix[E])  {}
func raceWrite[E any](matrix[E]) {}
