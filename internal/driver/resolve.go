// Package driver is the harness's side of the driver protocol: it finds a
// store's driver, runs it as a child process, and calls it with deadlines.
package driver

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/kballard/go-shellquote"

	"example.com/commitlab/internal/text/plain"
	"example.com/commitlab/internal/version"
	"example.com/commitlab/store"
)

// The stores that the commands carry inside themselves.
const (
	Refstore = "refstore"
	Raw      = "raw"
)

const (
	execPrefix    = "exec:"
	programPrefix = "commitlab-driver-"
	// builtinVariable tells a re-executed harness which store to serve.
	builtinVariable = "COMMITLAB_SERVE"
)

// peers maps the drivers that `make peers` builds to whether they need Java.
var peers = map[string]bool{
	"rocketmq": true, "rocketmq-5.3.3": true, "kafka": true, "jetstream": false, "pebble": false, "raft-wal": false, "redis": false, "wal": false,
}

// Peers lists the stores whose drivers `make peers` builds.
func Peers() []string { return slices.Sorted(maps.Keys(peers)) }

// Spec says how to start a store's driver.
type Spec struct {
	Name    string // as the user wrote it; of LABEL=S, only the label
	LabelOf string // the S of LABEL=S, and empty if there is no label
	Argv    []string
	Env     []string
}

// Flag returns the --store value that resolves to this Spec.
func (s Spec) Flag() string {
	if s.LabelOf == "" {
		return s.Name
	}
	return s.Name + "=" + s.LabelOf
}

// isOurs reports whether the driver is refstore's or raw's, which start no server.
func (s Spec) isOurs() bool {
	return slices.Contains(s.Env, builtinVariable+"="+Refstore) || slices.Contains(s.Env, builtinVariable+"="+Raw)
}

// labelled fits LABEL=S. A label has no colon, so an exec: command may hold an = sign.
var labelled = regexp.MustCompile(`(?s)^([A-Za-z0-9_-]+)=(.*)$`)

// Resolve finds the driver that a --store value names, which is S or LABEL=S.
func Resolve(value string) (Spec, error) {
	parts := labelled.FindStringSubmatch(value)
	if parts == nil {
		return resolveStore(value)
	}
	label, name := parts[1], parts[2]
	switch {
	case name == "":
		return Spec{}, fmt.Errorf("store %q: a store must follow the label, as in %s=%s", value, label, Refstore)
	case label+":" == execPrefix:
		return Spec{}, fmt.Errorf("store %q: choose another label, since --opt exec.KEY addresses every exec: store", value)
	case label == Raw || name == Raw:
		return Spec{}, fmt.Errorf("store %q: %s cannot have a label or be one, since results know the machine's limit by that name", value, Raw)
	}
	spec, err := resolveStore(name)
	spec.Name, spec.LabelOf = label, name
	return spec, err
}

// ResolveAll resolves the --store values of one run, whose names must all differ.
func ResolveAll(values []string) ([]Spec, error) {
	var specs []Spec
	for _, value := range values {
		spec, err := Resolve(value)
		if err != nil {
			return nil, err
		}
		if slices.Contains(Names(specs), spec.Name) {
			return nil, fmt.Errorf("--store %s is given twice; give each use a label of its own, as in --store LABEL=STORE", plain.Line(spec.Name))
		}
		specs = append(specs, spec)
	}
	return specs, nil
}

// Names returns the names by which --opt and results know the stores.
func Names(specs []Spec) []string {
	names := make([]string, len(specs))
	for i, spec := range specs {
		names[i] = spec.Name
	}
	return names
}

func resolveStore(name string) (Spec, error) {
	if name == Refstore || name == Raw {
		return Builtin(name)
	}
	if command, ok := strings.CutPrefix(name, execPrefix); ok {
		argv, err := shellquote.Split(command)
		if err != nil {
			return Spec{}, fmt.Errorf("store %q: %w", name, err)
		}
		if len(argv) == 0 {
			return Spec{}, fmt.Errorf("store %q: a command must follow %q", name, execPrefix)
		}
		argv[0], err = exec.LookPath(argv[0])
		if err != nil {
			return Spec{}, fmt.Errorf("store %q: %w", name, err)
		}
		return Spec{Name: name, Argv: argv}, nil
	}
	if !strings.ContainsRune(name, filepath.Separator) {
		for _, dir := range searchPath() {
			if path, err := exec.LookPath(filepath.Join(dir, programPrefix+name)); err == nil {
				return Spec{Name: name, Argv: []string{path}}, nil
			}
		}
	}
	return Spec{}, fmt.Errorf("store %q: there is no %s beside this program or on PATH; %s",
		name, plain.Line(programPrefix+name), howToGet(name))
}

func howToGet(name string) string {
	needsJava, isPeer := peers[name]
	switch {
	case needsJava:
		return "install Java 17 and Maven, then run `make peers` in commitlab's source folder"
	case isPeer:
		return "run `make peers` in commitlab's source folder"
	}
	if strings.Contains(name, "=") {
		return "in LABEL=STORE, the label has only letters, digits, - and _"
	}
	return "the `list` command shows the stores, and exec:COMMAND runs a driver of your own"
}

// Builtin returns the Spec that runs this very program as the named store. The
// program must call [ServeBuiltin] when it starts.
func Builtin(name string) (Spec, error) {
	self, err := os.Executable()
	if err != nil {
		return Spec{}, fmt.Errorf("store %q: %w", name, err)
	}
	return Spec{Name: name, Argv: []string{self}, Env: []string{builtinVariable + "=" + name}}, nil
}

// AskedToServe returns the store that this process was started as, or "".
func AskedToServe() string { return os.Getenv(builtinVariable) }

// ServeBuiltin serves the store that this process was started as, and exits. In
// any other process it returns at once.
func ServeBuiltin(builtins map[string]func() store.Driver) {
	name := AskedToServe()
	if name == "" {
		return
	}
	err := fmt.Errorf("this program does not carry the store %q", name)
	if builtin, ok := builtins[name]; ok {
		d := builtin()
		d.Version = cmp.Or(d.Version, version.String())
		err = store.Serve(d)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(2)
	}
	os.Exit(0)
}

// Installed lists the names of the drivers beside this program and on PATH.
func Installed() []string {
	var names []string
	for _, dir := range searchPath() {
		entries, _ := os.ReadDir(dir) // PATH often names folders that do not exist
		for _, entry := range entries {
			name, ok := strings.CutPrefix(entry.Name(), programPrefix)
			if !ok {
				continue
			}
			if _, err := exec.LookPath(filepath.Join(dir, entry.Name())); err == nil {
				names = append(names, name)
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func searchPath() []string {
	dirs := filepath.SplitList(os.Getenv("PATH"))
	if self, err := os.Executable(); err == nil {
		dirs = slices.Insert(dirs, 0, filepath.Dir(self))
	}
	return slices.DeleteFunc(dirs, func(dir string) bool { return !filepath.IsAbs(dir) })
}
