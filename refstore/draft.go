package refstore

import (
	"fmt"

	"example.com/commitlab/refstore/internal/format"
)

const textRule = "must be UTF-8 without the bytes 0x01 and 0x02"

// A draft is a message with all the checking and checksumming that can be done
// before the writer lock is taken.
type draft struct {
	format.Draft
	tagCode int64
	born    bool  // whether the producer gave the born time
	delay   int64 // in milliseconds, for a message of the schedule topic
}

// draft fills in d, which must be zero, from a message and its encoded properties.
func (s *Store) draft(d *draft, name queueName, m *Message, properties []byte) error {
	if err := s.checkBodies(len(m.Body)); err != nil {
		return err
	}
	d.Topic, d.QueueID, d.StoreHost = name.topic, name.id, s.host
	d.Flag, d.Properties = m.Flag, properties
	d.BornHost = format.Localhost
	if m.BornHost.IsValid() {
		d.BornHost = format.HostOf(m.BornHost)
	}
	d.born = !m.BornTime.IsZero()
	if d.born {
		d.BornTime = m.BornTime.UnixMilli()
	}
	if len(m.Tag)+len(m.Keys)+len(properties) > 0 {
		if err := d.label(m.Tag, m.Keys); err != nil {
			return err
		}
	}
	d.SetBody(m.Body)
	return nil
}

func (d *draft) label(tag, keys string) (err error) {
	if !format.Storable(tag) || !format.Storable(keys) {
		return fmt.Errorf("%w: a tag and keys %s", ErrInvalid, textRule)
	}
	d.Tag, d.Keys = tag, keys
	d.tagCode = format.TagCode(tag)
	if d.Topic == format.ScheduleTopic {
		d.delay, err = format.Delay(d.Properties)
		if err != nil {
			return fmt.Errorf("%w: DELAY: %w", ErrInvalid, err)
		}
	}
	return checkPropertiesSize(&d.Draft, 0)
}

func (s *Store) checkBodies(size int) error {
	if size > s.options.MaxMessageSize {
		return fmt.Errorf("%w: %d bytes of body, and MaxMessageSize is %d", ErrTooLarge, size, s.options.MaxMessageSize)
	}
	return nil
}

func checkPropertiesSize(d *format.Draft, offset int64) error {
	if size := d.PropertiesSize(offset); size > format.MaxProperties {
		return fmt.Errorf("%w: %d bytes of properties, and a record holds %d", ErrTooLarge, size, format.MaxProperties)
	}
	return nil
}

// sizeAt returns the length of the records, which for an inner batch depends on
// the digits of its queue offset.
func sizeAt(records []draft, offset, logFileSize int64) (size int64, err error) {
	if d := &records[0]; d.InnerCount > 0 {
		if err := checkPropertiesSize(&d.Draft, offset); err != nil {
			return 0, err
		}
	}
	for i := range records {
		size += int64(records[i].Size(offset))
	}
	if room := logFileSize - format.BlankSize; size > room {
		return 0, fmt.Errorf("%w: %d bytes of records, and a log file holds %d", ErrTooLarge, size, room)
	}
	return size, nil
}

// describe sets e to what [format.Record.Entry] would derive from the written record.
func (d *draft) describe(e *format.Entry, pos int64, size int, offset, storeTime int64) {
	e.Position, e.Size = pos, int32(size)
	e.TagCode, e.StoreTime = d.tagCode, storeTime
	e.Offset, e.Count = offset, int32(max(d.InnerCount, 1))
	if d.delay > 0 {
		e.TagCode = storeTime + d.delay
	}
}
