package refstore

import (
	"fmt"
	"slices"
	"sync"

	"example.com/commitlab/refstore/internal/format"
)

// A batch is reusable space for the drafts of one append.
type batch struct {
	store   *Store
	queue   queueName
	records []draft
	encoded []byte // the records' properties, and the body of an inner batch
}

var batches = sync.Pool{New: func() any { return new(batch) }}

func (s *Store) newBatch(name queueName) *batch {
	b := batches.Get().(*batch)
	b.store, b.queue = s, name
	return b
}

func (b *batch) free() {
	clear(b.records)
	*b = batch{records: b.records[:0], encoded: b.encoded[:0]}
	batches.Put(b)
}

// grow lengthens a list by one item, which keeps its old content. Filling that in
// place is much faster than appending a large struct that was just built.
func grow[T any](list *[]T) *T {
	n := len(*list)
	*list = slices.Grow(*list, 1)[:n+1]
	return &(*list)[n]
}

func (b *batch) addAll(messages []Message) error {
	if len(messages) == 0 {
		return fmt.Errorf("%w: a batch needs a message", ErrInvalid)
	}
	bodies := 0
	for i := range messages {
		bodies += len(messages[i].Body)
	}
	if err := b.store.checkBodies(bodies); err != nil {
		return err
	}
	for i := range messages {
		properties, err := b.encodeProperties(&messages[i])
		if err != nil {
			return err
		}
		d := grow(&b.records) // zero, because free has cleared it
		if err := b.store.draft(d, b.queue, &messages[i], properties); err != nil {
			return err
		}
	}
	return nil
}

func (b *batch) encodeProperties(m *Message) ([]byte, error) {
	start := len(b.encoded)
	for _, p := range m.Properties {
		if p.Name == "" || format.Reserved(p.Name) {
			return nil, fmt.Errorf("%w: a property cannot be named %q", ErrInvalid, p.Name)
		}
		if !format.Storable(p.Name) || !format.Storable(p.Value) {
			return nil, fmt.Errorf("%w: property %.40q %s", ErrInvalid, p.Name, textRule)
		}
		b.encoded = format.AppendPair(b.encoded, p.Name, p.Value)
	}
	return b.encoded[start:], nil
}

// wrap replaces the records with one inner batch that holds them.
func (b *batch) wrap() error {
	if len(b.records) > format.MaxInnerCount {
		return fmt.Errorf("%w: %d messages, and an inner batch holds %d", ErrTooLarge, len(b.records), format.MaxInnerCount)
	}
	outer, start := b.records[0], len(b.encoded)
	for i := range b.records {
		b.encoded = format.AppendItem(b.encoded, &b.records[i].Draft)
		if size := len(b.encoded) - start; size > b.store.options.MaxMessageSize {
			return fmt.Errorf("%w: the inner batch passes MaxMessageSize, which is %d", ErrTooLarge, b.store.options.MaxMessageSize)
		}
	}
	outer.SetBody(b.encoded[start:])
	outer.InnerCount = len(b.records)
	// The first message's labels are in its item, and do not describe the batch.
	outer.Tag, outer.Keys, outer.Properties = "", "", nil
	outer.tagCode, outer.delay = 0, 0
	clear(b.records)
	b.records = append(b.records[:0], outer)
	return nil
}
