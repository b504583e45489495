package dump

import (
	"cmp"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/linattn/linattn/internal/checkpoint/safetensors"
	"github.com/linattn/linattn/tensor"
)

// readScale sets the problem's scale from the flag, or else from the file. Something that is called
// "scale" and cannot be one is listed as not used.
func (f *File) readScale(p *Problem, flag float64) error {
	inMetadata, inTensor := f.scaleInMetadata(), f.scaleInTensor()
	if _, ok := f.content.Metadata[scaleName]; ok && inMetadata == 0 {
		p.Unused = append(p.Unused, safetensors.MetadataKey+"."+scaleName)
	}
	if _, ok := f.content.Tensors[scaleName]; ok && inTensor == 0 {
		p.Unused = append(p.Unused, scaleName)
	}
	own := cmp.Or(inMetadata, inTensor)
	p.Scale = cmp.Or(flag, own)
	if own == 0 {
		return nil
	}

	const bfloat16Roundoff = 0x1p-8 // the tensor may have that type
	disagree := inTensor != 0 && math.Abs(inTensor/own-1) > bfloat16Roundoff
	switch {
	case flag != 0:
		p.ScaleSource = fmt.Sprintf("from -scale, which overrides the file's %.6g", own)
	case disagree:
		return fmt.Errorf("the scale is %.6g in the metadata and %.6g as a tensor; choose with -scale",
			inMetadata, inTensor)
	case inMetadata != 0:
		p.ScaleSource = "from the file's metadata"
	default:
		p.ScaleSource = "from the file's tensor"
	}
	return nil
}

// scaleInMetadata returns the scale in the file's metadata, or 0 if it has none that can be used.
func (f *File) scaleInMetadata() float64 {
	scale, err := strconv.ParseFloat(strings.TrimSpace(f.content.Metadata[scaleName]), 64)
	if err != nil {
		return 0
	}
	return usableScale(scale)
}

// scaleInTensor returns the scale that the file has as a tensor, or 0 if it has none that can be used.
func (f *File) scaleInTensor() float64 {
	entry := f.content.Tensors[scaleName]
	if len(entry.Shape) > 0 {
		return 0
	}
	entry.Shape = []int{1} // integers load only as a vector
	if floats, err := safetensors.Load[float64](entry); err == nil {
		return usableScale(floats.At(0))
	}
	if ints, err := safetensors.LoadInts(entry); err == nil {
		return float64(ints[0])
	}
	return 0
}

// usableScale returns a scale that is a finite float32, and 0 for any other.
func usableScale(scale float64) float64 {
	if math.Abs(scale) <= math.MaxFloat32 {
		return scale
	}
	return 0
}

// ReplaceScale changes the file's own scale, wherever it has one.
func (f *File) ReplaceScale(scale float64) {
	if f.scaleInMetadata() != 0 {
		f.content.Metadata[scaleName] = strconv.FormatFloat(scale, 'g', -1, 64)
	}
	if f.scaleInTensor() != 0 {
		t := tensor.New[float64]()
		t.Set(scale)
		f.content.Tensors[scaleName] = safetensors.FromTensor(t)
	}
}
