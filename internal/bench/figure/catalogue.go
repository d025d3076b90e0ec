package figure

import benchresult "example.com/commitlab/internal/bench/result"

// All lists every figure, in the order of the columns. Add a new one at the end,
// because a script may read result.csv by position. A figure needs a variable of its
// own only if other code picks it out.
var All = []*Figure{
	Throughput,
	RatioToRaw,
	{Column: "messages", ofRun: func(r *run) float64 { return float64(r.Messages) }},
	{Column: "payload_bytes", ofRun: func(r *run) float64 { return float64(r.PayloadBytes) }},
	{Column: "seconds", ofRun: func(r *run) float64 { return r.Seconds }},
	AppendP50,
	AppendP99,
	AppendP999,
	{
		Title: "Max", Heading: "max", Column: "append_max_ns",
		Group: Append, Unit: nanoseconds,
		ofRun:  func(r *run) float64 { return float64(r.AppendNS.Max) },
		ofCase: func(s *summary) *estimate { return highest(s.AppendNS) },
	},
	// Flat out, an append is due when it starts, so service time equals append latency.
	{
		Heading: "service p50", Column: "service_p50_ns",
		Group: Delivery, Unit: nanoseconds, PacedOnly: true,
		ofRun:  func(r *run) float64 { return float64(r.ServiceNS.P50) },
		ofCase: func(s *summary) *estimate { return p50(s.ServiceNS) },
	},
	{
		Title: "Service p99", Heading: "p99", Column: "service_p99_ns", GoUnit: "service-p99-ns",
		Group: Delivery, Unit: nanoseconds, PacedOnly: true,
		ofRun:  func(r *run) float64 { return float64(r.ServiceNS.P99) },
		ofCase: func(s *summary) *estimate { return p99(s.ServiceNS) },
	},
	{
		Heading: "end-to-end p50", Column: "end_to_end_p50_ns",
		Group: Delivery, Unit: nanoseconds,
		ofRun:  func(r *run) float64 { return float64(orZero(r.EndToEndNS).P50) },
		ofCase: func(s *summary) *estimate { return p50(s.EndToEndNS) },
	},
	EndToEndP99,
	EndToEndP999,
	{
		Title: "Runs",
		Group: Instrument, Unit: wholeNumber,
		ofCase: func(s *summary) *estimate { return exactly(float64(s.Runs)) },
	},
	{
		Title: "Latencies taken",
		Group: Instrument, Unit: wholeNumber,
		ofCase: func(s *summary) *estimate { return exactly(float64(orZero(s.AppendNS).Count)) },
	},
	{
		Title: "Clamped",
		Group: Instrument, Unit: wholeNumber,
		ofCase: func(s *summary) *estimate { return exactly(float64(s.Clamped())) },
	},
	{
		Title: "Pacer late p50", Heading: "pacer late p50",
		Group: Instrument, Unit: nanoseconds,
		ofCase: func(s *summary) *estimate { return p50(s.PacerLateNS) },
	},
	{
		Title: "Pacer late p99", Heading: "p99", Column: "pacer_late_p99_ns",
		Group: Instrument, Unit: nanoseconds,
		ofRun:  func(r *run) float64 { return float64(orZero(r.PacerLateNS).P99) },
		ofCase: func(s *summary) *estimate { return p99(s.PacerLateNS) },
	},
	{
		Title: "Pacer late max",
		Group: Instrument, Unit: nanoseconds,
		ofCase: func(s *summary) *estimate { return highest(s.PacerLateNS) },
	},
	{
		Title: "CPU a message", Heading: "CPU/message",
		Group: Cost, Unit: nanoseconds,
		ofRun:   func(r *run) float64 { return r.CPUSeconds * 1e9 / float64(r.Messages) },
		savedIn: func(s *summary) **estimate { return &s.CPUNSPerMessage },
	},
	Memory,
	{Column: "cpu_seconds", ofRun: func(r *run) float64 { return r.CPUSeconds }},
	{Column: "written_bytes", ofRun: func(r *run) float64 { return float64(r.WrittenBytes) }},
	{
		Title: "Written per byte", Heading: "written/payload",
		Group: Cost, Unit: number,
		ofRun:   func(r *run) float64 { return float64(r.DeviceBytes) / float64(r.PayloadBytes) },
		savedIn: func(s *summary) **estimate { return &s.WrittenPerPayloadByte },
	},
	{
		Title: "Syncs a message", Heading: "syncs/message",
		Group: Cost, Unit: number,
		ofCase: func(s *summary) *estimate { return ifCounted(s.SyncsPerMessage) },
	},
	BacklogDrain,
	ColdRead,
	{
		Heading: "create", Column: "create_ns",
		Group: Cost, Unit: nanoseconds,
		ofRun:   func(r *run) float64 { return float64(r.CreateNS) },
		savedIn: func(s *summary) **estimate { return &s.CreateNS },
	},
	Payload,
	OpenAfterKill,
	OpenAfterClose,
	{Column: "device_bytes", ofRun: func(r *run) float64 { return float64(r.DeviceBytes) }},
	Settled,
	Burst,
}

