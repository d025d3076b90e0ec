package refstore

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"

	"example.com/commitlab/refstore/internal/meta"
	"example.com/commitlab/refstore/internal/stream"
)

// listFiles lists the log and both queue trees. Each kind of file gets its size from
// the options, or else from the saved marks, or else from the files themselves.
func (v *survey) listFiles(saved meta.Marks) (err error) {
	p, log, options := v.plan, v.store.log.Stream, v.store.options
	p.logFiles, err = stream.List(log.Dir)
	if err != nil {
		return err
	}
	log.FileSize = cmp.Or(options.LogFileSize, saved.LogFileSize, firstSize(p.logFiles), DefaultLogFileSize)
	if err := checkSizes(log, p.logFiles); err != nil {
		return err
	}
	if err := v.listTree(SimpleQueue, options.QueueFileEntries, saved.QueueFileSize); err != nil {
		return err
	}
	if err := v.listTree(BatchQueue, options.BatchQueueFileEntries, saved.BatchQueueFileSize); err != nil {
		return err
	}
	if err := v.createQueues(); err != nil {
		return err
	}
	for _, qp := range p.queues {
		if err := checkSizes(qp.queue.files, qp.files); err != nil {
			return err
		}
	}
	return nil
}

// listTree walks <tree>/<topic>/<queue id>.
func (v *survey) listTree(queueType QueueType, entries int, savedSize int64) error {
	tree := v.store.folder.path(queueKinds[queueType].tree)
	topics, err := subfolders(tree)
	if err != nil {
		return err
	}
	plans, err := v.listTopics(tree, topics, queueType)
	if err != nil {
		return err
	}
	width := queueKinds[queueType].layout.Width()
	size := cmp.Or(int64(entries)*width, savedSize)
	for _, qp := range plans {
		size = cmp.Or(size, firstSize(qp.files))
		if size%width != 0 {
			return fmt.Errorf("%w: queue %d of %q has a file of %d bytes, which is no multiple of %d", ErrFileSize, qp.id, qp.topic, size, width)
		}
	}
	v.store.queues.fileSizes[queueType] = cmp.Or(size, DefaultQueueFileEntries*width)
	return nil
}

// listTopics gives each queue folder a plan, which lists its files.
func (v *survey) listTopics(tree string, topics []string, queueType QueueType) (plans []*queuePlan, err error) {
	names := make([][]string, len(topics))
	if err := v.store.runOnCores(len(topics), func(_ *worker, n int) (err error) {
		if checkTopicName(topics[n]) == nil {
			names[n], err = subfolders(filepath.Join(tree, topics[n]))
		}
		return err
	}); err != nil {
		return nil, err
	}
	var dirs []string
	for n, topic := range topics {
		for _, name := range names[n] {
			id, err := strconv.ParseInt(name, 10, 32)
			if err != nil || id < 0 || strconv.FormatInt(id, 10) != name {
				continue
			}
			dir := filepath.Join(tree, topic, name)
			if err := v.store.queues.typeShouldBe(topic, queueType, dir); err != nil {
				return nil, err
			}
			plans = append(plans, v.plan.queue(queueName{topic, int32(id)}))
			dirs = append(dirs, dir)
		}
	}
	return plans, v.store.runOnCores(len(plans), func(_ *worker, n int) (err error) {
		plans[n].files, err = stream.List(dirs[n])
		return err
	})
}

// subfolders lists the folders in dir, and the links that lead to folders.
func subfolders(dir string) ([]string, error) {
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ENOTDIR) {
		return nil, err
	}
	var names []string
	for _, entry := range entries {
		isDir := entry.IsDir()
		if entry.Type() == fs.ModeSymlink {
			target, err := os.Stat(filepath.Join(dir, entry.Name()))
			if err != nil {
				return nil, err
			}
			isDir = target.IsDir()
		}
		if isDir {
			names = append(names, entry.Name())
		}
	}
	return names, nil
}

// listFolders is subfolders for the store's root, where a link that leads nowhere is none of refstore's concern.
func listFolders(dir string) (names []string, err error) {
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		if info, err := os.Stat(filepath.Join(dir, entry.Name())); err == nil && info.IsDir() {
			names = append(names, entry.Name())
		}
	}
	return names, err
}

func findFile(files []stream.Info, base int64) (stream.Info, bool) {
	i, found := slices.BinarySearchFunc(files, base, func(f stream.Info, base int64) int { return cmp.Compare(f.Base, base) })
	if !found {
		return stream.Info{}, false
	}
	return files[i], true
}

func hasFile(files []stream.Info, base int64) bool {
	_, found := findFile(files, base)
	return found
}

func firstSize(files []stream.Info) int64 {
	for _, f := range files {
		if f.Size > 0 {
			return f.Size
		}
	}
	return 0
}

// checkSizes allows an empty file, which a crash leaves between creating a file
// and giving it its length. Everywhere else it counts as missing.
func checkSizes(s *stream.Stream, files []stream.Info) error {
	for _, f := range files {
		path := func() string { return filepath.Join(s.Dir, stream.Name(f.Base)) }
		if f.Size != 0 && f.Size != s.FileSize {
			return fmt.Errorf("%w: %s has %d bytes, and should have %d", ErrFileSize, path(), f.Size, s.FileSize)
		}
		if f.Base%s.FileSize != 0 {
			return fmt.Errorf("%w: the name of %s is no multiple of the size %d", ErrFileSize, path(), s.FileSize)
		}
	}
	return nil
}

// firstMissing returns the first file that [from, to) needs and files lacks.
func firstMissing(s *stream.Stream, files []stream.Info, from, to int64) (base int64, missing bool) {
	base = s.Base(from)
	for _, f := range files {
		if f.Base == base && f.Size > 0 {
			base += s.FileSize
		}
	}
	return base, base < to
}
