package store

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"sync"

	"example.com/commitlab/store/protocol"
)

// Serve answers the harness on descriptors 3 and 4 until it hangs up. The
// program should then exit, leaving any open store as it is.
func Serve(driver Driver) error {
	requests, replies, err := harnessPipes()
	if err != nil {
		return fmt.Errorf("%s is a commitlab driver, for bench and crashtest to start with --store: %w", driver.Name, err)
	}
	return serve(driver, requests, replies)
}

func harnessPipes() (requests, replies *os.File, err error) {
	// Run by hand, these descriptors may be the Go runtime's, so look before taking them.
	for _, fd := range []int{protocol.RequestFD, protocol.ReplyFD} {
		info, err := os.Stat(fmt.Sprintf("/dev/fd/%d", fd))
		if err != nil || info.Mode()&(os.ModeNamedPipe|os.ModeSocket) == 0 {
			return nil, nil, fmt.Errorf("descriptor %d is not a pipe", fd)
		}
		closeOnExec(fd) // A server that held the pipes would keep the harness from seeing them end.
	}
	return os.NewFile(protocol.RequestFD, "requests"), os.NewFile(protocol.ReplyFD, "replies"), nil
}

func serve(driver Driver, requests io.Reader, replies io.Writer) error {
	s := &server{driver: driver, out: &lineWriter{to: replies}}
	in := json.NewDecoder(bufio.NewReader(requests))
	for {
		var request protocol.Request
		if err := in.Decode(&request); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return fmt.Errorf("reading a request: %w", err)
		}
		reply, err := s.handle(request)
		if err != nil {
			reply = protocol.Reply{Error: errorText(err)}
		}
		if err := writeLine(s.out, reply); err != nil {
			return fmt.Errorf("replying to %s: %w", request.Op, err)
		}
	}
}

// errorText is never empty, since an empty "error" reads as success.
func errorText(err error) string {
	if text := err.Error(); text != "" {
		return text
	}
	return "unnamed error"
}

// lineWriter keeps lines from several threads whole.
type lineWriter struct {
	sync.Mutex
	to io.Writer
}

func writeLine[T protocol.Reply | protocol.Event](w *lineWriter, value T) error {
	line, err := json.Marshal(value)
	if err != nil {
		return err
	}
	w.Lock()
	defer w.Unlock()
	_, err = w.to.Write(append(line, '\n'))
	return err
}

type server struct {
	driver Driver
	out    *lineWriter
	store  Store // nil while none is open
	queues int
}

func (s *server) handle(request protocol.Request) (reply protocol.Reply, err error) {
	switch request.Op {
	case protocol.OpHello:
		reply.Hello, err = s.hello(request.Open)
		return reply, err
	case protocol.OpOpen:
		reply.OpenNS, err = s.open(request.Open)
		return reply, err
	}
	if s.store == nil {
		return reply, fmt.Errorf("%q: no store is open", request.Op)
	}
	switch request.Op {
	case protocol.OpRun:
		reply.StartNS, reply.EndNS, err = run(s.store, s.queues, request.Run, s.out)
	case protocol.OpSync:
		err = s.store.Sync()
	case protocol.OpQuiesce:
		err = quiesce(s.store)
	case protocol.OpScan:
		reply.Queues, err = scan(s.store, s.queues, request)
	case protocol.OpExpire:
		err = s.expire(request.Before)
	case protocol.OpTruncate:
		err = s.truncate(request.Queue, request.End)
	case protocol.OpClose, protocol.OpAbandon:
		err = s.release(request.Op)
	default:
		err = fmt.Errorf("unknown op %q", request.Op)
	}
	return reply, err
}

func configOf(open protocol.Open) Config {
	return Config{
		Dir: open.Dir, Promise: Promise(open.Promise), Topics: open.Topics, Options: open.Options,
		LogFileBytes: open.LogFileBytes, QueueFileEntries: open.QueueFileEntries,
	}
}

func (s *server) hello(open protocol.Open) (protocol.Hello, error) {
	d := s.driver
	hello := protocol.Hello{
		Protocol: protocol.Version, Name: d.Name, Version: d.Version, Note: d.Note,
		Failpoints: d.Failpoints, Promises: map[string]protocol.Offer{},
	}
	for _, promise := range d.Promises {
		config := configOf(open)
		config.Promise = promise
		offer, err := d.describe(config)
		if err != nil {
			return hello, err
		}
		described := protocol.Offer{Settings: offer.Settings}
		for _, claim := range offer.Claims {
			described.Claims = append(described.Claims, string(claim))
		}
		hello.Promises[string(promise)] = described
	}
	return hello, nil
}

func (d Driver) describe(config Config) (Offer, error) {
	if d.Describe != nil {
		return d.Describe(config)
	}
	if len(config.Options) > 0 {
		return Offer{}, fmt.Errorf("unknown option %q: %s has none", slices.Sorted(maps.Keys(config.Options))[0], d.Name)
	}
	return Offer{}, nil
}

func (s *server) open(open protocol.Open) (elapsedNS int64, err error) {
	config := configOf(open)
	if s.store != nil {
		return 0, errors.New("a store is already open")
	}
	if !slices.Contains(s.driver.Promises, config.Promise) {
		return 0, fmt.Errorf("%s does not offer the promise %q", s.driver.Name, config.Promise)
	}
	start := now()
	opened, err := s.driver.Open(config)
	if err != nil {
		return 0, err
	}
	s.store, s.queues = opened, config.Queues()
	if err := quiesce(opened); err != nil {
		return 0, errors.Join(err, s.release(protocol.OpAbandon))
	}
	return now() - start, nil
}

func (s *server) expire(before []int64) error {
	if len(before) != s.queues {
		return fmt.Errorf("expire has %d offsets for %d queues", len(before), s.queues)
	}
	return expire(s.store, before)
}

func (s *server) truncate(queue int, end int64) error {
	truncater, ok := s.store.(Truncater)
	switch {
	case !ok:
		return fmt.Errorf("%s cannot truncate: its store is no store.Truncater", s.driver.Name)
	case queue < 0 || queue >= s.queues:
		return fmt.Errorf("there is no queue %d", queue)
	}
	return truncater.Truncate(queue, end)
}

func (s *server) release(op protocol.Op) error {
	store := s.store
	s.store = nil
	if abandoner, ok := store.(Abandoner); ok && op == protocol.OpAbandon {
		return abandoner.Abandon()
	}
	return store.Close()
}

func expire(s Store, before []int64) error {
	if expirer, ok := s.(Expirer); ok {
		return expirer.Expire(before)
	}
	return nil
}

func quiesce(s Store) error {
	if dispatcher, ok := s.(Dispatcher); ok {
		return dispatcher.Quiesce()
	}
	return nil
}
