package checkpoint

import "hash/crc32"

// castagnoli is the CRC that CPUs compute faster than they can read a file.
var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// joinChecksums returns the CRC of two runs of bytes together, given that of each and the length
// of the second. Each of its bytes multiplies the first CRC by x⁸, modulo the CRC's polynomial.
func joinChecksums(first, second uint32, secondBytes int) uint32 {
	const xToThe8 = 1 << (31 - 8)
	power := uint32(xToThe8)
	for n := secondBytes; n > 0; n /= 2 {
		if n%2 == 1 {
			first = multiplyModulo(first, power)
		}
		power = multiplyModulo(power, power)
	}
	return first ^ second
}

// multiplyModulo multiplies two polynomials, whose highest bits are their constant terms.
func multiplyModulo(a, b uint32) (product uint32) {
	for term := uint32(1 << 31); term != 0; term >>= 1 {
		if a&term != 0 {
			product ^= b
		}
		b = b>>1 ^ (b&1)*crc32.Castagnoli // b times x
	}
	return product
}
