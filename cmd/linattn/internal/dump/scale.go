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

// adoptScale sets the scale from the flag, or else from the file. Something that is
// called "scale" and cannot be one is listed as not used.
func (f *File) adoptScale(p *Problem, flag float64) error {
	inMetadata, inTensor := f.scales()
	if _, ok := f.content.Metadata[scaleName]; ok && inMetadata == 0 {
		p.Unused = append(p.Unused, "__metadata__."+scaleName)
	}
	if _, ok := f.content.Tensors[scaleName]; ok && inTensor == 0 {
		p.Unused = append(p.Unused, scaleName)
	}
	own := cmp.Or(inMetadata, inTensor)
	switch p.Scale = cmp.Or(flag, own); {
	case own == 0:
	case flag != 0:
		p.ScaleSource = fmt.Sprintf("from -scale, which overrides the file's %.6g", own)
	case inTensor != 0 && math.Abs(inTensor/own-1) > 0x1p-8: // the tensor may be bfloat16
		return fmt.Errorf("the scale is %.6g in the metadata and %.6g as a tensor; choose with -scale", inMetadata, inTensor)
	case inMetadata != 0:
		p.ScaleSource = "from the file's metadata"
	default:
		p.ScaleSource = "from the file's tensor"
	}
	return nil
}

// scales returns the file's two scales, with 0 for one that is absent or unusable.
func (f *File) scales() (inMetadata, inTensor float64) {
	if x, err := strconv.ParseFloat(strings.TrimSpace(f.content.Metadata[scaleName]), 64); err == nil {
		inMetadata = x
	}
	if e := f.content.Tensors[scaleName]; len(e.Shape) == 0 {
		e.Shape = []int{1}
		if x, err := safetensors.Load[float64](e); err == nil {
			inTensor = x.At(0)
		} else if n, err := safetensors.LoadInts(e); err == nil {
			inTensor = float64(n[0])
		}
	}
	usable := func(scale float64) float64 {
		if math.Abs(scale) <= math.MaxFloat32 {
			return scale
		}
		return 0
	}
	return usable(inMetadata), usable(inTensor)
}

// ReplaceScale changes the file's own scale, wherever it has one.
func (f *File) ReplaceScale(scale float64) {
	inMetadata, inTensor := f.scales()
	if inMetadata != 0 {
		f.content.Metadata[scaleName] = strconv.FormatFloat(scale, 'g', -1, 64)
	}
	if inTensor != 0 {
		t := tensor.New[float64]()
		t.Set(scale)
		f.content.Tensors[scaleName] = safetensors.FromTensor(t)
	}
}
