package compat

import (
	"context"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"example.com/commitlab/internal/rocketmq/fixture"
)

const (
	// A new JVM costs many times what one more broker does, but each broker
	// leaves threads behind, and a timer wheel of 37 MiB.
	brokersPerJVM = 25

	startTimeout = 3 * time.Minute
)

// brokers starts whole brokers, one after another, in a JVM that it replaces now and then.
type brokers struct {
	home   string // the broker's user may read this, unlike the test's own folders
	known  map[string]map[string]string
	starts int

	jvm      *exec.Cmd
	requests *json.Encoder
	answers  *json.Decoder
	logFrom  int // where the latest broker's output starts
}

// started is the answer to a start.
type started struct {
	Refusal string
	Knows   map[string]string
}

func newBrokers(t *testing.T) *brokers {
	jar := os.Getenv("COMMITLAB_BROKER")
	if jar == "" {
		t.Skip("COMMITLAB_BROKER is not set: run make broker-start")
	}
	b := &brokers{home: t.TempDir(), known: map[string]map[string]string{}}
	fixture.Must(t, os.Chmod(filepath.Dir(b.home), 0o755))
	content, err := os.ReadFile(jar)
	fixture.Must(t, err)
	fixture.Must(t, os.WriteFile(filepath.Join(b.home, "broker.jar"), content, 0o644))
	fixture.GiveToBroker(t, b.home)
	t.Cleanup(b.kill)
	return b
}

func (b *brokers) launch(t *testing.T) {
	java := "java"
	if home := os.Getenv("JAVA_HOME"); home != "" {
		java = filepath.Join(home, "bin", "java")
	}
	// The JVM outlives the subtest that happens to launch it.
	jvm := exec.CommandContext(context.WithoutCancel(t.Context()), java,
		"-Xmx1g", "-XX:MaxDirectMemorySize=2g", "-XX:+ExitOnOutOfMemoryError", "-XX:+UseSerialGC",
		"-XX:ActiveProcessorCount=1", "-XX:-UsePerfData", "-Duser.home="+b.home, "-Djava.io.tmpdir="+b.home, "-jar", "broker.jar", "start")
	jvm.Dir = b.home
	if os.Geteuid() == 0 {
		jvm.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: fixture.BrokerUID, Gid: fixture.BrokerUID}}
	}
	log, err := os.Create(filepath.Join(b.home, "log"))
	fixture.Must(t, err)
	defer log.Close()
	jvm.Stderr = log
	requests, err := jvm.StdinPipe()
	fixture.Must(t, err)
	answers, err := jvm.StdoutPipe()
	fixture.Must(t, err)
	fixture.Must(t, jvm.Start())
	b.jvm, b.requests, b.answers = jvm, json.NewEncoder(requests), json.NewDecoder(answers)
}

func (b *brokers) kill() {
	if b.jvm != nil {
		_ = b.jvm.Process.Kill() // it may have ended by itself
		_ = b.jvm.Wait()         // which reports the kill
		b.jvm = nil
	}
}

// log returns the end of what has been printed since the latest start.
func (b *brokers) log() string {
	const shownBytes = 4000
	text, _ := os.ReadFile(filepath.Join(b.home, "log")) // it only explains another failure
	return string(text[min(len(text), b.logFrom):min(len(text), b.logFrom+shownBytes)])
}

// start moves the store in dir to where the broker's user can reach it, and starts a broker there.
func (b *brokers) start(t *testing.T, sample, dir string) (answer started) {
	t.Helper()
	if b.starts%brokersPerJVM == 0 {
		b.kill()
	}
	if b.jvm == nil {
		b.launch(t)
	}
	b.starts++
	folder := filepath.Join(b.home, strconv.Itoa(b.starts))
	fixture.Must(t, os.Rename(dir, folder))
	log, err := os.Stat(filepath.Join(b.home, "log"))
	fixture.Must(t, err)
	b.logFrom = int(log.Size())

	process := b.jvm.Process
	watchdog := time.AfterFunc(startTimeout, func() { _ = process.Kill() })
	defer watchdog.Stop()
	fixture.Must(t, b.requests.Encode(struct {
		Folder   string            `json:"folder"`
		Settings map[string]string `json:"settings"`
	}{folder, settingsOf(sample)}))
	if err := b.answers.Decode(&answer); err != nil {
		b.kill()
		t.Fatalf("the broker did not answer: %v\n%s", err, b.log())
	}
	b.checkSockets(t, answer.Refusal == "")
	return answer
}

// settingsOf returns the settings that a sample was written with.
func settingsOf(sample string) map[string]string {
	settings := map[string]string{
		"mappedFileSizeCommitLog": "4096", "mappedFileSizeConsumeQueue": "200", "mapperFileSizeBatchConsumeQueue": "460",
		"maxHashSlotNum": "16", "maxIndexNum": "256",
	}
	if strings.HasPrefix(sample, "ext-lmq") {
		settings["enableConsumeQueueExt"] = "true"
		settings["mappedFileSizeConsumeQueueExt"] = "512"
		settings["enableLmq"] = "true"
		settings["enableMultiDispatch"] = "true"
	}
	return settings
}

// checkSockets fails the test unless the JVM's only network sockets listen on loopback.
// A running broker must have two of them, its main and its fast port, or this check is blind.
func (b *brokers) checkSockets(t *testing.T, running bool) {
	t.Helper()
	const listenState = "0A"
	loopback := []string{"0100007F", "0000000000000000FFFF00000100007F"} // as /proc shows 127.0.0.1, for IPv4 and IPv6
	listeners := 0
	for _, s := range networkSockets(t, b.jvm.Process.Pid) {
		address, _, _ := strings.Cut(s.local, ":")
		if !strings.HasPrefix(s.protocol, "tcp") || s.state != listenState || !slices.Contains(loopback, address) {
			b.kill()
			t.Fatalf("the broker has a socket that is no listener on loopback: %+v", s)
		}
		listeners++
	}
	if running && listeners < 2 {
		t.Errorf("only %d of the broker's ports were seen", listeners)
	}
}
