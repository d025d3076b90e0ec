//go:build linux && (amd64 || arm64)

package supervisor_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"example.com/commitlab/faults/internal/probe"
	"example.com/commitlab/faults/supervisor"
)

// notHeld lists the system calls that the filter lets run, under the reason why each may.
var notHeld = map[string]string{
	"reads a file, or asks about one": `access faccessat faccessat2 cachestat fstat lstat newfstatat stat statx
		getcwd getdents readlink readlinkat readahead getxattr getxattrat fgetxattr lgetxattr listxattr listxattrat
		flistxattr llistxattr file_getattr name_to_handle_at listmount statmount listns sysfs ustat uselib
		fanotify_init fanotify_mark inotify_add_watch inotify_init inotify_init1 inotify_rm_watch lookup_dcookie`,

	"changes a descriptor, whose state is read afresh at each held call": `close close_range dup dup2 dup3 fcntl
		flock lseek chdir fchdir umask pidfd_getfd`,

	"changes only a file's times, which are not modelled": `futimesat utime utimensat utimes`,

	"changes only an owner, which the recorder reads at each moment": `chown fchown fchownat lchown`,

	"removes an extended attribute, of which a folder's files have none": `removexattr removexattrat fremovexattr lremovexattr`,

	"changes a file only through a writable mapping, whose bytes are compared": `process_vm_writev ptrace userfaultfd`,

	"can make writable only a mapping whose bytes are compared already": `mprotect pkey_mprotect`,

	"maps no new file, and makes no mapping writable": `brk get_mempolicy map_shadow_stack mbind membarrier migrate_pages
		mincore mlock mlock2 mlockall move_pages mremap mseal munlock munlockall munmap pkey_alloc pkey_free
		process_mrelease process_vm_readv remap_file_pages set_mempolicy set_mempolicy_home_node`,

	"needs a context from io_setup, which is refused": `io_cancel io_destroy io_getevents io_pgetevents io_submit`,

	"prepares a mount, which takes a held call to attach or configure": `fsmount fsopen fspick open_tree open_tree_attr`,

	"works on pipes, sockets, events or memory that have no name in a folder": `accept accept4 connect getpeername
		getsockname getsockopt listen recvfrom recvmmsg recvmsg sendmmsg sendmsg sendto setsockopt shutdown socket
		socketpair pipe pipe2 tee vmsplice epoll_create epoll_create1 epoll_ctl epoll_pwait epoll_pwait2 epoll_wait
		eventfd eventfd2 poll ppoll pselect6 select signalfd signalfd4 timerfd_create timerfd_gettime timerfd_settime
		memfd_create memfd_secret mq_getsetattr mq_notify mq_open mq_timedreceive mq_timedsend mq_unlink
		msgctl msgget msgrcv msgsnd semctl semget semop semtimedop shmat shmctl shmdt shmget`,

	"changes the caller's rights or limits, which are read afresh at each held call": `capget capset getegid geteuid
		getgid getgroups getresgid getresuid getuid setfsgid setfsuid setgid setgroups setregid setresgid setresuid
		setreuid setuid getrlimit prlimit64 setrlimit`,

	"only takes rights away": `landlock_add_rule landlock_create_ruleset landlock_restrict_self seccomp
		lsm_get_self_attr lsm_list_modules lsm_set_self_attr`,

	"is about processes, threads or signals": `arch_prctl clone clone3 execve execveat exit exit_group fork vfork
		futex futex_requeue futex_wait futex_waitv futex_wake get_robust_list set_robust_list get_thread_area
		set_thread_area set_tid_address getcpu getpgid getpgrp getpid getppid getpriority getrusage getsid gettid
		ioprio_get ioprio_set kcmp kill modify_ldt pause personality pidfd_open pidfd_send_signal prctl
		restart_syscall rseq rseq_slice_yield rt_sigaction rt_sigpending rt_sigprocmask rt_sigqueueinfo rt_sigreturn
		rt_sigsuspend rt_sigtimedwait rt_tgsigqueueinfo sched_get_priority_max sched_get_priority_min
		sched_getaffinity sched_getattr sched_getparam sched_getscheduler sched_rr_get_interval sched_setaffinity
		sched_setattr sched_setparam sched_setscheduler sched_yield setpgid setpriority setsid sigaltstack tgkill
		tkill unshare uprobe uretprobe wait4 waitid`,

	"is about time": `adjtimex alarm clock_adjtime clock_getres clock_gettime clock_nanosleep clock_settime getitimer
		gettimeofday nanosleep setitimer settimeofday time timer_create timer_delete timer_getoverrun timer_gettime
		timer_settime times`,

	"is about the machine, and touches no file in a folder": `add_key keyctl request_key bpf perf_event_open
		delete_module finit_module init_module kexec_file_load kexec_load reboot getrandom ioperm iopl quotactl
		quotactl_fd setdomainname sethostname swapoff sysinfo syslog uname vhangup`,

	"has a number but no implementation": `_sysctl afs_syscall arch_specific_syscall create_module epoll_ctl_old
		epoll_wait_old get_kernel_syms getpmsg nfsservctl putpmsg query_module security tuxcall vserver`,
}

// linuxCalls reads Linux's list for this architecture from golang.org/x/sys, so a
// newer version of that module brings the newer calls up for review.
func linuxCalls(t *testing.T) map[string]int32 {
	dir, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", "golang.org/x/sys").Output()
	if err != nil {
		t.Skip("cannot find the source of golang.org/x/sys: ", err)
	}
	source := must(os.ReadFile(filepath.Join(strings.TrimSpace(string(dir)), "unix", "zsysnum_linux_"+runtime.GOARCH+".go")))
	calls := map[string]int32{}
	for _, match := range regexp.MustCompile(`SYS_(\w+)\s*= (\d+)`).FindAllStringSubmatch(string(source), -1) {
		calls[strings.ToLower(match[1])] = int32(must(strconv.Atoi(match[2])))
	}
	if len(calls) < 300 {
		t.Fatalf("found only %d system calls", len(calls))
	}
	return calls
}