// The figures that a gate, a ranking, a chart or a target picks out.
var (
	Throughput = &Figure{
		Title: "Throughput", Heading: "messages/s", Column: "messages_per_second", GoUnit: "msgs/s",
		Group: Speed, Unit: perSecond, HigherIsBetter: true, ShowInterval: true,
		ofRun:   func(r *run) float64 { return orZero(r.MessagesPerSecond) },
		savedIn: func(s *summary) **estimate { return &s.MessagesPerSecond },
	}
	Settled = &Figure{
		Title: "Settled throughput", Heading: "settled/s", Column: "settled_messages_per_second", GoUnit: "settled-msgs/s",
		Group: Speed, Unit: perSecond, HigherIsBetter: true, ShowInterval: true,
		ofRun:   func(r *run) float64 { return orZero(r.Sustained).MessagesPerSecond },
		savedIn: func(s *summary) **estimate { return &s.SettledMessagesPerSecond },
	}
	Burst = &Figure{
		Title: "First second", Heading: "burst/s", Column: "burst_messages_per_second", GoUnit: "burst-msgs/s",
		Group: Speed, Unit: perSecond, HigherIsBetter: true,
		ofRun:   func(r *run) float64 { return orZero(r.Sustained).BurstMessagesPerSecond },
		savedIn: func(s *summary) **estimate { return &s.BurstMessagesPerSecond },
	}
	RatioToRaw = &Figure{
		Title: "Of raw", Heading: "of raw",
		Group: Speed, Unit: share, HigherIsBetter: true,
		ofCase: func(s *summary) *estimate { return s.RatioToRaw },
	}
	AppendP50 = &Figure{
		Title: "Append p50", Heading: "append p50", Column: "append_p50_ns", GoUnit: "append-p50-ns",
		Group: Append, Unit: nanoseconds,
		ofRun:  func(r *run) float64 { return float64(r.AppendNS.P50) },
		ofCase: func(s *summary) *estimate { return p50(s.AppendNS) },
	}
	AppendP99 = &Figure{
		Title: "Append p99", Heading: "p99", Column: "append_p99_ns", GoUnit: "append-p99-ns",
		Group: Append, Unit: nanoseconds,
		ofRun:  func(r *run) float64 { return float64(r.AppendNS.P99) },
		ofCase: func(s *summary) *estimate { return p99(s.AppendNS) },
	}
	AppendP999 = &Figure{
		Title: "p99.9", Heading: "p99.9", Column: "append_p999_ns", GoUnit: "append-p999-ns",
		Group: Append, Unit: nanoseconds,
		ofRun:  func(r *run) float64 { return float64(r.AppendNS.P999) },
		ofCase: func(s *summary) *estimate { return p999(s.AppendNS) },
	}
	EndToEndP99 = &Figure{
		Title: "End-to-end p99", Heading: "p99", Column: "end_to_end_p99_ns", GoUnit: "end-to-end-p99-ns",
		Group: Delivery, Unit: nanoseconds,
		ofRun:  func(r *run) float64 { return float64(orZero(r.EndToEndNS).P99) },
		ofCase: func(s *summary) *estimate { return p99(s.EndToEndNS) },
	}
	EndToEndP999 = &Figure{
		Heading: "p99.9",
		Group:   Delivery, Unit: nanoseconds,
		ofCase: func(s *summary) *estimate { return p999(s.EndToEndNS) },
	}
	Memory = &Figure{
		Title: "Memory", Heading: "anon memory", Column: "anon_rss_bytes", GoUnit: "anon-rss-B",
		Group: Cost, Unit: byteSize,
		ofRun:   func(r *run) float64 { return float64(r.AnonRSSBytes) },
		savedIn: func(s *summary) **estimate { return &s.AnonRSSBytes },
	}
	BacklogDrain = &Figure{
		Title: "Backlog drain", Heading: "backlog read/s", Column: "backlog_messages_per_second", GoUnit: "backlog-msgs/s",
		Group: Recovery, Unit: perSecond, HigherIsBetter: true, ShowInterval: true,
		ofRun:   func(r *run) float64 { return orZero(r.Backlog).MessagesPerSecond },
		savedIn: func(s *summary) **estimate { return &s.DrainMessagesPerSecond },
	}
	ColdRead = &Figure{
		Title: "Cold read", Heading: "cold read/s", Column: "cold_read_messages_per_second", GoUnit: "cold-msgs/s",
		Group: Recovery, Unit: perSecond, HigherIsBetter: true, ShowInterval: true,
		ofRun:   func(r *run) float64 { return orZero(r.ColdRead).MessagesPerSecond },
		savedIn: func(s *summary) **estimate { return &s.ColdReadMessagesPerSecond },
	}
	Payload = &Figure{
		Title: "Data in a run", Heading: "payload/run",
		Group: Cost, Unit: byteSize,
		ofRun:   func(r *run) float64 { return float64(r.PayloadBytes) },
		savedIn: func(s *summary) **estimate { return &s.PayloadBytes },
	}
	OpenAfterKill = &Figure{
		Title: "Open after a kill", Heading: "open after kill", Column: "open_after_kill_ns", GoUnit: "open-after-kill-ns",
		Group: Recovery, Unit: nanoseconds, ShowInterval: true,
		ofRun:   func(r *run) float64 { return float64(r.OpenAfterKillNS) },
		savedIn: func(s *summary) **estimate { return &s.OpenAfterKillNS },
	}
	OpenAfterClose = &Figure{
		Title: "Open after a close", Heading: "open after close", Column: "open_after_close_ns", GoUnit: "open-after-close-ns",
		Group: Recovery, Unit: nanoseconds, ShowInterval: true,
		ofRun:   func(r *run) float64 { return float64(r.OpenAfterCloseNS) },
		savedIn: func(s *summary) **estimate { return &s.OpenAfterCloseNS },
	}
)

func orZero[T any](pointer *T) (value T) {
	if pointer != nil {
		value = *pointer
	}
	return value
}

// exactly is an estimate for a figure that has one value for a whole case.
func exactly(value float64) *estimate { return &estimate{Median: value} }

func ifCounted(value *float64) *estimate {
	if value == nil {
		return nil
	}
	return exactly(*value)
}

func p50(l *benchresult.LatencySummary) *estimate {
	if l == nil {
		return nil
	}
	return &l.P50
}

func p99(l *benchresult.LatencySummary) *estimate {
	if l == nil {
		return nil
	}
	return &l.P99
}

func p999(l *benchresult.LatencySummary) *estimate {
	if l == nil {
		return nil
	}
	return &l.P999
}

func highest(l *benchresult.LatencySummary) *estimate {
	if l == nil {
		return nil
	}
	return exactly(float64(l.Max))
}
