package main

import (
	"context"
	"encoding/json"
	"fmt"
	"strconv"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/nats-io/nuid"

	"example.com/commitlab/store"
)

// A stream's sequence numbers start at 1, so each is its message's offset plus 1.

const (
	maxAtomicBatch  = 1000 // the server's limit
	messagesPerRead = 1024
	bytesPerRead    = 4 << 20
	// lateAnswer gives a failed stream the chance to acknowledge, and be judged for it.
	lateAnswer = 50 * time.Millisecond
)

func (s *streams) Append(queue int, messages []store.Message) (int64, error) {
	return s.StartAppend(queue, messages)()
}

// StartAppend keeps a queue's appends in order, because they all go through one connection.
func (s *streams) StartAppend(queue int, messages []store.Message) func() (int64, error) {
	q, count := &s.queues[queue], int64(len(messages))
	answers, err := s.send(q, messages)
	return func() (int64, error) {
		if err != nil {
			return 0, err
		}
		var last uint64
		for _, answer := range answers {
			last, err = q.await(answer)
			if err != nil {
				return 0, err
			}
		}
		return int64(last) - count, nil
	}
}

// await returns the acknowledged sequence number. The server deliberately sends
// no answer after an I/O error, so the wait is cut short once it has logged one.
func (q *queueStream) await(answer jetstream.PubAckFuture) (uint64, error) {
	failed := q.writable.Done()
	var giveUp <-chan time.Time
	for {
		select {
		case ack := <-answer.Ok():
			return ack.Sequence, nil
		case err := <-answer.Err():
			return 0, err
		case <-failed:
			failed, giveUp = nil, time.After(lateAnswer)
		case <-giveUp:
			return 0, fmt.Errorf("no answer: %w", context.Cause(q.writable))
		}
	}
}

// send publishes without waiting. An atomic batch gets one answer, at its end.
func (s *streams) send(q *queueStream, messages []store.Message) ([]jetstream.PubAckFuture, error) {
	batchID := ""
	if s.atomicBatches && len(messages) > maxAtomicBatch {
		return nil, fmt.Errorf("an atomic batch holds at most %d messages, and this has %d: set allow_atomic=false", maxAtomicBatch, len(messages))
	}
	if s.atomicBatches && len(messages) > 1 {
		batchID = nuid.Next()
	}
	var answers []jetstream.PubAckFuture
	q.sending.Lock()
	defer q.sending.Unlock()
	for i, m := range messages {
		msg := &nats.Msg{Subject: q.name, Data: m.Encode(nil)}
		if batchID != "" {
			msg.Header = nats.Header{server.JSBatchId: {batchID}, server.JSBatchSeq: {strconv.Itoa(i + 1)}}
			if i < len(messages)-1 {
				if err := q.client.Conn().PublishMsg(msg); err != nil {
					return nil, err
				}
				continue
			}
			msg.Header.Set(server.JSBatchCommit, "1")
		}
		answer, err := q.client.PublishMsgAsync(msg, jetstream.WithRetryAttempts(0))
		if err != nil {
			return nil, err
		}
		answers = append(answers, answer)
	}
	return answers, nil
}

// Read uses a direct get, which leaves no consumer's state in the folder.
func (s *streams) Read(queue int, from int64, visit func(int64, store.Message)) error {
	q := &s.queues[queue]
	request, err := json.Marshal(server.JSApiMsgGetRequest{Seq: uint64(from) + 1, Batch: messagesPerRead, MaxBytes: bytesPerRead})
	if err != nil {
		return err
	}
	conn := q.client.Conn()
	inbox, err := conn.SubscribeSync(conn.NewInbox())
	if err != nil {
		return err
	}
	defer inbox.Unsubscribe() //nolint:errcheck // it fails only on a closed connection
	if err := conn.PublishRequest(fmt.Sprintf(server.JSDirectMsgGetT, q.name), inbox.Subject, request); err != nil {
		return err
	}
	for {
		msg, err := inbox.NextMsg(requestTimeout)
		if err != nil {
			return err
		}
		switch status := msg.Header.Get("Status"); status {
		case "":
		case "204", "404": // the end of the batch, or no message at all
			return nil
		default:
			return fmt.Errorf("direct get: %s %s", status, msg.Header.Get("Description"))
		}
		sequence, err := strconv.ParseInt(msg.Header.Get(server.JSSequence), 10, 64)
		if err != nil {
			return err
		}
		m, err := store.DecodeMessage(msg.Data)
		if err != nil {
			return fmt.Errorf("sequence %d: %w", sequence, err)
		}
		visit(sequence-1, m)
	}
}

func (s *streams) lookUp(queue int) (jetstream.Stream, error) {
	s.api <- struct{}{}
	defer func() { <-s.api }()
	return s.queues[queue].client.Stream(context.Background(), s.queues[queue].name)
}

func (s *streams) Bounds(queue int) (low, end int64, err error) {
	stream, err := s.lookUp(queue)
	if err != nil {
		return 0, 0, err
	}
	// The server lists lost messages only among the details.
	s.api <- struct{}{}
	info, err := stream.Info(context.Background(), jetstream.WithDeletedDetails(true))
	<-s.api
	if err != nil {
		return 0, 0, err
	}
	state := info.State
	// This is how JetStream reports damage. It counts the bytes of a torn tail here too,
	// but names no message for those.
	if state.Lost != nil && len(state.Lost.Msgs) > 0 {
		err = fmt.Errorf("the server reports %d messages lost, from sequence %d on", len(state.Lost.Msgs), state.Lost.Msgs[0])
	}
	// A stream that has never held a message starts at 0.
	return int64(max(state.FirstSeq, 1)) - 1, int64(state.LastSeq), err
}

func (s *streams) Expire(before []int64) error {
	for queue, limit := range before {
		stream, err := s.lookUp(queue)
		if err != nil {
			return err
		}
		state := stream.CachedInfo().State
		if keepFrom := min(uint64(max(limit, 0)), state.LastSeq) + 1; keepFrom > max(state.FirstSeq, 1) {
			if err := stream.Purge(context.Background(), jetstream.WithPurgeSequence(keepFrom)); err != nil {
				return err
			}
		}
	}
	return nil
}
