package refstore_test

import (
	"fmt"
	"log"
	"os"

	"example.com/commitlab/refstore"
)

func Example() {
	dir, err := os.MkdirTemp("", "store")
	if err != nil {
		log.Panic(err)
	}
	defer os.RemoveAll(dir)

	s, err := refstore.Open(dir, refstore.Options{Flush: refstore.SyncFlush})
	if err != nil {
		log.Panic(err)
	}
	for _, tag := range []string{"placed", "paid", "shipped"} {
		if _, err := s.Append("orders", 0, refstore.Message{Body: []byte("order 17"), Tag: tag}); err != nil {
			log.Panic(err)
		}
	}

	var page refstore.Page
	if err := s.Read(refstore.Query{Topic: "orders", Tags: []string{"paid", "shipped"}}, &page); err != nil {
		log.Panic(err)
	}
	for _, record := range page.Records {
		fmt.Printf("%d: %s %s\n", record.Offset, record.Body, record.Properties.Tag())
	}
	if err := s.Close(); err != nil {
		log.Panic(err)
	}
	// Output:
	// 1: order 17 paid
	// 2: order 17 shipped
}

func ExampleStore_CommitOffset() {
	dir, err := os.MkdirTemp("", "store")
	if err != nil {
		log.Panic(err)
	}
	defer os.RemoveAll(dir)

	// Each run appends two messages and reads one, going on where the run before stopped.
	for run := range 2 {
		s, err := refstore.Open(dir, refstore.Options{})
		if err != nil {
			log.Panic(err)
		}
		batch := []refstore.Message{{Body: fmt.Append(nil, "order ", 2*run)}, {Body: fmt.Append(nil, "order ", 2*run+1)}}
		if _, err := s.AppendBatch("orders", 0, batch); err != nil {
			log.Panic(err)
		}

		offset, _, err := s.CommittedOffset("billing", "orders", 0)
		if err != nil {
			log.Panic(err)
		}
		var page refstore.Page
		if err := s.Read(refstore.Query{Topic: "orders", Offset: offset, MaxMessages: 1}, &page); err != nil {
			log.Panic(err)
		}
		fmt.Printf("run %d reads %s\n", run, page.Records[0].Body)
		if err := s.CommitOffset("billing", "orders", 0, page.Next); err != nil {
			log.Panic(err)
		}

		if err := s.Close(); err != nil {
			log.Panic(err)
		}
	}
	// Output:
	// run 0 reads order 0
	// run 1 reads order 1
}
