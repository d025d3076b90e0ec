package main

import (
	"bytes"
	"fmt"
	"os"
	"sync"
	"syscall"
	"time"

	"example.com/commitlab/store"
	"example.com/commitlab/store/ref"
)

var testStores = map[string]func() store.Driver{"fake": fakeDriver, "slowed": slowedDriver, "awkward": awkwardDriver, "expiring": expiringDriver}

// faultAt is the append at which a fake store misbehaves: late enough for the
// driver to have written some timings.
const faultAt = 9000

// fakeDriver keeps messages in memory. Its options are a fault, a delay for each
// append, a first-delay that replaces it in the first folder, and a file for its process id,
// written at the append faultAt.
func fakeDriver() store.Driver {
	opens := 0
	return store.Driver{
		Name: "fake", Promises: []store.Promise{store.Kill},
		Describe: func(c store.Config) (store.Offer, error) { return store.Offer{Settings: c.Options}, nil },
		Open: func(c store.Config) (store.Store, error) {
			delay, _ := time.ParseDuration(c.Options["delay"]) // absent is none
			opens++
			if first, err := time.ParseDuration(c.Options["first-delay"]); err == nil && opens == 1 {
				delay = first
			}
			return &fake{queues: make([][]store.Message, c.Queues()), options: c.Options, delay: delay}, nil
		},
	}
}

type fake struct {
	sync.Mutex
	options map[string]string
	delay   time.Duration
	queues  [][]store.Message
	appends int
}

func spin(since time.Time, length time.Duration) {
	for time.Since(since) < length { //nolint:revive // sleeping is too coarse
	}
}

func (f *fake) Append(queue int, messages []store.Message) (first int64, err error) {
	defer spin(time.Now(), f.delay)
	f.Lock()
	defer f.Unlock()
	first = int64(len(f.queues[queue]))
	for _, m := range messages {
		f.queues[queue] = append(f.queues[queue], store.Message{Body: bytes.Clone(m.Body), Tag: bytes.Clone(m.Tag), Key: bytes.Clone(m.Key)})
	}
	f.appends++
	if f.appends == faultAt {
		err = f.misbehave(queue)
	}
	return first, err
}

func (f *fake) misbehave(queue int) error {
	if path := f.options["pidfile"]; path != "" {
		if err := os.WriteFile(path, fmt.Append(nil, os.Getpid()), 0o644); err != nil {
			return err
		}
	}
	q := f.queues[queue]
	switch last := len(q) - 1; f.options["fault"] {
	case "drop":
		f.queues[queue] = q[:last]
	case "duplicate":
		f.queues[queue] = append(q, q[last])
	case "swap":
		q[0], q[last] = q[last], q[0]
	case "swap-last":
		q[last-1], q[last] = q[last], q[last-1]
	case "corrupt":
		q[last].Body[20]++
	case "retag":
		q[last].Tag = []byte("other")
	case "full":
		return syscall.ENOSPC
	case "die":
		fmt.Fprintln(os.Stderr, "last words")
		os.Exit(7)
	case "hang":
		time.Sleep(time.Hour)
	}
	return nil
}

func (f *fake) Read(queue int, from int64, visit func(int64, store.Message)) error {
	f.Lock()
	defer f.Unlock()
	for i, m := range f.queues[queue][from:] {
		visit(from+int64(i), m)
	}
	return nil
}

func (f *fake) Bounds(queue int) (low, end int64, err error) {
	f.Lock()
	defer f.Unlock()
	return 0, int64(len(f.queues[queue])), nil
}

func (*fake) Sync() error  { return nil }
func (*fake) Close() error { return nil }

// slowedDriver is refstore for one producer, which it holds up for a fifth of the time.
func slowedDriver() store.Driver {
	driver := ref.Driver()
	open := driver.Open
	driver.Open = func(c store.Config) (store.Store, error) {
		s, err := open(c)
		if err != nil {
			return nil, err
		}
		return &slowed{Store: s, Dispatcher: s.(store.Dispatcher), Abandoner: s.(store.Abandoner)}, nil
	}
	return driver
}

type slowed struct {
	store.Store
	store.Dispatcher
	store.Abandoner
	appends int
	resumed time.Time
}

func (s *slowed) Append(queue int, messages []store.Message) (int64, error) {
	if s.appends%1024 == 0 {
		if s.appends > 0 {
			spin(s.resumed, time.Since(s.resumed)*5/4)
		}
		s.resumed = time.Now()
	}
	s.appends++
	return s.Store.Append(queue, messages)
}
