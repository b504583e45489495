package simd

import (
	"math"
	"slices"
)

// A Coding is a way to store weights as small whole numbers, which are called levels:
//
//	weight = scale·level + offset
//
// Each group of neighbouring inputs has a scale, and perhaps an offset. A few codings hold every quantised
// type of GGUF without loss, and the product's own rounded weights too.
type Coding struct {
	// Bits is the width of a code: 4, 6 or 8. A code of 4 bits is an index into Levels. One of 6 is its level
	// minus Lowest, and no level passes Highest. One of 8 is its level plus 128.
	Bits            int
	Levels          [16]int8
	Lowest, Highest int

	GroupInputs int  // 16, 32 or 64
	HasOffsets  bool // only with up to 32 consecutive levels, in groups of up to 32

	// Format is how the scales and the offsets are stored. It must hold each of them exactly.
	Format Format

	// IsNested says that each of those serves [NestInputs] inputs, and that every group multiplies it by
	// a whole number of its own. The format must then be Float16.
	IsNested bool
}

// NestInputs is how many inputs share a stored scale in a nested [Coding].
const NestInputs = 256

// Codes are the weights of some outputs in a [Coding]. Each slice has the elements of one output, and then
// those of the next. Inputs is a whole number of groups, or of nests.
type Codes struct {
	Coding
	Outputs, Inputs int

	Codes           []byte    // one for each weight
	Scales, Offsets []float32 // one for each group, or for each nest

	// In a nested coding, these multiply the scale and the offset of each group.
	ScaleFactors, OffsetFactors []int8
}

// level returns the number that a code stands for.
func (c *Coding) level(code byte) int {
	switch c.Bits {
	case 4:
		return int(c.Levels[code])
	case 6:
		return int(code) + c.Lowest
	}
	return int(code) - 128
}

// levelRange returns the lowest and the highest level.
func (c *Coding) levelRange() (lowest, highest int) {
	switch c.Bits {
	case 4:
		return int(slices.Min(c.Levels[:])), int(slices.Max(c.Levels[:]))
	case 6:
		return c.Lowest, c.Highest
	}
	return math.MinInt8, math.MaxInt8
}

// largestLevel returns the largest distance of a level from a centre.
func (c *Coding) largestLevel(centre int) int {
	lowest, highest := c.levelRange()
	return max(centre-lowest, highest-centre)
}

// hasConsecutiveLevels reports whether code 0 is the lowest level, code 1 is the next whole number, and so on
// up to the highest.
func (c *Coding) hasConsecutiveLevels() bool {
	lowest, highest := c.levelRange()
	count := highest - lowest + 1
	if count > 1<<c.Bits {
		return false
	}
	for code := range count {
		if c.level(byte(code)) != lowest+code {
			return false
		}
	}
	return true
}

// scaledInputs returns how many inputs a stored scale serves.
func (c *Coding) scaledInputs() int {
	if c.IsNested {
		return NestInputs
	}
	return c.GroupInputs
}

// Resize makes room for so many weights in some coding, with unspecified content.
func (c *Codes) Resize(coding Coding, outputs, inputs int) {
	c.Coding, c.Outputs, c.Inputs = coding, outputs, inputs
	weights := outputs * inputs
	c.Codes = resized(c.Codes, weights)
	c.Scales = resized(c.Scales, weights/c.scaledInputs())
	c.Offsets = resized(c.Offsets, weights/c.scaledInputs())
	c.ScaleFactors = resized(c.ScaleFactors, weights/c.GroupInputs)
	c.OffsetFactors = resized(c.OffsetFactors, weights/c.GroupInputs)
}

func resized[E any](s []E, length int) []E {
	if cap(s) < length {
		return make([]E, length)
	}
	return s[:length]
}

// RowRange returns the weights of n outputs, from output first.
func (c *Codes) RowRange(first, n int) Codes {
	start, end := first*c.Inputs, (first+n)*c.Inputs
	scaled, group := c.scaledInputs(), c.GroupInputs
	return Codes{
		Coding: c.Coding, Outputs: n, Inputs: c.Inputs,

		Codes:         c.Codes[start:end],
		Scales:        c.Scales[start/scaled : end/scaled],
		Offsets:       c.Offsets[start/scaled : end/scaled],
		ScaleFactors:  c.ScaleFactors[start/group : end/group],
		OffsetFactors: c.OffsetFactors[start/group : end/group],
	}
}

// group returns the scale and the offset of a group, counted through all the outputs.
func (c *Codes) group(index int) (scale, offset float32) {
	stored := index * c.GroupInputs / c.scaledInputs()
	scale = c.Scales[stored]
	if c.HasOffsets {
		offset = c.Offsets[stored]
	}
	if c.IsNested {
		scale *= float32(c.ScaleFactors[index])
		offset *= float32(c.OffsetFactors[index])
	}
	return scale, offset
}

// Decode sets dst, which has a row for each output, to the weights.
func (c *Codes) Decode(dst Mat) {
	groups := c.Inputs / c.GroupInputs
	for index := range c.Outputs * groups {
		scale, offset := c.group(index)
		weights := dst.Split(index/groups, c.GroupInputs).Row(index % groups)
		for i, code := range c.Codes[index*c.GroupInputs:][:c.GroupInputs] {
			weights[i] = scale*float32(c.level(code)) + offset
		}
	}
}

// LargestNorm returns a bound on the Euclidean norm of an output's weights. It is not finite if a scale or
// an offset is not.
func (c *Codes) LargestNorm() (largest float64) {
	widestLevel := float64(c.largestLevel(0))
	groups := c.Inputs / c.GroupInputs
	for output := range c.Outputs {
		var squares float64
		for index := output * groups; index < (output+1)*groups; index++ {
			scale, offset := c.group(index)
			bound := math.Abs(float64(scale))*widestLevel + math.Abs(float64(offset))
			squares += float64(c.GroupInputs) * bound * bound
		}
		largest = max(largest, math.Sqrt(squares))
	}
	return largest
}
