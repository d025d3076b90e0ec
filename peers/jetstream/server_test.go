package main

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"example.com/commitlab/store"
)

func TestSyncInterval(t *testing.T) {
	for option, want := range map[string]time.Duration{"always": 0, "2m": 2 * time.Minute} {
		s := openFor(t, store.Config{Promise: store.Power, Options: map[string]string{"sync_interval": option}}, 1)
		got := s.server.JetStreamConfig()
		if got.SyncAlways != (want == 0) || !got.SyncAlways && got.SyncInterval != want {
			t.Errorf("with sync_interval=%s the server has %+v", option, got)
		}
		if addr := s.server.Addr(); addr != nil {
			t.Errorf("the server listens at %v", addr)
		}
	}
	for _, option := range []string{"", "never", "0s", "-1m"} {
		if _, err := configure(store.Config{Options: map[string]string{"sync_interval": option}}); err == nil {
			t.Errorf("sync_interval=%s was accepted", option)
		}
	}
}

func TestSmallBlocksRollAndKeepEverything(t *testing.T) {
	const queue, count = streamsPerAccount, 100 // in the second account
	s := openFor(t, store.Config{Promise: store.Kill, LogFileBytes: 4096}, queue+1)
	for range count {
		if _, err := s.Append(queue, []store.Message{{Body: make([]byte, 1000)}}); err != nil {
			t.Fatal(err)
		}
	}
	if low, end, err := s.Bounds(queue); low != 0 || end != count || err != nil {
		t.Errorf("Bounds = %d, %d, %v", low, end, err)
	}
	if blocks, _ := filepath.Glob(filepath.Join(s.dir, "jetstream/a1/streams/*/msgs/*.blk")); len(blocks) < 3 {
		t.Errorf("100 kB went into the blocks %q", blocks)
	}
}

// This also notices if a new server words its complaint differently.
func TestFailedWriteEndsTheWait(t *testing.T) {
	s := openFor(t, store.Config{Promise: store.Kill, LogFileBytes: 4096}, 1)
	if err := os.Mkdir(filepath.Join(s.dir, "jetstream/a0/streams/q0/msgs/2.blk"), 0o755); err != nil {
		t.Fatal(err)
	}
	var err error
	for i := 0; i < 100 && err == nil; i++ {
		_, err = s.Append(0, []store.Message{{Body: make([]byte, 1000)}})
	}
	if err == nil || !strings.Contains(err.Error(), "critical write error") {
		t.Errorf("with a folder in place of the second block, got %v", err)
	}
}

// A crash inside a stream's creation or update leaves meta.inf without its meta.sum.
func TestOnlyAnUnacknowledgedStreamIsCreatedAgain(t *testing.T) {
	for name, acknowledged := range map[string]bool{"acknowledged": true, "interrupted": false} {
		t.Run(name, func(t *testing.T) {
			config := store.Config{Dir: t.TempDir(), Promise: store.Kill, Topics: []store.Topic{{Queues: 2}}}
			s, err := open(config)
			if err != nil {
				t.Fatal(err)
			}
			err = errors.Join(s.Close(), os.Remove(filepath.Join(config.Dir, "jetstream/a0/streams/q1/meta.sum")))
			if !acknowledged {
				err = errors.Join(err, os.Remove(filepath.Join(config.Dir, declaredFile)))
			}
			if err != nil {
				t.Fatal(err)
			}
			s, err = open(config)
			if err == nil {
				defer s.Close()
			}
			if (err != nil) != acknowledged || acknowledged && !strings.Contains(err.Error(), "q1: an acknowledged stream was not recovered") {
				t.Errorf("the second open returned %v", err)
			}
		})
	}
}

func TestABatchIsAtomicOrRefused(t *testing.T) {
	s := openFor(t, store.Config{Promise: store.Power}, 1)
	if _, err := s.Append(0, make([]store.Message, maxAtomicBatch+1)); err == nil || !strings.Contains(err.Error(), "allow_atomic=false") {
		t.Errorf("a batch above the server's limit returned %v", err)
	}
}

func TestMessagesThatTheServerListsAsLostAreAnError(t *testing.T) {
	config := store.Config{Dir: t.TempDir(), Promise: store.Kill, Topics: []store.Topic{{Queues: 1}}}
	s, err := open(config)
	if err != nil {
		t.Fatal(err)
	}
	_, err = s.Append(0, make([]store.Message, 3))
	if err := errors.Join(err, s.Close(), os.Remove(filepath.Join(config.Dir, "jetstream/a0/streams/q0/msgs/1.blk"))); err != nil {
		t.Fatal(err)
	}
	s, err = open(config)
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	if _, _, err := s.Bounds(0); err == nil || !strings.Contains(err.Error(), "3 messages lost") {
		t.Errorf("with its only block removed, Bounds returned %v", err)
	}
}

func openFor(t *testing.T, config store.Config, queues int) *streams {
	t.Helper()
	config.Dir, config.Topics = t.TempDir(), []store.Topic{{Queues: queues}}
	s, err := open(config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { s.Close() })
	return s.(*streams)
}