func TestEverySystemCallIsHeldOrHasAReasonNotToBe(t *testing.T) {
	reasons := map[string]int{}
	for _, names := range notHeld {
		for name := range strings.FieldsSeq(names) {
			reasons[name]++
		}
	}
	held := supervisor.HeldCalls()
	for name, number := range linuxCalls(t) {
		heldAs, isHeld := held[number]
		switch {
		case !supervisor.Known(number):
			t.Errorf("%s (%d) is newer than the table", name, number)
		case isHeld && (heldAs != name || reasons[name] > 0):
			t.Errorf("%s is held as %q, and has %d reasons not to be", name, heldAs, reasons[name])
		case !isHeld && reasons[name] != 1:
			t.Errorf("%s is not held, and has %d reasons", name, reasons[name])
		}
	}
}

// A held call can fail with EINTR, which no runtime expects of these.
func TestMemoryIsManagedUnderATimerSignal(t *testing.T) {
	startPython(t, `
import ctypes, signal
libc, size = ctypes.CDLL(None), ctypes.c_long(4096)
libc.mmap.restype = ctypes.c_long
signal.signal(signal.SIGALRM, lambda *_: None)
signal.setitimer(signal.ITIMER_REAL, .0001, .0001)
failed = 0
for _ in range(20000):
    address = ctypes.c_long(libc.mmap(None, size, 0, mmap.MAP_SHARED | mmap.MAP_ANONYMOUS, -1, ctypes.c_long(0)))
    failed += libc.mprotect(address, size, mmap.PROT_WRITE) != 0
    libc.munmap(address, size)
signal.setitimer(signal.ITIMER_REAL, 0)
print(failed)
`, supervisor.Options{}, nil).finish("0")
}

func TestAModeThatTheScratchFolderLacksIsListedAsRefused(t *testing.T) {
	s := startSession(t, supervisor.Options{})
	s.do(create(0, "a", 0))
	zero := must(s.process.Do(probe.Step{Kind: probe.Fallocate, Length: 4096, Flags: unix.FALLOC_FL_ZERO_RANGE}))
	if zero.Errno == 0 {
		t.Skip("this file system can zero a range")
	}
	if got := s.Refused(); zero.Errno != unix.EOPNOTSUPP || !slices.Equal(got, []string{"FALLOC_FL_ZERO_RANGE"}) {
		t.Errorf("got %v, and Refused() = %q", zero.Errno, got)
	}
}

func TestWhatAProgramCanDoWithoutIsRefused(t *testing.T) {
	newer, inTheGap := supervisor.LastCall+1, unix.SYS_PIDFD_SEND_SIGNAL-1
	r := startPython(t, fmt.Sprintf(`
import fcntl
f = create("a"); os.write(f, b"a")
for number in %d, %d, %d, %d: syscall(number, 0, 0)
attempt(fcntl.ioctl, f, %d, f); attempt(fcntl.ioctl, f, %d, bytes(8))
attempt(os.setxattr, f, "system.posix_acl_access", b"")
attempt(mmap.mmap(f, 1).madvise, mmap.MADV_REMOVE)
syscall(%d, f, %d, 0, 4096)
print(os.isatty(f))
`, unix.SYS_IO_URING_SETUP, unix.SYS_IO_SETUP, newer, inTheGap, unix.FICLONE, unix.FS_IOC_SETFLAGS,
		unix.SYS_FALLOCATE, unix.FALLOC_FL_COLLAPSE_RANGE), supervisor.Options{}, nil)
	r.finish("ENOSYS ENOSYS ENOSYS ENOSYS ENOTSUP ENOTTY ENOTSUP ENOTSUP ENOTSUP False")
	want := []string{
		"Linux AIO", "MADV_REMOVE", "access control lists", "fallocate with mode 0x8", "file cloning", "io_uring",
		"ioctl 0x40086602", fmt.Sprint("system call ", inTheGap), fmt.Sprint("system call ", newer),
	}
	if got := r.Refused(); !slices.Equal(got, want) {
		t.Errorf("Refused() = %q, want %q", got, want)
	}
}

func TestWhatAStateCannotHoldLeavesDoubt(t *testing.T) {
	for want, script := range map[string]string{
		`extended attribute "user.term" of a`: `attempt(os.setxattr, "a", "user.term", b"1")`,
		"uses chroot":                         `attempt(os.chroot, "a")`,
	} {
		t.Run(want, func(t *testing.T) {
			r := startPython(t, `create("a"); `+script, supervisor.Options{}, nil)
			if err := r.cmd.Wait(); err != nil {
				t.Fatal(err, &r.output)
			}
			if err := r.Err(); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("Err() = %v", err)
			}
		})
	}
}

// Node sets up io_uring as it starts, and falls back to ordinary calls without it.
func TestNodeIsFollowed(t *testing.T) {
	if _, err := exec.LookPath("node"); err != nil {
		t.Skip(err)
	}
	r := startPython(t, `
os.environ["UV_USE_IO_URING"] = "1"
os.execvp("node", ["node", "-e", """(async () => {
	const fs = require("fs/promises"), file = await fs.open("a", "w");
	await file.write("synced"); await file.sync(); await file.write(" and not");
	await (await fs.open(".")).sync();
})()"""])
`, supervisor.Options{}, nil)
	r.finish("")
	r.wantDurable(map[string]string{"a": "synced"})
	t.Log("refused:", r.Refused())
}
