package verify

import (
	"errors"
	"fmt"
	"hash/crc32"
	"math"
	"strconv"
	"strings"
	"unicode/utf8"
)

// In controller mode, a replica compares its epochs with the master's to find
// where their logs part. epochFileCheckpoint is text: the number of epochs, a
// checksum of the rest, and then a line "EPOCH-START" for each. RocketMQ's
// CheckpointFile turns to the .bak if the count or the checksum is off, but it
// does not expect a number that fails to parse, and that ends the start.

const maxEpochBytes = 16 << 20

// errNoNumber is the fault that RocketMQ does not recover from.
var errNoNumber = errors.New("should hold a number")

func (c *checker) checkEpochs() error {
	path := c.inStore("epochFileCheckpoint")
	if c.switchedOff("enableControllerMode", false) || !exists(path) && !exists(path+".bak") {
		return nil
	}
	c.unchecked("whether the epochs fit the log and the other replicas", "only the form of epochFileCheckpoint was checked")
	var firstFault error
	for _, candidate := range []string{path, path + ".bak"} {
		text, err := readHead(candidate, maxEpochBytes)
		if ignoreAbsent(err) != nil {
			return err
		}
		fault := errors.New("it is missing")
		if err == nil {
			fault = parseEpochs(string(text))
		}
		switch {
		case errors.Is(fault, errNoNumber):
			c.add(c.Folder.Dir, candidate, 0, problem(kindEpochs, BlocksStart, Leave, remedyEpochs,
				"This file is garbled: %v. A broker in controller mode refuses to start.", fault))
			return nil
		case fault == nil && firstFault != nil:
			c.add(c.Folder.Dir, path, 0, problem(kindEpochs, SelfHeals, Leave, "Start this broker only while another replica is master, since the .bak may lack the newest epoch.",
				"This file does not load: %v. The broker loads its .bak instead.", firstFault))
			return nil
		case fault == nil:
			return nil
		case firstFault == nil:
			firstFault = fault
		}
	}
	c.add(c.Folder.Dir, path, 0, problem(kindEpochs, LosesData, Leave, remedyEpochs,
		"This file does not load: %v. No .bak stands in for it. The broker starts, but cannot tell where its log parts from the master's.", firstFault))
	return nil
}

const remedyEpochs = "Restore it from a backup. Failing that, keep a copy of the whole store, and let this replica copy a master that has every message."

// parseEpochs returns why RocketMQ would not take these epochs, or nil.
func parseEpochs(text string) error {
	if !utf8.ValidString(text) {
		return errors.New("it is not text")
	}
	text = strings.ReplaceAll(text, "\r\n", "\n")
	lines := strings.Split(strings.TrimSuffix(text, "\n"), "\n")
	var header [2]int64 // the count and the checksum
	for i := range header {
		if i >= len(lines) || !isNumber(lines[i], 32) {
			return fmt.Errorf("line %d %w", i+1, errNoNumber)
		}
		header[i], _ = strconv.ParseInt(lines[i], 10, 32)
	}
	var count int64
	sum := crc32.NewIEEE()
	for i, line := range lines[len(header):] {
		fmt.Fprintln(sum, line)
		fields := strings.Split(strings.TrimRight(line, "-"), "-") // Java drops empty fields at the end
		if len(fields) != 2 {
			continue
		}
		if !isNumber(fields[0], 32) || !isNumber(fields[1], 64) {
			return fmt.Errorf("each side of the dash in line %d %w", len(header)+i+1, errNoNumber)
		}
		count++
	}
	switch wantCount, wantSum := header[0], header[1]; {
	case count != wantCount || count == 0:
		return fmt.Errorf("it lists %d epochs, and its first line says %d", count, wantCount)
	case wantSum != 0 && wantSum != int64(sum.Sum32()&math.MaxInt32):
		return errors.New("its checksum is wrong")
	}
	return nil
}
