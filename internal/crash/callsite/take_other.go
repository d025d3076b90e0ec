//go:build !(linux && amd64)

package callsite

// Taker knows no stack here. On arm64 the innermost return address is in a register,
// which /proc does not show.
type Taker struct{}

// Take returns the zero Stack.
func (*Taker) Take(int) Stack { return Stack{} }

// Close does nothing.
func (*Taker) Close() {}
