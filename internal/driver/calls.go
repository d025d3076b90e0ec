package driver

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"time"

	"example.com/commitlab/store/protocol"
)

// Drain returns once every event that the driver has written is delivered.
func (d *Driver) Drain() { d.replies.drain() }

// Hello asks the store to describe itself, given the options and sizes in open.
func (d *Driver) Hello(ctx context.Context, open protocol.Open) (protocol.Hello, error) {
	open.Dir, open.Promise, open.Topics = "", "", nil
	reply, err := d.Call(ctx, protocol.Request{Op: protocol.OpHello, Protocol: protocol.Version, Open: open}, nil)
	switch {
	case err != nil:
	case reply.Protocol != protocol.Version:
		err = d.fail(protocol.OpHello, ErrNonsense, fmt.Sprintf("it speaks protocol %d, and this commitlab speaks %d", reply.Protocol, protocol.Version))
	case len(Offered(reply.Hello)) == 0:
		err = d.fail(protocol.OpHello, ErrNonsense, `"promises" has none of power, kill and none`)
	}
	return reply.Hello, err
}

// Open opens a folder, and returns how long that took inside the driver.
func (d *Driver) Open(ctx context.Context, open protocol.Open) (time.Duration, error) {
	d.opens++ // an open that fails may leak as much as one that succeeds
	reply, err := d.Call(ctx, protocol.Request{Op: protocol.OpOpen, Open: open}, nil)
	return time.Duration(reply.OpenNS), err
}

// Run appends and consumes. Under Stream, onEvent gets each event in turn, on
// another goroutine; an error from it ends the driver with ErrNonsense.
func (d *Driver) Run(ctx context.Context, run protocol.Run, onEvent func(protocol.Event) error) (startNS, endNS int64, err error) {
	reply, err := d.Call(ctx, protocol.Request{Op: protocol.OpRun, Run: run}, onEvent)
	return reply.StartNS, reply.EndNS, err
}

// Scan has every message written to out, which protocol.ReadScan parses.
func (d *Driver) Scan(ctx context.Context, out string, queues int, digest, stamp bool) ([]protocol.Queue, error) {
	reply, err := d.Call(ctx, protocol.Request{Op: protocol.OpScan, Out: out, Digest: digest, Run: protocol.Run{Stamp: stamp}}, nil)
	if err == nil && len(reply.Queues) != queues {
		err = d.fail(protocol.OpScan, ErrNonsense, fmt.Sprintf("it reported %d queues, and the store has %d", len(reply.Queues), queues))
	}
	return reply.Queues, err
}

// Expire lets the store drop the messages below each queue's offset in before.
func (d *Driver) Expire(ctx context.Context, before []int64) error {
	_, err := d.Call(ctx, protocol.Request{Op: protocol.OpExpire, Before: before}, nil)
	return err
}

// Truncate makes end the queue's next offset. The store must claim that it can.
func (d *Driver) Truncate(ctx context.Context, queue int, end int64) error {
	_, err := d.Call(ctx, protocol.Request{Op: protocol.OpTruncate, Queue: queue, End: end}, nil)
	return err
}

// Do makes a call that has no arguments: sync, quiesce, close or abandon.
func (d *Driver) Do(ctx context.Context, op protocol.Op) error {
	_, err := d.Call(ctx, protocol.Request{Op: op}, nil)
	return err
}

// Call sends any request. The error is an *Error, or the context's, in which
// case the driver has been killed.
func (d *Driver) Call(ctx context.Context, request protocol.Request, onEvent func(protocol.Event) error) (protocol.Reply, error) {
	line, err := json.Marshal(request)
	if err != nil {
		return protocol.Reply{}, err
	}
	return d.CallLine(ctx, request.Op, line, d.Timeout+time.Duration(request.DurationNS), onEvent)
}

// CallLine is Call for a request that is already encoded.
func (d *Driver) CallLine(ctx context.Context, op protocol.Op, line []byte, timeout time.Duration, onEvent func(protocol.Event) error) (protocol.Reply, error) {
	limited, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	// Killing the driver also ends a write that it is not reading.
	defer context.AfterFunc(limited, d.Kill)()

	d.replies.expect(onEvent)
	if _, err := d.requests.Write(append(line, '\n')); err == nil {
		select {
		case reply := <-d.replies.replies:
			return reply, d.refusal(op, reply)
		case <-d.replies.ended:
		case <-d.exited:
		}
	}
	interrupted := limited.Err() != nil
	nonsense := d.end()
	select {
	case reply := <-d.replies.replies: // it answered, and then ended
		if nonsense == nil && !interrupted {
			return reply, d.refusal(op, reply)
		}
	default:
	}
	switch {
	case ctx.Err() != nil:
		return protocol.Reply{}, context.Cause(ctx)
	case nonsense != nil:
		return protocol.Reply{}, d.fail(op, ErrNonsense, nonsense.Error())
	case interrupted:
		return protocol.Reply{}, d.fail(op, ErrTimeout, "no answer within "+timeout.String())
	}
	return protocol.Reply{}, d.fail(op, ErrDied, d.Wait().String())
}

// end kills a driver that can no longer be talked to, and returns the nonsense
// that it wrote, if any.
func (d *Driver) end() error {
	select {
	case <-d.exited:
	case <-time.After(200 * time.Millisecond): // let one that is dying keep its own status and last words
	}
	d.Kill()
	<-d.replies.ended
	return d.replies.nonsense
}

func (d *Driver) refusal(op protocol.Op, reply protocol.Reply) error {
	if reply.Error == "" {
		return nil
	}
	return &Error{Store: d.name, Op: op, Kind: ErrRefused, Detail: reply.Error}
}

func (d *Driver) fail(op protocol.Op, kind error, detail string) error {
	d.Kill()
	return &Error{Store: d.name, Op: op, Kind: kind, Detail: detail, Output: d.Output()}
}

// ReadScanFile visits the messages in the file that a scan wrote.
func ReadScanFile(path string, visit func(protocol.Scanned)) error {
	file, err := os.Open(path)
	if err == nil {
		err = errors.Join(protocol.ReadScan(file, visit), file.Close())
	}
	if err != nil {
		return fmt.Errorf("the scan's output: %w", err)
	}
	return nil
}
