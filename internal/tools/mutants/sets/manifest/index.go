package main

import "sort"

// span is the part of a batch that has not been cut: the offsets from first up
// to end, in the record at position.
type span struct {
	first, end       int64
	segment          *segment
	position, length int64
}

// index finds the messages of one queue.
type index struct {
	spans   []span
	low     int64
	visible int64 // Readers see the offsets below this one.
}

// next returns the offset that the next message gets.
func (q *index) next() int64 {
	if len(q.spans) == 0 {
		return q.low
	}
	return q.spans[len(q.spans)-1].end
}

// find returns the number of the first span that ends above offset.
func (q *index) find(offset int64) int {
	return sort.Search(len(q.spans), func(i int) bool { return q.spans[i].end > offset })
}

// apply takes in a record of segment g.
func (q *index) apply(g *segment, e entry) {
	if e.count == 0 {
		q.cut(e.first)
		return
	}
	end := e.first + int64(e.count)
	q.spans = append(q.spans, span{first: e.first, end: end, segment: g, position: e.position, length: e.length})
}

func (q *index) cut(end int64) {
	kept := q.find(end)
	if kept < len(q.spans) && q.spans[kept].first < end {
		q.spans[kept].end = end
		kept++
	}
	q.spans = q.spans[:kept]
	q.visible = min(q.visible, end)
}

// lowFrom returns the queue's lowest offset without the segments before id.
func (q *index) lowFrom(id int64) int64 {
	for _, p := range q.spans {
		if p.segment.id >= id {
			return p.first
		}
	}
	return q.next()
}

// advance forgets the messages below low, which is not inside a span.
func (q *index) advance(low int64) {
	q.spans = q.spans[q.find(low):]
	q.low = low
	q.visible = max(q.visible, low)
}

// dense reports whether the spans run from low without a gap or an overlap. It
// holds only after the whole log is replayed, since a later record may cut a
// batch whose predecessors have expired.
func (q *index) dense() bool {
	next := q.low
	for _, p := range q.spans {
		if p.first != next {
			return false
		}
		next = p.end
	}
	return true
}
