package main

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"example.com/commitlab/store"
)

func TestFindServer(t *testing.T) {
	for output, want := range map[string]string{
		"":                       "found no redis-server",
		"Redis server v=7.0.15":  "is version 7.0.15",
		"Valkey server v=8.1.0":  "is not Redis",
		"Redis server v=7.2.0":   "",
		"Redis server v=10.0.12": "",
	} {
		dir := t.TempDir()
		t.Setenv("PATH", dir)
		if output != "" {
			if err := os.WriteFile(filepath.Join(dir, "redis-server"), []byte("#!/bin/sh\necho "+output+" sha=0\n"), 0o755); err != nil {
				t.Fatal(err)
			}
		}
		_, version, err := findServer()
		if want == "" && (err != nil || !strings.HasSuffix(output, "="+version)) ||
			want != "" && (err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), howToGet)) {
			t.Errorf("%q gave %q, %v", output, version, err)
		}
	}
}

func TestBadOptionsAreRefused(t *testing.T) {
	for name, value := range map[string]string{appendfsync: "sometimes", "hz": "0", corruptTail: "-1", "port": "1"} {
		if _, err := configure(store.Config{Promise: store.Power, Options: map[string]string{name: value}}); err == nil {
			t.Errorf("%s=%s was accepted", name, value)
		}
	}
}

func TestServerRunsWithTheRecordedSettings(t *testing.T) {
	config := store.Config{Dir: t.TempDir(), Promise: store.Power, Options: map[string]string{appendfsync: fsyncEverysec}}
	s := mustOpen(t, config)
	offer, _ := describe(config)
	offer.Settings["port"] = "0"
	delete(offer.Settings, corruptTail) // Older servers lack it.
	running, err := s.client.ConfigGet(t.Context(), "*").Result()
	if err != nil || running[appendfsync] != fsyncEverysec {
		t.Fatalf("%s is %q, %v", appendfsync, running[appendfsync], err)
	}
	for name, want := range offer.Settings {
		if got, known := running[name]; !known || got != want {
			t.Errorf("%s is %q, want %q", name, got, want)
		}
	}
}

func TestSmallFilesAreRewrittenAndKeepEverything(t *testing.T) {
	config := store.Config{Dir: t.TempDir(), Promise: store.Kill, LogFileBytes: 4096}
	s := mustOpen(t, config)
	batch := slices.Repeat([]store.Message{{Body: make([]byte, 1000)}}, 10)
	if first, err := s.Append(0, batch); first != 0 || err != nil {
		t.Fatalf("Append = %d, %v", first, err)
	}
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(5 * time.Millisecond) {
		if _, err := os.Stat(filepath.Join(config.Dir, "appendonlydir/appendonly.aof.2.base.rdb")); err == nil {
			break
		} else if time.Now().After(deadline) {
			t.Fatal("the server did not rewrite its file:", err)
		}
	}
	if err := s.Close(); err != nil {
		t.Fatal(err)
	}
	if low, end, err := mustOpen(t, config).Bounds(0); low != 0 || end != 10 || err != nil {
		t.Errorf("Bounds = %d, %d, %v", low, end, err)
	}
}

func TestATornFileIsReportedAndNotMended(t *testing.T) {
	config := store.Config{Dir: t.TempDir(), Promise: store.Power}
	if err := mustOpen(t, config).Close(); err != nil {
		t.Fatal(err)
	}
	file := filepath.Join(config.Dir, "appendonlydir/appendonly.aof.1.incr.aof")
	if err := os.Truncate(file, 100); err != nil {
		t.Fatal(err)
	}
	if _, err := tryOpen(t, config); err == nil || !strings.HasPrefix(err.Error(), "Bad file format") {
		t.Errorf("with zeros in the file, got %v", err)
	}
	if left, err := os.ReadFile(file); len(left) != 100 {
		t.Errorf("the file has %d bytes left, %v", len(left), err)
	}
}

func TestADeadServerIsReportedAndNotRestarted(t *testing.T) {
	s := mustOpen(t, store.Config{Dir: t.TempDir(), Promise: store.Power})
	s.server.kill()
	_, appendErr := s.Append(0, []store.Message{{}})
	for call, err := range map[string]error{"Append": appendErr, "Sync": s.Sync(), "Close": s.Close()} {
		if err == nil || !strings.Contains(err.Error(), "signal: killed") {
			t.Errorf("%s returned %v", call, err)
		}
	}
}

func tryOpen(t *testing.T, config store.Config) (*streams, error) {
	t.Helper()
	program, _, err := findServer()
	if err != nil {
		t.Skip(err)
	}
	// A folder that is named after the test may be too long for a socket's address.
	sockets, err := os.MkdirTemp("", "") //nolint:usetesting // see above
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(sockets) })
	t.Setenv("COMMITLAB_SOCKETS", sockets)
	s, err := open(program, config)
	if err == nil {
		t.Cleanup(s.server.kill)
	}
	return s, err
}

func mustOpen(t *testing.T, config store.Config) *streams {
	t.Helper()
	s, err := tryOpen(t, config)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func TestTheServersOwnLastComplaintIsKept(t *testing.T) {
	s := &server{process: &os.Process{Pid: 7}}
	got := s.follow(strings.NewReader(`7:M 01 Jan 2026 00:00:00.000 # Can't   write
7:M 01 Jan 2026 00:00:00.000 # WARNING: advice
7:M 01 Jan 2026 00:00:00.000 * a notice
8:C 01 Jan 2026 00:00:00.000 # The parent has gone
`))
	if got != "Can't write" {
		t.Errorf("got %q", got)
	}
}
