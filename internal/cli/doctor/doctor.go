// Package doctor finds out what this machine supports, by trying it, and says
// how to get the rest.
package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"text/tabwriter"
	"time"

	"example.com/commitlab/faults/kernel"
	"example.com/commitlab/faults/supervisor"
	"example.com/commitlab/internal/bench/machine"
	"example.com/commitlab/internal/driver"
	"example.com/commitlab/internal/scratch"
	"example.com/commitlab/internal/text/plain"
	"example.com/commitlab/internal/text/units"
)

// Finding is the outcome of one check.
type Finding struct {
	Subject string
	Detail  string // what it allows, or what is wrong
	Remedy  string // empty if nothing is
}

// Examine runs every check. It leaves nothing behind.
func Examine(ctx context.Context) []Finding {
	return slices.Concat([]Finding{
		checkSupervisor(),
		checkScratch(scratch.Default()),
		checkKernelDisk(kernel.Ext4),
		checkKernelDisk(kernel.XFS),
		checkOpenFiles(),
		checkMappings("/proc/sys/vm/max_map_count"),
		checkJava(ctx),
		checkMaven(),
		checkRedis(),
	}, checkPeers())
}

// Print writes the findings as a table.
func Print(w io.Writer, findings []Finding) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	for _, f := range findings {
		if f.Remedy == "" {
			fmt.Fprintf(table, "yes\t%s\t%s\n", f.Subject, plain.Line(f.Detail))
		} else {
			fmt.Fprintf(table, "no\t%s\t%s\n\t\t-> %s\n", f.Subject, plain.Line(f.Detail), plain.Line(f.Remedy))
		}
	}
	return table.Flush()
}

func checkSupervisor() Finding {
	if err := supervisor.Check(); err != nil {
		return Finding{"supervisor", err.Error(),
			"power and io faults need that mended, or a virtual machine with Linux 5.19 or later; until then, pass --faults kill,damage"}
	}
	return Finding{Subject: "supervisor", Detail: "--faults power and io work, for any store"}
}

func checkScratch(dir string) Finding {
	const (
		subject = "tmpfs"
		remedy  = "pass --dir on a tmpfs with 1 GiB free, or enlarge /dev/shm (docker run --shm-size 2g)"
	)
	m, describeErr := machine.Describe(dir)
	free, freeErr := scratch.Free(dir)
	if err := cmp.Or(describeErr, freeErr); err != nil {
		return Finding{subject, err.Error(), remedy}
	}
	f := Finding{Subject: subject, Detail: fmt.Sprintf("%s has %s free for crash states", dir, units.Bytes(float64(free.Bytes)))}
	switch {
	case free.Bytes < scratch.Roomy:
		f.Remedy = remedy
	case !machine.InMemory(m):
		f.Detail += ", but is not in memory, so they are checked more slowly"
		f.Remedy = remedy
	}
	return f
}

func checkKernelDisk(fs kernel.FileSystem) Finding {
	subject := "kernel disk, " + string(fs)
	if err := tryKernelDisk(fs); err != nil {
		return Finding{subject, err.Error(), fmt.Sprintf("only --disk kernel needs it: run as root on Linux, with mkfs.%s and the right to mount", fs)}
	}
	return Finding{Subject: subject, Detail: "--disk kernel works: a disk was made, cut and mounted again"}
}

func tryKernelDisk(fs kernel.FileSystem) error {
	d, err := kernel.New(os.TempDir(), fs)
	if err != nil {
		return err
	}
	err = d.Cut()
	if err == nil {
		err = d.Remount()
	}
	return errors.Join(err, d.Close())
}

func checkOpenFiles() Finding {
	const (
		subject = "open files"
		enough  = 4096
	)
	var limit syscall.Rlimit // Go has raised it to the hard limit
	if err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit); err != nil {
		return Finding{subject, err.Error(), "see ulimit -n"}
	}
	f := Finding{Subject: subject, Detail: fmt.Sprintf("%d a process; the disk model holds each file of a store open", limit.Cur)}
	if limit.Cur < enough {
		f.Remedy = fmt.Sprintf("raise the hard limit (ulimit -Hn) to %d or more", enough)
	}
	return f
}

func checkMappings(setting string) Finding {
	const (
		subject      = "mappings"
		linuxDefault = 65530
	)
	if runtime.GOOS != "linux" {
		return Finding{Subject: subject, Detail: "only Linux limits their number"}
	}
	text, err := os.ReadFile(setting)
	limit := 0
	if err == nil {
		limit, err = strconv.Atoi(strings.TrimSpace(string(text)))
	}
	if err != nil {
		return Finding{subject, err.Error(), "mount /proc"}
	}
	f := Finding{Subject: subject, Detail: fmt.Sprintf("%d a process; some stores map a file for each queue", limit)}
	if limit < linuxDefault {
		f.Remedy = fmt.Sprintf("sysctl vm.max_map_count=%d", linuxDefault)
	}
	return f
}

func checkJava(ctx context.Context) Finding {
	const (
		subject = "java"
		oldest  = 17
		remedy  = "install a JDK, 17 or later, for the rocketmq and kafka peers"
	)
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	output, err := exec.CommandContext(ctx, "java", "--version").Output()
	if err != nil {
		return Finding{subject, "java --version: " + err.Error(), remedy}
	}
	first, _, _ := strings.Cut(string(output), "\n")
	var name string
	var major int
	if _, err := fmt.Sscanf(first, "%s %d", &name, &major); err != nil || major < oldest {
		return Finding{subject, first, remedy}
	}
	return Finding{Subject: subject, Detail: first}
}

func checkMaven() Finding {
	return checkProgram("maven", "mvn", "install Maven, to build the rocketmq and kafka peers")
}

func checkRedis() Finding {
	return checkProgram("redis", "redis-server", "install Redis 7.2 or later, for the redis peer")
}

func checkProgram(subject, program, remedy string) Finding {
	path, err := exec.LookPath(program)
	if err != nil {
		return Finding{subject, program + " is not on PATH", remedy}
	}
	return Finding{Subject: subject, Detail: path}
}

func checkPeers() []Finding {
	var findings []Finding
	for _, name := range driver.Peers() {
		f := Finding{Subject: "store " + name}
		if spec, err := driver.Resolve(name); err != nil {
			f.Detail, f.Remedy = "its driver is not beside this program or on PATH", "run `make peers` in commitlab's source folder"
		} else {
			f.Detail = spec.Argv[0]
		}
		findings = append(findings, f)
	}
	return findings
}
