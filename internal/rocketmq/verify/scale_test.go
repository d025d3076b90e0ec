package verify_test

import (
	"errors"
	"flag"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"example.com/commitlab/internal/rocketmq/fixture"
	"example.com/commitlab/internal/rocketmq/verify"
)

var (
	storeMiB  = flag.Int64("store-mib", 256, "size of the benchmark's log")
	queues    = flag.Int("queues", 16, "queues in the benchmark's store")
	bodyBytes = flag.Int("body-bytes", 1024, "size of the benchmark's messages")
	recordCRC = flag.Bool("record-crc", false, "give the benchmark's records a __CRC32#")
	storeDir  = flag.String("store-dir", "", "write the benchmark's store here and keep it, or use the one that is here")
)

// BenchmarkVerify reports how many times longer a full verify takes than
// reading and checksumming the same files, with both warm.
func BenchmarkVerify(b *testing.B) {
	dir := *storeDir
	if dir == "" {
		dir = b.TempDir()
	}
	if _, err := os.Stat(filepath.Join(dir, "commitlog")); err != nil {
		w, body := fixture.NewWriter(b, dir, min(1<<30, *storeMiB<<18), 300_000), []byte(strings.Repeat("x", *bodyBytes))
		for i, end := 0, int64(0); end < *storeMiB<<20-int64(2*len(body)+1024); i++ {
			queue := i % *queues
			end = w.Append(fixture.Message{Topic: fmt.Sprint("topic-", queue/16), Queue: queue % 16, Body: body, Tag: "TagA", RecordCRC: *recordCRC}).Position
		}
		w.Close()
		unix.Sync() // so that write-back does not run in the timed part
	}
	b.SetBytes(readAndChecksum(b, dir))
	var reading, readingCPU, verifyingCPU time.Duration
	for b.Loop() {
		before := cpuTime(b)
		if report := run(b, dir, verify.Options{}); report.Verdict != verify.Consistent {
			b.Fatal(report)
		}
		b.StopTimer()
		start, between := time.Now(), cpuTime(b)
		readAndChecksum(b, dir)
		reading, readingCPU, verifyingCPU = reading+time.Since(start), readingCPU+cpuTime(b)-between, verifyingCPU+between-before
		b.StartTimer()
	}
	b.ReportMetric(b.Elapsed().Seconds()/reading.Seconds(), "verify/read")
	b.ReportMetric(verifyingCPU.Seconds()/readingCPU.Seconds(), "cpu-verify/read")
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	b.ReportMetric(float64(memory.Sys)/(1<<20), "peak-MiB") // includes writing the store, unless -store-dir had it
}

func cpuTime(b *testing.B) time.Duration {
	var usage unix.Rusage
	fixture.Must(b, unix.Getrusage(unix.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// readAndChecksum is the baseline. It skips holes, as verify does.
func readAndChecksum(b *testing.B, dir string) (total int64) {
	buf, sum := make([]byte, 256<<10), crc32.NewIEEE()
	fixture.Must(b, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		defer file.Close()
		for end := int64(0); ; {
			start, err := file.Seek(end, unix.SEEK_DATA)
			if errors.Is(err, syscall.ENXIO) {
				return nil
			}
			fixture.Must(b, err)
			end, err = file.Seek(start, unix.SEEK_HOLE)
			fixture.Must(b, err)
			copied, err := io.CopyBuffer(sum, io.NewSectionReader(file, start, end-start), buf)
			fixture.Must(b, err)
			total += copied
		}
	}))
	return total
}
