package gguf

import (
	"cmp"
	"io"
	"slices"
)

// A Grid is a way in which the converter has ordered rows. From row First on, they come in one or more grids of
// Outer by Inner cells, and each cell has Height rows.
type Grid struct{ First, Outer, Inner, Height int }

// source returns the stored row that is at some row once each grid has been transposed.
func (g Grid) source(row int) int {
	if row < g.First {
		return row
	}
	cell := (row - g.First) / g.Height % (g.Outer * g.Inner)
	storedCell := cell%g.Outer*g.Inner + cell/g.Outer
	return row + (storedCell-cell)*g.Height
}

// Transpose returns the tensor with each grid of rows transposed. Rows move whole, so no packet is cut.
func (t Tensor) Transpose(g Grid) Tensor {
	gridRows := int64(g.Outer) * int64(g.Inner) * int64(g.Height)
	rows := int64(t.Rows() - g.First)
	if t.err != nil || g.First < 0 || gridRows < 1 || rows < 1 || rows%gridRows != 0 {
		return t.misfit()
	}
	if g.Outer == 1 || g.Inner == 1 {
		return t
	}
	size := t.data.Size()
	t.data = io.NewSectionReader(transposed{stored: t.data, grid: g, rowBytes: size / int64(t.Rows())}, 0, size)
	return t
}

type transposed struct {
	stored   io.ReaderAt
	grid     Grid
	rowBytes int64
}

// A move takes some bytes from their place in the stored tensor to their place in a reader's buffer.
type move struct {
	from int64
	to   []byte
}

// ReadAt reads all the stored bytes that are neighbours at once, since a call for each row would be slow.
func (t transposed) ReadAt(p []byte, offset int64) (int, error) {
	var moves []move
	for rest := p; len(rest) > 0; {
		row, skipped := offset/t.rowBytes, offset%t.rowBytes
		length := min(t.rowBytes-skipped, int64(len(rest)))
		moves = append(moves, move{from: int64(t.grid.source(int(row)))*t.rowBytes + skipped, to: rest[:length]})
		rest = rest[length:]
		offset += length
	}
	slices.SortFunc(moves, func(a, b move) int { return cmp.Compare(a.from, b.from) })

	buffer := make([]byte, len(p))
	for len(moves) > 0 {
		var neighbours, length int
		for neighbours < len(moves) && moves[neighbours].from == moves[0].from+int64(length) {
			length += len(moves[neighbours].to)
			neighbours++
		}
		run := buffer[:length]
		if n, err := t.stored.ReadAt(run, moves[0].from); n < length {
			return 0, err
		}
		for _, m := range moves[:neighbours] {
			run = run[copy(m.to, run):]
		}
		moves = moves[neighbours:]
	}
	return len(p), nil
}
