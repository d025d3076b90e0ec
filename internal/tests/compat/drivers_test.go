package compat

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"example.com/commitlab/internal/driver"
	"example.com/commitlab/internal/rocketmq/fixture"
	"example.com/commitlab/store"
	"example.com/commitlab/store/protocol"
)

func eachJavaPeer(t *testing.T, test func(t *testing.T, s session)) {
	if runtime.GOOS != "linux" {
		t.Skip("it reads /proc")
	}
	for _, name := range append([]string{"kafka"}, releases...) {
		t.Run(name, func(t *testing.T) { test(t, start(t, name)) })
	}
}

func (s session) proc(name string) string { return fmt.Sprintf("/proc/%d/%s", s.Pids()[0], name) }

// descriptors returns what a process has open.
func descriptors(t *testing.T, pid int) (targets []string) {
	links, err := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", pid))
	fixture.Must(t, err)
	for _, link := range links {
		if target, err := os.Readlink(link); err == nil {
			targets = append(targets, target)
		}
	}
	return targets
}

// socket is a row of a table in /proc/net.
type socket struct{ protocol, local, remote, state string }

func networkSockets(t *testing.T, pid int) (sockets []socket) {
	const localColumn, remoteColumn, stateColumn, inodeColumn = 1, 2, 3, 9
	open := descriptors(t, pid)
	for _, protocol := range []string{"tcp", "tcp6", "udp", "udp6"} {
		table, _ := os.ReadFile(fmt.Sprintf("/proc/%d/net/%s", pid, protocol)) // absent without IPv6
		for line := range strings.Lines(string(table)) {
			if row := strings.Fields(line); slices.Contains(open, "socket:["+row[inodeColumn]+"]") {
				sockets = append(sockets, socket{protocol, row[localColumn], row[remoteColumn], row[stateColumn]})
			}
		}
	}
	return sockets
}

func TestNoNetworkSocket(t *testing.T) {
	eachJavaPeer(t, func(t *testing.T, s session) {
		s.open(t.TempDir(), store.Power, nil)
		s.write(traffic(1, 10), 0)
		if sockets := networkSockets(t, s.Pids()[0]); len(sockets) > 0 {
			t.Errorf("the driver has network sockets: %+v", sockets)
		}
	})
}

func TestStoresLeaveNothingBehind(t *testing.T) {
	eachJavaPeer(t, func(t *testing.T, s session) {
		const opens = 30
		dir := t.TempDir()
		for i := range opens {
			s.open(dir, []store.Promise{store.Power, store.Kill}[i/2%2], nil)
			s.write(traffic(uint64(i), 10), 0)
			s.scan()
			s.do([]protocol.Op{protocol.OpClose, protocol.OpAbandon}[i%2])
			mappings, err := os.ReadFile(s.proc("maps"))
			s.must(err)
			for _, held := range append(descriptors(t, s.Pids()[0]), strings.Split(string(mappings), "\n")...) {
				if strings.Contains(held, dir) {
					t.Fatalf("after open %d the driver still holds %s", i, held)
				}
			}
		}
		names, err := filepath.Glob(s.proc("task/*/comm"))
		s.must(err)
		count := map[string]int{}
		for _, path := range names {
			name, _ := os.ReadFile(path) // the thread may have just ended
			count[strings.TrimRight(string(name), "-_0123456789\n")]++
		}
		for name, threads := range count {
			if threads >= opens/2 && !strings.HasPrefix(name, "GC") {
				t.Errorf("%d threads are named %q after %d opens", threads, name, opens)
			}
		}
	})
}

func TestOptions(t *testing.T) {
	for name, cases := range map[string]struct {
		good string
		bad  []string
	}{
		"rocketmq": {"flushDiskType=ASYNC_FLUSH", []string{
			"flushDiskType=often", "warmMapedFileEnable=yes", "maxMessageSize=4MB", "storePathCommitLog=elsewhere",
			"enableDLegerCommitLog=true", "indexRocksDBEnable=true",
		}},
		"kafka": {"flush.messages=100", []string{"flush.messages=often", "log.dirs=elsewhere"}},
	} {
		t.Run(name, func(t *testing.T) {
			s := start(t, name)
			for _, option := range append(cases.bad, cases.good) {
				key, value, _ := strings.Cut(option, "=")
				hello, err := s.Hello(t.Context(), protocol.Open{Options: map[string]string{key: value}})
				if option != cases.good {
					if !errors.Is(err, driver.ErrRefused) || !strings.Contains(err.Error(), key) {
						t.Errorf("%s: got %v, want a refusal that names it", option, err)
					}
				} else if got := hello.Promises["power"].Settings[key]; got != value {
					t.Errorf("%s: the setting is %q: %v", option, got, err)
				}
			}
		})
	}
}

func TestServeFolderPrintsWhatRocketMQServes(t *testing.T) {
	for _, release := range releases {
		t.Run(release, func(t *testing.T) {
			command := exec.CommandContext(t.Context(), fixture.Peer(t, release), "serve-folder")
			var want string
			for _, name := range fixture.Goldens(t) {
				dir, expected := fixture.Golden(t, name)
				command.Args = append(command.Args, dir)
				want += fmt.Sprintf("{\"folder\":%q}\n%s", dir, expected)
			}
			got, err := command.Output()
			fixture.Must(t, err)
			if diff := cmp.Diff(want, string(got)); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestServeFolderGoesOnAfterAFailure(t *testing.T) {
	for _, release := range releases {
		t.Run(release, func(t *testing.T) {
			broken, notAStore, sound := fixture.Mixed(t, 0), t.TempDir(), fixture.Mixed(t, 0)
			fixture.Put(t, filepath.Join(broken, "commitlog", "00000000000000000000"), "too short")
			command := exec.CommandContext(t.Context(), fixture.Peer(t, release), "serve-folder", broken, notAStore, sound)
			out, _ := command.Output()
			failed := map[string]bool{}
			for text := range strings.Lines(string(out)) {
				var line struct{ Folder, Error string }
				fixture.Must(t, json.Unmarshal([]byte(text), &line))
				failed[line.Folder] = failed[line.Folder] || line.Error != ""
			}
			want := map[string]bool{broken: true, notAStore: true, sound: false, "": false}
			if diff := cmp.Diff(want, failed); diff != "" || command.ProcessState.ExitCode() != 1 {
				t.Errorf("%v, and failures by folder (-want +got):\n%s", command.ProcessState, diff)
			}
			if made, _ := os.ReadDir(notAStore); len(made) > 0 {
				t.Errorf("it made %v in a folder that was no store", made)
			}
		})
	}
}
