package crash

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"example.com/commitlab/faults/supervisor"
	crashresult "example.com/commitlab/internal/crash/result"
	"example.com/commitlab/internal/crash/target"
	"example.com/commitlab/internal/driver"
	"example.com/commitlab/internal/driver/builtin"
	"example.com/commitlab/refstore"
	"example.com/commitlab/store"
	"example.com/commitlab/store/ref"
	"example.com/commitlab/workloads"
)

func TestMain(m *testing.M) {
	supervisor.Main()
	driver.ServeBuiltin(map[string]func() store.Driver{
		driver.Refstore:  builtin.Armed,
		"hangs":          altered(func(s store.Store, _ store.Config) (store.Store, error) { return hanging{s}, nil }),
		"refuses":        altered(func(s store.Store, _ store.Config) (store.Store, error) { return refusing{s}, nil }),
		"dies":           altered(func(s store.Store, _ store.Config) (store.Store, error) { return dying{s}, nil }),
		"never-opens":    altered(func(store.Store, store.Config) (store.Store, error) { return nil, errors.New("no licence") }),
		"opens-once":     altered(opensOnce),
		"sulks":          altered(sulksOnceUsed),
		"pid-file":       pidFile,
		"keeps-its-path": altered(keepsItsPath),
		"shuns-tmpfs":    altered(shunsTmpfs),
		"sloppy":         sloppyDriver,
		"served":         servedDriver,
		"gives-up":       givesUp,
		"haunted":        altered(func(s store.Store, _ store.Config) (store.Store, error) { return haunted{s}, nil }),
		"modest": func() store.Driver {
			d := ref.Driver()
			d.Describe = nil
			return d
		},
	})
	os.Exit(m.Run())
}

// altered returns refstore with something done to each store that it opens.
func altered(alter func(store.Store, store.Config) (store.Store, error)) func() store.Driver {
	return func() store.Driver {
		d := ref.Driver()
		open := d.Open
		d.Open = func(c store.Config) (store.Store, error) {
			s, err := open(c)
			if err != nil {
				return nil, err
			}
			changed, err := alter(s, c)
			if err != nil {
				return nil, errors.Join(err, s.Close())
			}
			return dispatching{changed, s.(store.Dispatcher)}, nil
		}
		return d
	}
}

// givesUp starts afresh if it cannot write while it recovers.
func givesUp() store.Driver {
	d := ref.Driver()
	open := d.Open
	d.Open = func(c store.Config) (store.Store, error) {
		s, err := open(c)
		if errors.Is(err, refstore.ErrDiskFull) {
			entries, _ := os.ReadDir(c.Dir)
			for _, entry := range entries {
				_ = os.RemoveAll(filepath.Join(c.Dir, entry.Name()))
			}
			return open(c)
		}
		return s, err
	}
	return d
}

// pidFile refuses a folder for as long as the process that opened it last is alive.
// It keeps the pid in a name, which no power cut can tear.
func pidFile() store.Driver {
	d := ref.Driver()
	open := d.Open
	d.Open = func(c store.Config) (store.Store, error) {
		owners, _ := filepath.Glob(filepath.Join(c.Dir, "pid-*"))
		for _, owner := range owners {
			pid, _ := strconv.Atoi(strings.TrimPrefix(filepath.Base(owner), "pid-"))
			if pid != os.Getpid() && syscall.Kill(pid, 0) == nil {
				return nil, errors.New("in use by another process")
			}
		}
		s, err := open(c)
		if err != nil {
			return nil, err
		}
		return s, os.WriteFile(filepath.Join(c.Dir, fmt.Sprint("pid-", os.Getpid())), nil, 0o644)
	}
	return d
}

// keepsItsPath refuses a folder that has been moved. It keeps the path in a name,
// which no power cut can tear.
func keepsItsPath(s store.Store, c store.Config) (store.Store, error) {
	mark := filepath.Join(c.Dir, "home-"+filepath.Base(c.Dir))
	if marks, _ := filepath.Glob(filepath.Join(c.Dir, "home-*")); len(marks) > 0 && marks[0] != mark {
		return nil, errors.New("the folder has been moved")
	}
	return s, os.WriteFile(mark, nil, 0o644)
}

const tmpfsType = 0x01021994

func shunsTmpfs(s store.Store, c store.Config) (store.Store, error) {
	var stat syscall.Statfs_t
	if err := syscall.Statfs(c.Dir, &stat); err != nil || stat.Type == tmpfsType {
		return nil, errors.New("will not run on tmpfs")
	}
	return s, nil
}

type dispatching struct {
	store.Store
	store.Dispatcher
}

type hanging struct{ store.Store }

func (hanging) Sync() error { time.Sleep(time.Hour); return nil }

type refusing struct{ store.Store }

func (refusing) Append(int, []store.Message) (int64, error) { return 0, errors.New("read-only") }

type dying struct{ store.Store }

func (dying) Append(int, []store.Message) (int64, error) { panic("out of cheese") }

func opensOnce(s store.Store, _ store.Config) (store.Store, error) {
	if _, end, _ := s.Bounds(0); end > 0 {
		return nil, errors.New("cannot recover queue 0")
	}
	return s, nil
}

func sulksOnceUsed(s store.Store, _ store.Config) (store.Store, error) {
	if _, end, _ := s.Bounds(0); end > 0 {
		return refusing{s}, nil
	}
	return s, nil
}

// haunted claims a message that it does not have, even in an empty folder.
type haunted struct{ store.Store }

func (haunted) Bounds(int) (int64, int64, error) { return 0, 1, nil }

func spec(tb testing.TB, name string) driver.Spec {
	tb.Helper()
	s, err := driver.Builtin(name)
	if err != nil {
		tb.Fatal(err)
	}
	return s
}

// config is a small campaign under the promise power, bounded by states so that
// a slow machine only makes it longer.
func config(tb testing.TB, name string, states int64, faults ...string) Config {
	tb.Helper()
	workload, err := workloads.Load(DefaultWorkload)
	if err != nil {
		tb.Fatal(err)
	}
	c := Config{
		Stores: []driver.Spec{spec(tb, name)}, Promises: []store.Promise{store.Power}, Workload: workload,
		Faults: faults, Disk: DefaultDisk, FileSystem: DefaultFS, States: states,
		Seed: 1, Shard: 1, Shards: 1, Jobs: 2, OpTimeout: DefaultOpTimeout, Out: tb.TempDir(),
	}
	if (&target.Target{Faults: faults}).Supervised() {
		if err := supervisor.Check(); err != nil {
			tb.Skip(err)
		}
	}
	return c
}

func runOne(tb testing.TB, c Config) crashresult.Target {
	tb.Helper()
	result, err := Run(tb.Context(), c)
	if err != nil || len(result.Stores) != 1 {
		tb.Fatalf("got %d targets and the error %v", len(result.Stores), err)
	}
	return result.Stores[0]
}
