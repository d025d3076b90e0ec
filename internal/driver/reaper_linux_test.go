package driver_test

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"example.com/commitlab/internal/driver"
	"example.com/commitlab/store/protocol"
)

// startsADaemon answers with the id of a process that has left its family and its
// session, and with the driver's addresses.
const startsADaemon = `read l <&3
pid=$(setsid sh -c 'sleep 60 >/dev/null 2>&1 3<&- 4>&- & echo $!')
echo "{\"error\":\"$pid $COMMITLAB_PORT $COMMITLAB_SOCKETS\"}" >&4
read l <&3`

type daemon struct {
	pid, port int
	sockets   string
}

func parseDaemon(t *testing.T, text string) (d daemon) {
	t.Helper()
	if _, err := fmt.Sscan(text, &d.pid, &d.port, &d.sockets); err != nil {
		t.Fatalf("%q: %v", text, err)
	}
	return d
}

func askForDaemon(t *testing.T, d *driver.Driver) string {
	t.Helper()
	answer, ok := errors.AsType[*driver.Error](d.Do(t.Context(), protocol.OpSync))
	if !ok {
		t.Fatal("the driver gave no answer")
	}
	return answer.Detail
}

func TestADaemonEndsWithItsDriver(t *testing.T) {
	for name, end := range map[string]func(*driver.Driver){
		"a kill":  (*driver.Driver).Kill,
		"an exit": func(d *driver.Driver) { d.Stop(driver.DefaultTimeout) },
	} {
		d := shell(t, startsADaemon, 0)
		server := parseDaemon(t, askForDaemon(t, d))
		if !slices.Contains(d.Pids(), server.pid) {
			t.Fatalf("%s: the daemon is not among the driver's processes", name)
		}
		end(d)
		if _, err := os.Stat(filepath.Dir(server.sockets)); running(server.pid) || err == nil {
			t.Errorf("after %s, running is %v, and looking for the sockets' folder gives %v", name, running(server.pid), err)
		}
	}
}

func TestADaemonEndsWithAKilledHarness(t *testing.T) {
	const asHarness = "COMMITLAB_TEST_AS_HARNESS"
	if os.Getenv(asHarness) != "" {
		fmt.Print(askForDaemon(t, shell(t, strings.Replace(startsADaemon, "\nread l <&3", "\nsleep 60", 1), 0)))
		t.Fatal(syscall.Kill(os.Getpid(), syscall.SIGKILL))
	}
	t.Setenv(asHarness, "1")
	output, _ := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$").Output() // It is killed.
	awaitEnd(t, parseDaemon(t, string(output)).pid)
}

func TestEachDriverHasAddressesOfItsOwn(t *testing.T) {
	first := parseDaemon(t, askForDaemon(t, shell(t, startsADaemon, 0)))
	second := parseDaemon(t, askForDaemon(t, shell(t, startsADaemon, 0)))
	if first.port == second.port || first.sockets == second.sockets {
		t.Errorf("got %+v and %+v", first, second)
	}
	for network, address := range map[string]string{"tcp": fmt.Sprint("127.0.0.1:", first.port), "unix": filepath.Join(first.sockets, "server")} {
		listener, err := net.Listen(network, address)
		if err != nil {
			t.Fatal(err)
		}
		listener.Close()
	}
}
