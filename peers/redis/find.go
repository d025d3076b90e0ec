package main

import (
	"fmt"
	"os/exec"
	"regexp"
	"strconv"
)

// 7.2 brought WAITAOF, which is how a client waits for a sync.
const howToGet = "the peer redis needs redis-server 7.2 or later on PATH: install your system's package if it is that new, " +
	"or run `micromamba create -p DIR -c conda-forge redis-server` and add DIR/bin to PATH"

var versionLine = regexp.MustCompile(`^Redis server v=((\d+)\.(\d+)\.\d+)`)

// findServer returns the redis-server on PATH and its version, or says how to get one.
func findServer() (program, version string, err error) {
	program, err = exec.LookPath("redis-server")
	if err != nil {
		return "", "", fmt.Errorf("found no redis-server; %s", howToGet)
	}
	output, err := exec.Command(program, "--version").Output()
	if err != nil {
		return "", "", fmt.Errorf("%s --version: %w; %s", program, err, howToGet)
	}
	parts := versionLine.FindStringSubmatch(string(output))
	if parts == nil {
		return "", "", fmt.Errorf("%s is not Redis: it calls itself %.40q; %s", program, output, howToGet)
	}
	major, _ := strconv.Atoi(parts[2]) // The pattern lets only digits through.
	minor, _ := strconv.Atoi(parts[3])
	if major < 7 || major == 7 && minor < 2 {
		return "", "", fmt.Errorf("%s is version %s; %s", program, parts[1], howToGet)
	}
	return program, parts[1], nil
}
