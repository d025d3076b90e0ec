package session

import (
	"context"
	"errors"
)

type callsKey struct{}

// LetCallsFinish returns a context that ends with ctx, except that a call to a driver
// which is then in flight goes on until calls ends too. Without this, a store that
// hangs in the last seconds of a search would be cut off unnoticed, and pass.
func LetCallsFinish(ctx, calls context.Context) context.Context {
	return context.WithValue(ctx, callsKey{}, calls)
}

// finishing makes a call to a driver, unless ctx has ended. See [LetCallsFinish].
func finishing(ctx context.Context, call func(context.Context) error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if calls, ok := ctx.Value(callsKey{}).(context.Context); ok {
		return call(calls)
	}
	return call(ctx)
}

// Interrupted reports whether err only says that ctx has ended.
func Interrupted(ctx context.Context, err error) bool {
	return ctx.Err() != nil && errors.Is(err, context.Cause(ctx))
}
