package format

import "hash/crc32"

// A CRC is a remainder of polynomials over GF(2), so that of two joined strings
// follows from theirs: crc(a‖b) = crc(a)·x^(8·len(b)) + crc(b). That spares the
// whole-record checksum a second pass over the body, inside the writer lock.
// Polynomials are bit-reversed, as in the CRC itself: bit 31 is x⁰.

// powers[i][d] is x^(8·d·256ⁱ), which shifts a CRC by one base-256 digit of a length.
var powers = func() (powers [4][256]uint32) {
	const one, xToThe8 = 1 << 31, 1 << 23
	unit := uint32(xToThe8)
	for i := range powers {
		power := uint32(one)
		for d := range powers[i] {
			powers[i][d] = power
			power = multiply(power, unit)
		}
		unit = power
	}
	return powers
}()

// combine returns the CRC of two joined strings, given theirs and the second's length.
func combine(first, second, length uint32) uint32 {
	for i := 0; length > 0; i++ {
		if digit := byte(length); digit > 0 {
			first = multiply(first, powers[i][digit])
		}
		length >>= 8
	}
	return first ^ second
}

// multiply returns a·b modulo the CRC's polynomial.
func multiply(a, b uint32) uint32 {
	// With only every fourth bit set, an integer product has no carry that reaches
	// the next such bit, so sixteen of them give the carry-less product.
	const m0, m1, m2, m3 = 0x1111111111111111, 0x2222222222222222, 0x4444444444444444, 0x8888888888888888
	a0, a1, a2, a3 := uint64(a)&m0, uint64(a)&m1, uint64(a)&m2, uint64(a)&m3
	b0, b1, b2, b3 := uint64(b)&m0, uint64(b)&m1, uint64(b)&m2, uint64(b)&m3
	product := (a0*b0^a1*b3^a2*b2^a3*b1)&m0 | (a0*b1^a1*b0^a2*b3^a3*b2)&m1 |
		(a0*b2^a1*b1^a2*b0^a3*b3)&m2 | (a0*b3^a1*b2^a2*b1^a3*b0)&m3
	excess := uint32(product << 1) // the terms from x³² up, which the CRC's own table reduces
	for range 4 {
		excess = crc32.IEEETable[byte(excess)] ^ excess>>8
	}
	return uint32(product>>31) ^ excess
}
