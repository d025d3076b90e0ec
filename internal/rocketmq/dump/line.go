package dump

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"time"

	"example.com/commitlab/internal/rocketmq/ondisk"
	"example.com/commitlab/internal/text/plain"
)

const previewBytes = 64

// line is one entry or record. Its keys are those of dump --json.
type line struct {
	Topic       string            `json:"topic"`
	Queue       int               `json:"queue"`
	Offset      int64             `json:"offset"`
	Count       int16             `json:"count"`
	Position    int64             `json:"physical_offset"`
	Size        int64             `json:"size"`
	StoreTime   int64             `json:"store_time"`
	Tag         *string           `json:"tag"`
	BodyHash    *string           `json:"body_sha256"`
	RecordTopic string            `json:"record_topic,omitempty"`
	RecordQueue *int32            `json:"record_queue,omitempty"`
	Problem     string            `json:"problem,omitempty"`
	Properties  map[string]string `json:"properties,omitempty"`
	Body        []byte            `json:"body_base64,omitzero"`

	record *ondisk.Record // nil if none could be read
}

func (l *line) describe(r *ondisk.Record) {
	if r.Flaw != ondisk.Sound {
		l.Problem = "the log has " + r.Flaw.String()
	}
	if r.Body() != nil {
		l.record, l.StoreTime = r, r.StoreTime
	}
}

func (l *line) write(out io.Writer, options *Options) error {
	if !options.JSON {
		_, err := io.WriteString(out, l.text(options.Bodies))
		return err
	}
	if l.record != nil {
		properties := map[string]string{}
		for name, value := range l.record.Properties() {
			properties[string(name)] = string(value)
		}
		if tag, tagged := properties["TAGS"]; tagged {
			l.Tag = &tag
		}
		sum := sha256.Sum256(l.record.Body())
		l.BodyHash = new(hex.EncodeToString(sum[:]))
		if options.Bodies {
			l.Properties, l.Body = properties, l.record.Body()
		}
	}
	encoded, err := json.Marshal(l)
	if err == nil {
		_, err = out.Write(append(plain.JSON(encoded), '\n'))
	}
	return err
}

func (l *line) text(wholeBody bool) string {
	head := fmt.Sprintf("position %d  %d bytes", l.Position, l.Size)
	if l.Count > 1 {
		head = fmt.Sprintf("%s/%d  offsets %d-%d  %s", l.Topic, l.Queue, l.Offset, l.Offset+int64(l.Count)-1, head)
	} else if l.Topic != "" {
		head = fmt.Sprintf("%s/%d  offset %d  %s", l.Topic, l.Queue, l.Offset, head)
	}
	if l.record != nil {
		head += "  " + time.UnixMilli(l.StoreTime).UTC().Format("2006-01-02T15:04:05.000Z")
	}
	if l.RecordQueue != nil {
		head += fmt.Sprintf("  record of %s/%d", l.RecordTopic, *l.RecordQueue)
	}
	var text plain.Lines
	text.Add("%s", head)
	if l.Problem != "" {
		text.Add("  PROBLEM: %s", l.Problem)
	}
	if l.record == nil {
		return text.String()
	}
	var properties []string
	for name, value := range l.record.Properties() {
		properties = append(properties, fmt.Sprintf("%s=%q", name, value))
	}
	if properties != nil {
		text.Add("  %s", strings.Join(properties, " "))
	}
	if body := l.record.Body(); wholeBody || len(body) <= previewBytes {
		text.Add("  body %q", body)
	} else {
		text.Add("  body %q... (%d bytes)", body[:previewBytes], len(body))
	}
	return text.String()
}
