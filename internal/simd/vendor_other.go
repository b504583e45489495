//go:build purego || !amd64

package simd

// madeByIntel matters only to the amd64 kernels.
const madeByIntel = false
