package brokerconf

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"example.com/commitlab/internal/rocketmq/ondisk"
)

// Fill sets what is still zero in options from the file, for the store in dir.
// A file size that the file leaves out is RocketMQ's default, as it is for the broker.
func (s *Settings) Fill(options *ondisk.Options, dir string) error {
	for _, size := range []struct {
		key       string
		bytes     *int64
		byDefault int64
	}{
		{"mappedFileSizeCommitLog", &options.LogFileSize, ondisk.DefaultLogFileSize},
		{"mappedFileSizeConsumeQueue", &options.QueueFileSize, ondisk.Simple.DefaultFileSize()},
		{"mapperFileSizeBatchConsumeQueue", &options.BatchFileSize, ondisk.Batch.DefaultFileSize()},
	} {
		if *size.bytes != 0 {
			continue
		}
		bytes, err := s.fileSize(size.key, size.byDefault)
		if err != nil {
			return err
		}
		*size.bytes = bytes
	}
	if len(options.DelayLevels) == 0 {
		levels, err := ParseDelayLevels(s.text("messageDelayLevel"))
		if err != nil {
			return fmt.Errorf("%s: messageDelayLevel: %w", s.path, err)
		}
		options.DelayLevels = levels
	}
	if len(options.LogDirs) > 0 {
		return nil
	}
	logDirs, err := s.logDirs(dir)
	options.LogDirs = logDirs
	return err
}

func (s *Settings) fileSize(key string, byDefault int64) (int64, error) {
	value, _ := s.Get(key)
	if value == "" {
		return byDefault, nil
	}
	bytes, err := strconv.ParseInt(value, 10, 32)
	if err != nil {
		return 0, s.ignoredByBroker(key, "a whole number of bytes below 2 GiB")
	}
	if bytes <= 0 {
		return 0, fmt.Errorf("%s: %s is %d, and a file size must be above 0", s.path, key, bytes)
	}
	return bytes, nil
}

// ParseDelayLevels reads a messageDelayLevel, such as "1s 5s 2m 1h 1d".
func ParseDelayLevels(text string) (levels []time.Duration, err error) {
	units := map[byte]time.Duration{'s': time.Second, 'm': time.Minute, 'h': time.Hour, 'd': 24 * time.Hour}
	for level := range strings.FieldsSeq(text) {
		unit := units[level[len(level)-1]]
		count, err := strconv.ParseUint(level[:len(level)-1], 10, 32)
		if err != nil || unit == 0 || count > uint64(1<<62/unit) {
			return nil, fmt.Errorf("%q is not a whole number followed by s, m, h or d", level)
		}
		levels = append(levels, time.Duration(count)*unit)
	}
	return levels, nil
}

// logDirs returns the folders of the log, or nil if it lies in commitlog/ of the store.
func (s *Settings) logDirs(dir string) ([]string, error) {
	paths := s.text("storePathCommitLog")
	if strings.Contains(paths, ",") { // with a single path, the broker ignores the read-only ones
		paths += "," + s.text("readOnlyCommitLogStorePaths")
	}
	var dirs []string
	for path := range strings.SplitSeq(paths, ",") {
		if path == "" {
			continue
		}
		located, err := s.locate(path, dir)
		if err != nil {
			return nil, fmt.Errorf("%s: the log's folder %q: %w; name this store's log folders with --commitlog", s.path, path, err)
		}
		if !slices.Contains(dirs, located) {
			dirs = append(dirs, located)
		}
	}
	if slices.Equal(dirs, []string{filepath.Join(dir, "commitlog")}) {
		return nil, nil
	}
	return dirs, nil
}

// locate finds a path of the broker's for the store in dir. That store is often
// a copy, and the path as it stands would then lead into the original.
func (s *Settings) locate(path, dir string) (string, error) {
	root := s.text("storePathRootDir")
	if below, err := filepath.Rel(root, path); root != "" && err == nil && filepath.IsLocal(below) {
		return filepath.Join(dir, below), nil
	}
	if !filepath.IsAbs(path) {
		return "", errors.New("it depends on the folder that the broker was started in")
	}
	if _, err := os.Stat(path); err != nil {
		return "", err
	}
	if root == "" {
		root = filepath.Dir(filepath.Clean(path))
		if _, err := os.Stat(filepath.Join(root, "checkpoint")); err != nil {
			return filepath.Clean(path), nil // nothing suggests that it lies in another store
		}
	}
	configured, configuredErr := os.Stat(root)
	given, givenErr := os.Stat(dir)
	if configuredErr == nil && givenErr == nil && !os.SameFile(configured, given) {
		return "", fmt.Errorf("it belongs to the store in %s, and %s is another", root, dir)
	}
	return filepath.Clean(path), nil
}
