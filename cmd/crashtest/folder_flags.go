package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"example.com/commitlab/internal/cli/progress"
	"example.com/commitlab/internal/rocketmq/brokerconf"
	"example.com/commitlab/internal/rocketmq/ondisk"
	"example.com/commitlab/internal/rocketmq/verify"
	"example.com/commitlab/internal/text/units"
)

// folderFlags are the broker's settings that verify, dump and repair cannot always infer.
type folderFlags struct {
	options     ondisk.Options
	facts       verify.Facts
	configPath  string
	delayLevels string
	role        string
	cutShort    bool
}

func (f *folderFlags) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.configPath, "config", "", "take the broker's settings from its broker.conf, `FILE`; other flags override it")
	flags.StringSliceVar(&f.options.LogDirs, "commitlog", nil, "the log's folders, `DIR,...`, as in storePathCommitLog (default STORE_DIR/commitlog)")
	flags.StringVar(&f.delayLevels, "delay-levels", "", "the broker's messageDelayLevel, such as \"1s 5s 2m 1h 1d\", if not the default `LEVELS`")
	flags.Int64Var(&f.options.LogFileSize, "log-file-size", 0, "mappedFileSizeCommitLog in `BYTES` (default: inferred)")
	flags.Int64Var(&f.options.QueueFileSize, "queue-file-size", 0, "mappedFileSizeConsumeQueue in `BYTES` (default: inferred)")
	flags.Int64Var(&f.options.BatchFileSize, "batch-file-size", 0, "mapperFileSizeBatchConsumeQueue in `BYTES` (default: inferred)")
}

// registerFacts adds the flags that settle what a folder leaves uncertain.
func (f *folderFlags) registerFacts(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.role, "role", "", "the broker's `ROLE`: master, slave or controller-replica")
	flags.StringSliceVar(&f.facts.Deleted, "deleted", nil, "topics or light queues, `NAME,...`, that were deleted on purpose; * stands for any text")
	flags.StringSliceVar(&f.facts.Lost, "lost", nil, "topics or light queues, `NAME,...`, whose queue files were lost; * stands for any text")
	flags.BoolVar(&f.cutShort, "cut-short", false, "files were cut short of the size that a flag gives, so repair may extend them although no file has that size")
	flags.StringArrayVar(&f.facts.FollowLinks, "follow-link", nil, "the symbolic link at `PATH` in the store leads to a folder of this store alone, which repair may change")
}

// read returns what the flags and the broker.conf say about the store in dir.
func (f *folderFlags) read(dir string) (options ondisk.Options, facts verify.Facts, err error) {
	options, facts = f.options, f.facts
	options.DelayLevels, err = brokerconf.ParseDelayLevels(f.delayLevels)
	if err != nil {
		return options, facts, fmt.Errorf("--delay-levels: %w", err)
	}
	if f.configPath != "" {
		facts.Broker, err = brokerconf.Read(f.configPath)
		if err == nil {
			err = facts.Broker.Fill(&options, dir)
		}
		if err != nil {
			return options, facts, fmt.Errorf("--config: %w", err)
		}
	}
	facts.Role = cmp.Or(brokerconf.Role(f.role), facts.Broker.Role())
	if !slices.Contains([]brokerconf.Role{"", brokerconf.Master, brokerconf.Slave, brokerconf.ControllerReplica}, facts.Role) {
		return options, facts, fmt.Errorf("--role: %q is none of master, slave and controller-replica", f.role)
	}
	facts.FollowLinks, err = linksInStore(dir, facts.FollowLinks)
	if err != nil {
		return options, facts, err
	}
	if err := fitFileSizes(&options); err != nil {
		return options, facts, err
	}
	if f.cutShort {
		facts.CutFrom, err = sizesFromFlags(f.options)
	}
	return options, facts, err
}

// sizesFromFlags leaves out the sizes of a broker.conf, which may be mere defaults.
func sizesFromFlags(flags ondisk.Options) ([]int64, error) {
	if err := fitFileSizes(&flags); err != nil {
		return nil, err
	}
	sizes := []int64{flags.LogFileSize, flags.QueueFileSize, flags.BatchFileSize}
	if slices.Max(sizes) == 0 {
		return nil, errors.New("--cut-short needs the size that the files had: give --log-file-size, --queue-file-size or --batch-file-size")
	}
	return sizes, nil
}

func linksInStore(dir string, names []string) (links []string, err error) {
	for _, name := range names {
		info, err := os.Lstat(filepath.Join(dir, name))
		if err != nil || !filepath.IsLocal(name) || info.Mode()&fs.ModeSymlink == 0 {
			return nil, fmt.Errorf("--follow-link: %s has no symbolic link %q; give its path from that folder, such as consumequeue", dir, name)
		}
		links = append(links, filepath.Clean(name))
	}
	return links, nil
}

// fitFileSizes refuses sizes that no broker can use, and rounds up the one that a broker rounds.
func fitFileSizes(options *ondisk.Options) error {
	for _, size := range []int64{options.LogFileSize, options.QueueFileSize, options.BatchFileSize} {
		if size < 0 || size >= 1<<31 {
			return fmt.Errorf("a file size must be between 1 byte and 2 GiB, and %d is not", size)
		}
	}
	if entry := ondisk.Batch.EntrySize(); options.BatchFileSize%entry != 0 {
		return fmt.Errorf("--batch-file-size, or mapperFileSizeBatchConsumeQueue: %d is not a multiple of %d", options.BatchFileSize, entry)
	}
	entry := ondisk.Simple.EntrySize()
	options.QueueFileSize = (options.QueueFileSize + entry - 1) / entry * entry
	return nil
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
