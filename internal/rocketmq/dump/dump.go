// Package dump lists the messages of a RocketMQ-format store folder without changing it.
package dump

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"math"
	"slices"
	"sort"

	"example.com/commitlab/internal/rocketmq/ondisk"
)

// Options choose what [Run] lists, and how.
type Options struct {
	Settings ondisk.Options
	Topic    string // empty for all
	Queue    *int   // nil for all
	From     int64  // a queue offset; with Log, a position in the log
	Limit    int64  // 0 for none
	Log      bool   // list the log's records and not the queues' entries
	JSON     bool
	Bodies   bool // whole bodies
}

func (o *Options) selects(topic string, queue int) bool {
	return (o.Topic == "" || o.Topic == topic) && (o.Queue == nil || *o.Queue == queue)
}

type dumper struct {
	Options
	folder          *ondisk.Folder
	out             *bufio.Writer
	listed, damaged int64
}

// Run lists the store in dir, and returns how many of the lines showed damage.
func Run(ctx context.Context, out io.Writer, dir string, options Options) (damaged int64, err error) {
	d := dumper{Options: options, out: bufio.NewWriter(out)}
	d.folder, err = ondisk.Open(dir, options.Settings)
	if err != nil {
		return 0, err
	}
	if options.Log {
		err = d.listLog(ctx)
	} else {
		err = d.listQueues(ctx)
	}
	return d.damaged, cmp.Or(err, d.folder.Err(), d.out.Flush())
}

func (d *dumper) listQueues(ctx context.Context) error {
	queues := slices.DeleteFunc(slices.Clone(d.folder.Queues), func(q *ondisk.Queue) bool { return !d.selects(q.Topic, q.ID) })
	if len(queues) == 0 && (d.Topic != "" || d.Queue != nil) {
		return fmt.Errorf("none of the %d queues in %s matches --topic and --queue; --log lists records that have no queue",
			len(d.folder.Queues), d.folder.Dir)
	}
	slices.SortFunc(queues, ondisk.CompareQueues)
	for _, q := range queues {
		for _, e := range q.Written(seek(q, d.From), math.MaxInt64) {
			if e.Valid() && (e.Next() <= d.From || e.Filler() || e.Position < d.folder.Log.Start()) {
				continue
			}
			if err := cmp.Or(ctx.Err(), d.emit(d.entryLine(q, e))); err != nil || d.isFull() {
				return err
			}
		}
	}
	return nil
}

// seek returns a slot at or before the one that holds a queue offset.
func seek(q *ondisk.Queue, offset int64) int64 {
	first := q.FirstSlot()
	if len(q.Files) == 0 {
		return first
	}
	end := (q.Files[len(q.Files)-1].Start + q.FileSize) / q.Kind.EntrySize()
	if q.Kind == ondisk.Simple {
		return max(first, min(offset, end))
	}
	return first + int64(sort.Search(int(end-first), func(i int) bool {
		e := q.Slot(first + int64(i))
		return !e.Valid() || e.Next() > offset
	}))
}

func (d *dumper) entryLine(q *ondisk.Queue, e ondisk.Entry) line {
	l := line{Topic: q.Topic, Queue: q.ID, Offset: e.Offset, Count: e.Count, Position: e.Position, Size: int64(e.Size)}
	r := d.folder.RecordAt(e.Position)
	l.describe(r)
	if r.Flaw != ondisk.Sound {
		return l
	}
	if string(r.Topic()) != q.Topic || int(r.Queue) != q.ID {
		l.RecordTopic, l.RecordQueue = string(r.Topic()), &r.Queue
	}
	l.Problem = "the record does not match this entry"
	d.folder.Dispatch(r, func(target *ondisk.Queue, want ondisk.Entry) {
		if target == q && want.Offset == e.Offset && want.Count == e.Count && want.Size == e.Size {
			l.Problem = ""
		}
	})
	return l
}

func (d *dumper) listLog(ctx context.Context) error {
	from := max(d.From, d.folder.Log.Start())
	start := from
	if d.folder.RecordAt(from).Flaw != ondisk.Sound {
		start -= from % d.folder.Log.FileSize // only the records before it tell damage from the inside of a record
	}
	return d.folder.Scan(ctx, start, func(r *ondisk.Record) (more bool, err error) {
		l := line{Topic: string(r.Topic()), Queue: int(r.Queue), Offset: r.Offset, Count: r.Count, Position: r.Position, Size: r.Size}
		if r.Size == 0 || r.Position+r.Size <= from {
			return true, nil
		}
		// Damage is listed whichever queue was asked for, since it may have been that queue's.
		if r.Flaw == ondisk.Sound && (r.Position < from || !d.selects(l.Topic, l.Queue)) {
			return true, nil
		}
		l.describe(r)
		err = d.emit(l)
		return !d.isFull(), err
	})
}

func (d *dumper) emit(l line) error {
	if err := d.folder.Err(); err != nil {
		return err
	}
	if err := l.write(d.out, &d.Options); err != nil {
		return err
	}
	if l.Problem != "" {
		d.damaged++
	}
	d.listed++
	return nil
}

func (d *dumper) isFull() bool { return d.Limit > 0 && d.listed >= d.Limit }
