package property_test

import (
	"fmt"
	"slices"

	"example.com/commitlab/property"
	"example.com/commitlab/property/replay"
	"example.com/commitlab/store"
)

// A timeline is a history written by hand. Each letter is a message, an append is
// known by its first letter, and all go to queue 0 unless said otherwise.
type timeline = []property.Event

var twoQueues = []store.Topic{{Name: "t", Queues: 2}}

func rules(promise store.Promise, claims ...store.Claim) property.Rules {
	return property.Rules{Promise: promise, Claims: claims, Topics: twoQueues}
}

func concat(parts ...timeline) timeline { return slices.Concat(parts...) }

var (
	synced        = timeline{{Kind: property.Synced}}
	closed        = timeline{{Kind: property.Closed}}
	killed        = timeline{{Kind: property.Killed}}
	cut           = timeline{{Kind: property.PowerCut}}
	cutFailedSync = timeline{{Kind: property.PowerCut, LostFailedSync: true}}
	syncFailed    = timeline{{Kind: property.SyncFailed}}
	writeFailed   = timeline{{Kind: property.WriteFailed}}
	damaged       = timeline{{Kind: property.Damaged}}
)

func letter(name rune) property.Message {
	return property.Fingerprint(store.Message{Body: fmt.Append(nil, "message ", name), Tag: []byte("tag")})
}

func sentBy(producer, queue int, letters string) timeline {
	e := property.Event{Kind: property.Sent, Append: int(letters[0]), Producer: producer, Queue: queue}
	for _, name := range letters {
		e.Messages = append(e.Messages, letter(name))
	}
	return timeline{e}
}

func sent(letters string) timeline { return sentBy(0, 0, letters) }

func answered(first rune, offset int64) timeline {
	return timeline{{Kind: property.Acknowledged, Append: int(first), Offset: offset}}
}

func acked(letters string, offset int64) timeline {
	return concat(sent(letters), answered(rune(letters[0]), offset))
}

func refused(letters string) timeline {
	return append(sent(letters), property.Event{Kind: property.Refused, Append: int(letters[0])})
}

func seen(name rune, offset int64) timeline {
	return timeline{{Kind: property.Seen, Offset: offset, CRC: letter(name).CRC}}
}

func expiring(before int64) timeline {
	return timeline{{Kind: property.Expiring, Before: []int64{before, 0}}}
}

func openFailed(detail string) timeline { return timeline{{Kind: property.OpenFailed, Detail: detail}} }

// holding is a queue that serves letters from an offset on. A dot is an offset that it skips.
func holding(from int64, letters string) property.Queue {
	q := property.Queue{Min: from, Max: from + int64(len(letters))}
	for i, name := range letters {
		if name != '.' {
			q.Served = append(q.Served, property.Served{Offset: from + int64(i), Message: letter(name)})
		}
	}
	return q
}

func failing(q property.Queue) property.Queue {
	q.Error = "bad checksum"
	return q
}

func retagged(q property.Queue) property.Queue {
	q.Served[0].Tag = "torn"
	return q
}

func recoveredAs(first, second property.Queue) timeline {
	return timeline{{Kind: property.Recovered, Queues: []property.Queue{first, second}}}
}

func recoveredWith(q property.Queue) timeline { return recoveredAs(q, property.Queue{}) }

func recovered(letters string) timeline { return recoveredWith(holding(0, letters)) }

func scanned(from int64, letters string) timeline {
	return timeline{{Kind: property.Scanned, Queues: []property.Queue{holding(from, letters), {}}}}
}

func misindexed(recovery timeline) timeline {
	recovery[0].Index = &replay.Mismatch{Kind: "wrong-field", File: "consumequeue/t/0/0", Offset: 20, Message: "the size differs"}
	return recovery
}
