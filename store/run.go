package store

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"sync/atomic"

	"example.com/commitlab/store/protocol"
)

// runner is what the threads of one run share.
type runner struct {
	protocol.Run
	store    Store
	events   *lineWriter
	records  []protocol.Record
	messages []Message    // one for each record
	arrivals *arrivals    // nil unless consumers depend on producers to wake them
	tasks    *maintenance // nil unless the run has any
	startNS  int64
	failure  atomic.Pointer[error] // the first error, which stops the producers
}

func run(s Store, queues int, request protocol.Run, events *lineWriter) (startNS, endNS int64, err error) {
	r := &runner{Run: request, store: s, events: events}
	if err := r.load(queues); err != nil {
		return 0, 0, err
	}
	if _, dispatches := s.(Dispatcher); !dispatches && len(r.Consumers) > 0 {
		r.arrivals = newArrivals(queues)
	}
	if len(r.Maintenance) > 0 || r.Retention != nil {
		r.tasks = newMaintenance()
	}
	logs, err := openTimings(request)
	if err != nil {
		return 0, 0, err
	}
	producing, stopProducing := context.WithCancel(context.Background())
	defer stopProducing()

	var producers, consumers, maintainer sync.WaitGroup
	r.startNS = now()
	for i, consumer := range r.Consumers {
		consumers.Go(func() { r.consume(producing, consumer, logs[len(r.Producers)+i]) })
	}
	if r.tasks != nil {
		maintainer.Go(func() { r.fail(r.maintain()) })
	}
	for i := range r.Producers {
		producers.Go(func() { r.fail(r.produce(i, logs[i])) })
	}
	producers.Wait()
	if r.tasks != nil {
		r.tasks.producersDone()
		maintainer.Wait()
	}
	if !r.Lag {
		r.fail(quiesce(s))
	}
	endNS = now()
	stopProducing()
	consumers.Wait()
	r.fail(closeTimings(logs))
	if failure := r.failure.Load(); failure != nil {
		return 0, 0, *failure
	}
	return r.startNS, endNS, nil
}

func (r *runner) fail(err error) {
	if err != nil {
		r.failure.CompareAndSwap(nil, &err)
	}
}

// load reads the run's files and checks them, so that the timed path need not.
func (r *runner) load(queues int) error {
	for i, consumer := range r.Consumers {
		if len(consumer.From) != len(consumer.Queues) {
			return fmt.Errorf("consumer %d has %d offsets for %d queues", i, len(consumer.From), len(consumer.Queues))
		}
		for _, queue := range consumer.Queues {
			if queue < 0 || queue >= queues {
				return fmt.Errorf("consumer %d: there is no queue %d", i, queue)
			}
		}
	}
	if err := checkMaintenance(r.Run, queues); err != nil {
		return err
	}
	for i, producer := range r.Producers {
		if _, pipelines := r.store.(Pipeliner); producer.InFlight > 1 && !pipelines {
			return fmt.Errorf("producer %d is to have %d appends in flight, but the store is no store.Pipeliner", i, producer.InFlight)
		}
	}
	if len(r.Producers) == 0 {
		return nil
	}
	ops, opsErr := os.ReadFile(r.Ops)
	data, dataErr := os.ReadFile(r.Data)
	if err := errors.Join(opsErr, dataErr); err != nil {
		return err
	}
	if err := r.decode(ops, data, queues); err != nil {
		return fmt.Errorf("%s: %w", r.Ops, err)
	}
	return nil
}

func (r *runner) decode(ops, data []byte, queues int) (err error) {
	r.records, err = protocol.DecodeRecords(ops)
	if err != nil {
		return err
	}
	r.messages = make([]Message, len(r.records))
	for i, record := range r.records {
		var parts [3][]byte
		for j, span := range [...]protocol.Span{record.Body, record.Tag, record.Key} {
			end := int64(span.Start) + int64(span.Length)
			if end > int64(len(data)) {
				return fmt.Errorf("record %d reaches byte %d of a data file of %d", i, end, len(data))
			}
			parts[j] = data[span.Start:end:end]
		}
		if int64(record.Queue) >= int64(queues) {
			return fmt.Errorf("record %d: there is no queue %d", i, record.Queue)
		}
		if r.Stamp && len(parts[0]) < protocol.StampSize {
			return fmt.Errorf("record %d: a body of %d bytes has no room for a stamp", i, len(parts[0]))
		}
		r.messages[i] = Message{Body: parts[0], Tag: parts[1], Key: parts[2]}
	}
	for i, p := range r.Producers {
		inFile := p.First >= 0 && p.Records >= 0 && p.Records <= len(r.records)-p.First
		if !inFile || p.Records == 0 && p.Appends > 0 {
			return fmt.Errorf("producer %d wants %d records from record %d, of %d", i, p.Records, p.First, len(r.records))
		}
		for at, end := p.First, p.First+p.Records; at < end; at += int(r.records[at].Count) {
			if count := r.records[at].Count; count == 0 || int64(count) > int64(end-at) {
				return fmt.Errorf("record %d: a count of %d does not fit producer %d", at, count, i)
			}
		}
	}
	return nil
}
