package refstore

import (
	"errors"
	"fmt"
	"iter"
	"net/netip"
	"time"

	"example.com/commitlab/refstore/internal/format"
)

// A Record is what one queue entry points at: a message, or an inner batch of
// them. Its slices belong to the [Page] that it was read into.
type Record struct {
	Offset   int64 // in the queue that was read
	Count    int   // how many offsets it takes
	Position Position
	Size     int // of the whole record in the log

	// Body is as it is stored: for an inner batch, see [Record.Unwrap].
	Body       []byte
	Properties Properties
	InnerBatch bool

	Flag                int32
	SysFlag             int32 // RocketMQ's, which says for one whether a producer compressed Body
	BornTime, StoreTime time.Time
	BornHost, StoreHost netip.AddrPort
}

// Properties are a message's properties, as they are stored.
type Properties []byte

// Get returns a property's value, or nil.
func (p Properties) Get(name string) []byte { return format.Lookup(p, name) }

// Tag returns the property TAGS.
func (p Properties) Tag() []byte { return p.Get(format.Tags) }

// Keys returns the property KEYS.
func (p Properties) Keys() []byte { return p.Get(format.Keys) }

// All yields each name and value, those that the store added included.
func (p Properties) All() iter.Seq2[[]byte, []byte] { return format.Pairs(p) }

// An Item is one message of a record.
type Item struct {
	Offset     int64
	Flag       int32
	Body       []byte
	Properties Properties
}

var errNotItems = errors.New("the body of an inner batch is not the messages it claims")

// Unwrap appends the record's messages to items: those inside an inner batch, or
// else the record's own. It fails only for a malformed inner batch, which
// RocketMQ stores without looking.
func (r *Record) Unwrap(items []Item) ([]Item, error) {
	if !r.InnerBatch {
		return append(items, Item{r.Offset, r.Flag, r.Body, r.Properties}), nil
	}
	all, body := items, r.Body
	for i := range r.Count {
		item, rest, ok := format.CutItem(body)
		if last := i == r.Count-1; !ok || last && len(rest) > 0 {
			return items, fmt.Errorf("record at position %d: %w", r.Position, errNotItems)
		}
		all = append(all, Item{r.Offset + int64(i), item.Flag, item.Body, item.Properties})
		body = rest
	}
	return all, nil
}

func newRecord(r *format.Record, e format.Entry) Record {
	return Record{
		Offset: e.Offset, Count: int(e.Count), Position: Position(r.Position), Size: int(r.Size),
		Body: r.Body, Properties: r.Properties, InnerBatch: r.InnerBatch(),
		Flag: r.Flag, SysFlag: r.SysFlag,
		BornTime: time.UnixMilli(r.BornTime), StoreTime: time.UnixMilli(r.StoreTime),
		BornHost: r.BornHost, StoreHost: r.StoreHost,
	}
}
