//go:build !purego

package simd

// madeByIntel says who made the CPU, which package cpu does not tell.
var madeByIntel = vendorPrefix() == 'G'|'e'<<8|'n'<<16|'u'<<24

// vendorPrefix returns the first four bytes of the vendor's name, such as GenuineIntel.
func vendorPrefix() uint32
