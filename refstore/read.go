package refstore

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"example.com/commitlab/refstore/internal/format"
	"example.com/commitlab/refstore/internal/meta"
)

const (
	defaultMaxMessages = 32
	defaultMaxBytes    = 256 << 10
	// maxEntriesPerRead bounds a read whose filter matches little.
	maxEntriesPerRead = 16384
)

var (
	errWrongOffset = errors.New("the entry is not the one for this offset")
	errOutsideLog  = errors.New("the entry points outside the log")
	errWrongRecord = errors.New("the entry points at another message's record")
)

// A Query says what to read.
type Query struct {
	Topic   string
	QueueID int32
	Offset  int64

	// A read stops once it has MaxMessages (default 32) or MaxBytes of records
	// (default 256 KiB). Its last record may take it past either.
	MaxMessages, MaxBytes int

	// Tags, unless empty, keeps only the records with one of these tags. An inner
	// batch that has no tag of its own is kept, whole, if a message in it matches.
	Tags []string
}

// A Page receives the result of a read. Reusing one makes reads free of
// allocation, and overwrites the records that it held.
type Page struct {
	Records []Record
	Next    int64 // the offset to read next

	// Min and Max are the queue's bounds. Max may already be out of date.
	Min, Max int64

	data     []byte // the records' bytes
	entries  []byte
	tagCodes []int64
	targets  []format.Target
}

// Read fills page with the records from query.Offset on. An offset inside an
// inner batch gives the whole batch. At the queue's end there are no records,
// and outside its bounds the error is [ErrOutOfRange].
//
// Every record is checked against its checksum and its entry. With an error,
// page still holds the bounds and the records that came before it.
func (s *Store) Read(query Query, page *Page) error {
	page.Records, page.data = page.Records[:0], page.data[:0]
	page.Next, page.Min, page.Max = query.Offset, 0, 0
	q, x, err := s.lookUp(query.Topic, query.QueueID)
	if err != nil {
		return err
	}
	if x.Min <= query.Offset && query.Offset < x.Max {
		err = s.fill(page, q, x, &query)
		if err != nil {
			x = q.extent() // expiry may have taken the files away
		}
	}
	page.Min, page.Max = x.Min, x.Max
	if page.Next < x.Min || page.Next > x.Max {
		return fmt.Errorf("%w: %d is not within [%d, %d] in queue %d of %q", ErrOutOfRange, page.Next, x.Min, x.Max, query.QueueID, query.Topic)
	}
	return err
}

// lookUp returns a queue and its extent, or nil and an empty one. It dispatches any
// entries that are due, so that a reader sees every acknowledged message.
func (s *Store) lookUp(topic string, id int32) (*queue, meta.Extent, error) {
	if s.closed.Load() {
		return nil, meta.Extent{}, ErrClosed
	}
	q := s.queues.find(topic, id)
	if q == nil {
		return nil, meta.Extent{}, nil
	}
	s.dispatch()
	if s.closed.Load() { // Close or Abandon has come meanwhile
		return nil, meta.Extent{}, ErrClosed
	}
	return q, q.extent(), nil
}

func (s *Store) fill(page *Page, q *queue, x meta.Extent, query *Query) error {
	from, err := q.slotOf(&page.entries, x, query.Offset)
	if err != nil {
		return err
	}
	filter := page.newFilter(q, query.Tags)
	messages := cmp.Or(query.MaxMessages, defaultMaxMessages)
	bytes := cmp.Or(query.MaxBytes, defaultMaxBytes)
	var failure error
	err = q.each(&page.entries, from, min(x.EndSlot, from+maxEntriesPerRead), func(slot int64, e format.Entry) bool {
		if !e.Valid() || e.Offset > page.Next || e.Next() <= page.Next {
			failure = q.damage(slot, errWrongOffset)
			return false
		}
		if filter.mayMatch(e) {
			var record format.Record
			failure = s.fetch(page, q, slot, e, &record)
			if failure != nil {
				return false
			}
			if filter.matches(&record) {
				page.Records = append(page.Records, newRecord(&record, e))
				messages -= int(e.Count)
				bytes -= int(e.Size)
			} else {
				page.data = page.data[:len(page.data)-int(e.Size)] // the record is not kept
			}
		}
		page.Next = e.Next()
		return messages > 0 && bytes > 0
	})
	return cmp.Or(err, failure)
}

// fetch copies an entry's record into page, and verifies the one against the other.
func (s *Store) fetch(page *Page, q *queue, slot int64, e format.Entry, record *format.Record) error {
	l := s.log
	if e.Size < format.MinRecordSize || e.Position < l.start.Load() || e.Position >= l.end.Load() || e.End() > l.Limit(e.Position) {
		return q.damage(slot, errOutsideLog)
	}
	if err := l.read(page, e.Position, int(e.Size), record); err != nil {
		if errors.Is(err, ErrDamaged) {
			err = fmt.Errorf("%w (reached from %s, slot %d)", err, q.files.Dir, slot)
		}
		return err
	}
	if !page.belongs(record, q, e) {
		return q.damage(slot, errWrongRecord)
	}
	return nil
}

func (p *Page) belongs(r *format.Record, q *queue, e format.Entry) bool {
	if !r.InnerBatch() && r.Indexed() && string(r.Topic) == q.topic.name && r.QueueID == q.id {
		return r.QueueOffset == e.Offset && e.Count == 1
	}
	own, err := r.Entry()
	if err != nil || own.Count != e.Count {
		return false
	}
	p.targets = r.AppendTargets(p.targets[:0], own.Offset)
	return slices.ContainsFunc(p.targets, func(t format.Target) bool {
		return string(t.Topic) == q.topic.name && t.QueueID == q.id && t.Offset == e.Offset
	})
}

// read copies the record at pos into page, and decodes it.
func (l *commitLog) read(page *Page, pos int64, size int, record *format.Record) error {
	if cap(page.data)-len(page.data) < size {
		// A damaged entry must not decide how much to allocate.
		if stored, err := l.sizeAt(pos); err != nil {
			return err
		} else if stored != size {
			return damageAt(l.Stream, pos, format.ErrLength)
		}
		// Earlier records keep the old buffer.
		page.data = make([]byte, 0, max(2*cap(page.data), size))
	}
	raw := page.data[len(page.data):][:size]
	page.data = page.data[:len(page.data)+size]
	if err := l.ReadAt(raw, pos); err != nil {
		return err
	}
	if err := record.Decode(raw, pos, pos >= l.sumsFrom); err != nil {
		return damageAt(l.Stream, pos, err)
	}
	return nil
}

func (l *commitLog) sizeAt(pos int64) (int, error) {
	var head [format.BlankSize]byte
	if err := l.ReadAt(head[:], pos); err != nil {
		return 0, err
	}
	size, blank, err := format.Peek(head[:], l.Limit(pos)-pos)
	if blank {
		err = format.ErrMagic
	}
	if err != nil {
		return 0, damageAt(l.Stream, pos, err)
	}
	return int(size), nil
}
