package session

import (
	"context"
	"errors"
	"fmt"
	"time"

	"example.com/commitlab/internal/driver"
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

type patienceKey struct{}

// WithPatience returns a context in which a call to a driver counts as hung after
// limit. It lets a hang be shrunk, which takes many hangs.
func WithPatience(ctx context.Context, limit time.Duration) context.Context {
	return context.WithValue(ctx, patienceKey{}, limit)
}

// Hold names a call at which to suspend the store, as the fields of a [Call] do.
type Hold struct {
	Session int    `json:"session"`
	Kind    string `json:"kind"`
	Number  int    `json:"number"`

	// Held hears that it has happened. The session then gets no further.
	Held func(process int, call *Call, err error) `json:"-"`
}

type holdKey struct{}

// WithHold returns a context in which a supervised session is held at a call.
func WithHold(ctx context.Context, hold Hold) context.Context {
	return context.WithValue(ctx, holdKey{}, hold)
}

// call makes a call to the driver, under the limits that ctx carries.
func (s *session) call(ctx context.Context, call func(context.Context) error) error {
	if limit, ok := ctx.Value(patienceKey{}).(time.Duration); ok {
		hung := fmt.Errorf("%s: the driver %w: no answer within %v", s.target.Spec.Name, driver.ErrTimeout, limit)
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, limit, hung)
		defer cancel()
	}
	began := time.Now()
	err := finishing(ctx, call)
	if err == nil {
		s.outcome.SlowestCall = max(s.outcome.SlowestCall, time.Since(began))
	}
	return err
}

// Interrupted reports whether err only says that ctx has ended.
func Interrupted(ctx context.Context, err error) bool {
	return ctx.Err() != nil && errors.Is(err, context.Cause(ctx))
}
