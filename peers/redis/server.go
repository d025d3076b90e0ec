package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
)

// server is one life of redis-server.
type server struct {
	process *os.Process
	ready   chan struct{} // closed once it has loaded its files
	ended   chan struct{} // closed once it has exited, and so has any child that was rewriting its files
	failure error         // why it exited, or nil if it did so cleanly; set before ended is closed
}

// startServer returns once the server has recovered dir, and serves it on the socket alone.
func startServer(program, dir, socket string, config settings) (*server, error) {
	command := exec.Command(program, append([]string{"--port", "0", "--unixsocket", socket}, config.arguments()...)...)
	command.Dir = dir
	log, err := command.StdoutPipe()
	if err != nil {
		return nil, err
	}
	command.Stderr = command.Stdout
	if err := command.Start(); err != nil {
		return nil, err
	}
	s := &server{process: command.Process, ready: make(chan struct{}), ended: make(chan struct{})}
	go func() {
		defer close(s.ended)
		complaint := s.follow(log)
		// The server's own words come first, since a violation is named after them.
		if s.failure = command.Wait(); s.failure != nil {
			s.failure = fmt.Errorf("%s (redis-server: %w)", complaint, s.failure)
		}
	}()
	select {
	case <-s.ready:
		return s, nil
	case <-s.ended:
		if s.failure == nil {
			return nil, errors.New("redis-server exited as it started")
		}
		return nil, s.failure
	}
}

// logLine fits the process, its role, the time, the level and the text. The level # is a warning.
var logLine = regexp.MustCompile(`^(\d+):\w \d+ \w+ \d+ [\d:.]+ ([-.*#]) (.*)`)

// follow reads the log to its end. It prints the server's complaints, and returns the last.
func (s *server) follow(log io.Reader) (complaint string) {
	complaint = "the server ended"
	starting := true
	for lines := bufio.NewReader(log); ; {
		line, err := lines.ReadString('\n')
		if err != nil {
			return complaint
		}
		switch parts := logLine.FindStringSubmatch(line); {
		case parts == nil: // The server reports a bad setting or a crash in free form.
			fmt.Fprint(os.Stderr, line)
		case strings.HasPrefix(parts[3], "WARNING"): // Every start gives such advice on the machine's settings.
		case parts[2] == "#":
			fmt.Fprint(os.Stderr, line)
			// A child that is rewriting the files outlives the server, and then complains of that.
			if parts[1] == strconv.Itoa(s.process.Pid) {
				complaint = strings.Join(strings.Fields(parts[3]), " ")
			}
		case starting && strings.HasPrefix(parts[3], "Ready to accept connections"):
			starting = false
			close(s.ready)
		}
	}
}

// wait returns once the server has ended, with the reason unless it ended cleanly.
func (s *server) wait() error {
	<-s.ended
	return s.failure
}

func (s *server) kill() {
	_ = s.process.Kill() // It fails only if the server has ended already.
	<-s.ended
}
