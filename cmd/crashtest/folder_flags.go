package main

import (
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"example.com/commitlab/internal/cli/progress"
	"example.com/commitlab/internal/rocketmq/ondisk"
	"example.com/commitlab/internal/text/units"
)

// folderFlags are the broker's settings that verify, dump and repair cannot always infer.
type folderFlags struct {
	options     ondisk.Options
	delayLevels string
}

func (f *folderFlags) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringSliceVar(&f.options.LogDirs, "commitlog", nil, "the log's folders, `DIR,...`, as in storePathCommitLog (default STORE_DIR/commitlog)")
	flags.StringVar(&f.delayLevels, "delay-levels", "", "the broker's messageDelayLevel, such as \"1s 5s 2m 1h 1d\", if not the default `LEVELS`")
	flags.Int64Var(&f.options.LogFileSize, "log-file-size", 0, "mappedFileSizeCommitLog in `BYTES` (default: inferred)")
	flags.Int64Var(&f.options.QueueFileSize, "queue-file-size", 0, "mappedFileSizeConsumeQueue in `BYTES` (default: inferred)")
	flags.Int64Var(&f.options.BatchFileSize, "batch-file-size", 0, "mapperFileSizeBatchConsumeQueue in `BYTES` (default: inferred)")
}

func (f *folderFlags) settings() (ondisk.Options, error) {
	options := f.options
	for _, size := range []int64{options.LogFileSize, options.QueueFileSize, options.BatchFileSize} {
		if size < 0 || size >= 1<<31 {
			return options, fmt.Errorf("a file size must be between 1 byte and 2 GiB, and %d is not", size)
		}
	}
	if entry := ondisk.Batch.EntrySize(); options.BatchFileSize%entry != 0 {
		return options, fmt.Errorf("--batch-file-size: %d is not a multiple of %d", options.BatchFileSize, entry)
	}
	entry := ondisk.Simple.EntrySize() // the broker rounds this one up
	options.QueueFileSize = (options.QueueFileSize + entry - 1) / entry * entry
	for level := range strings.FieldsSeq(f.delayLevels) {
		unit := map[byte]time.Duration{'s': time.Second, 'm': time.Minute, 'h': time.Hour, 'd': 24 * time.Hour}[level[len(level)-1]]
		count, err := strconv.ParseUint(level[:len(level)-1], 10, 32)
		if err != nil || unit == 0 || count > uint64(1<<62/unit) {
			return options, fmt.Errorf("--delay-levels: %q is not a whole number followed by s, m, h or d", level)
		}
		options.DelayLevels = append(options.DelayLevels, time.Duration(count)*unit)
	}
	return options, nil
}

// logProgress shows how much of the log has been read. Call pause before
// printing anything else.
func logProgress(out io.Writer) (report func(done, total int64), pause func()) {
	var bar *progress.Bar
	report = func(done, total int64) {
		if bar == nil {
			bar = progress.New(out)
		}
		bar.Set(float64(done)/float64(total), fmt.Sprintf("reading the log: %s of at most %s", units.Bytes(float64(done)), units.Bytes(float64(total))))
	}
	return report, func() {
		if bar != nil {
			bar.Close()
			bar = nil
		}
	}
}
