package refstore

import (
	"slices"

	"example.com/commitlab/refstore/internal/format"
)

// A filter picks records by tag. Tag codes spare it most records, and the tags
// themselves decide, so codes that collide do no harm.
type filter struct {
	tags     []string
	codes    []int64 // nil if the queue's tag codes cannot be relied on
	untagged bool    // an entry without a tag may be an inner batch of mixed tags
}

func (p *Page) newFilter(q *queue, tags []string) filter {
	f := filter{tags: tags, untagged: q.topic.queueType == BatchQueue}
	if len(tags) > 0 && q.topic.name != format.ScheduleTopic && q.audit(&p.entries) == nil {
		p.tagCodes = p.tagCodes[:0]
		for _, tag := range tags {
			p.tagCodes = append(p.tagCodes, format.TagCode(tag))
		}
		f.codes = p.tagCodes
	}
	return f
}

func (f *filter) mayMatch(e format.Entry) bool {
	return f.codes == nil || e.HasExtAddress() || f.untagged && e.TagCode == 0 || slices.Contains(f.codes, e.TagCode)
}

func (f *filter) matches(r *format.Record) bool {
	if len(f.tags) == 0 {
		return true
	}
	tag := format.Lookup(r.Properties, format.Tags)
	if tag != nil || !r.InnerBatch() {
		return f.wants(tag)
	}
	for body := r.Body; ; {
		item, rest, ok := format.CutItem(body)
		if !ok {
			return false
		}
		if f.wants(format.Lookup(item.Properties, format.Tags)) {
			return true
		}
		body = rest
	}
}

func (f *filter) wants(tag []byte) bool {
	return slices.ContainsFunc(f.tags, func(wanted string) bool { return wanted == string(tag) })
}
