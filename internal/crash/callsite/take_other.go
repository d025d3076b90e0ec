//go:build !(linux && amd64)

package callsite

// Take knows no stack here. On arm64 the innermost return address is in a register,
// which /proc does not show.
func Take(int) Stack { return Stack{} }
