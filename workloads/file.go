package workloads

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/agnivade/levenshtein"
	"go.yaml.in/yaml/v3"

	"example.com/commitlab/internal/text/units"
	"example.com/commitlab/store"
)

// flatOutRate is what OpenMessaging Benchmark files write for "no limit".
const flatOutRate = 10_000_000

// file is a workload being read, with the keys that are not fields of one.
type file struct {
	Workload
	path  string
	lines map[string]int // where each key was

	producersPerTopic int
	payloadFile       string
	randomized        bool
	randomShare       float64
	pool              int
}

func newFile(path string) *file {
	return &file{path: path, lines: map[string]int{}, Workload: Workload{
		LogFileBytes: 128 << 20, BatchSizes: []int{1}, Keys: NoKeys, RandomShare: 1, BodyPool: 1024,
		FindRate: true, Warmup: time.Minute, DrainRatio: 1,
	}}
}

func (f *file) keys() map[string]setter {
	return map[string]setter{
		// The OpenMessaging Benchmark's.
		"name":                      into(&f.Name, text[string]),
		"topics":                    into(&f.Topics, whole[int]),
		"partitionsPerTopic":        into(&f.QueuesPerTopic, whole[int]),
		"keyDistributor":            into(&f.Keys, text[Keys]),
		"messageSize":               into(&f.Sizes, listOf(sizeRange)),
		"payloadFile":               into(&f.payloadFile, text[string]),
		"useRandomizedPayloads":     into(&f.randomized, boolean),
		"randomBytesRatio":          into(&f.randomShare, number),
		"randomizedPayloadPoolSize": into(&f.pool, whole[int]),
		"producersPerTopic":         into(&f.producersPerTopic, whole[int]),
		"producerRate":              f.setRate,
		"subscriptionsPerTopic":     into(&f.ConsumerGroups, whole[int]),
		"consumerPerSubscription":   into(&f.ConsumersPerGroup, whole[int]),
		"consumerBacklogSizeGB":     into(&f.BacklogBytes, inUnitsOf[int64](1<<30, 1<<50)),
		"backlogDrainRatio":         into(&f.DrainRatio, number),
		"warmupDurationMinutes":     into(&f.Warmup, inUnitsOf(time.Minute, maxDuration)),
		"testDurationMinutes":       into(&f.Duration, inUnitsOf(time.Minute, maxDuration)),
		// Those of Redpanda's and AutoMQ's forks.
		"sampleRateMillis":       f.ignored("sampleRateMillis", "it only steers reporting"),
		"logIntervalMillis":      f.ignored("logIntervalMillis", "it only steers reporting"),
		"randomTopicNames":       f.ignored("randomTopicNames", "each run has a new store"),
		"producerRateList":       unsupported("give one producerRate, or use --sweep rate="),
		"partitionsPerTopicList": unsupported("give one partitionsPerTopic for all topics"),
		"producersPerTopicList":  unsupported("give one producersPerTopic for all topics"),
		// Ours.
		"description":   into(&f.Description, text[string]),
		"promise":       into(&f.Promise, text[store.Promise]),
		"batchTopics":   into(&f.BatchTopics, whole[int]),
		"logFileSize":   into(&f.LogFileBytes, byteCount),
		"producers":     into(&f.Producers, whole[int]),
		"batchSize":     into(&f.BatchSizes, listOf(whole[int])),
		"tags":          into(&f.Tags, listOf(text[string])),
		"skew":          into(&f.Skew, number),
		"warmup":        into(&f.Warmup, duration),
		"duration":      into(&f.Duration, duration),
		"messages":      into(&f.Messages, whole[int64]),
		"historySize":   into(&f.HistoryBytes, byteCount),
		"inFlight":      into(&f.InFlight, whole[int]),
		"retentionSize": into(&f.RetentionBytes, byteCount),
		"coldRead":      into(&f.ColdRead, boolean),
		"reopen":        into(&f.Reopen, boolean),
	}
}

func (f *file) ignored(key, why string) setter {
	return func(*yaml.Node) error {
		f.Notes = append(f.Notes, key+" is ignored: "+why)
		return nil
	}
}

func unsupported(advice string) setter {
	return func(*yaml.Node) error { return errors.New("it is not supported; " + advice) }
}

func (f *file) read(root *yaml.Node) error { return readKeys(root, f.keys(), f.lines) }

// readKeys hands each value of a mapping to its key's setter, and records the
// keys' lines. A key with no value counts as absent.
func readKeys(mapping *yaml.Node, setters map[string]setter, lines map[string]int) error {
	for pair := range slices.Chunk(mapping.Content, 2) {
		key, value := pair[0].Value, resolved(pair[1])
		set, known := setters[key]
		if !known {
			quoted := fmt.Sprintf("%.60q", key)
			lines[quoted] = pair[0].Line
			return &keyError{quoted, "unknown key" + suggestion(key, slices.Sorted(maps.Keys(setters)))}
		}
		if isNull(value) {
			continue
		}
		earlier := lines[key]
		lines[key] = pair[0].Line
		if earlier > 0 {
			return &keyError{key, fmt.Sprintf("already set on line %d", earlier)}
		}
		if err := set(value); err != nil {
			return &keyError{key, err.Error()}
		}
	}
	return nil
}

func suggestion(key string, known []string) string {
	distance := func(to string) int { return levenshtein.ComputeDistance(strings.ToLower(key), strings.ToLower(to)) }
	nearest := slices.MinFunc(known, func(a, b string) int { return distance(a) - distance(b) })
	if distance(nearest) <= max(2, len(nearest)/3) {
		return "; did you mean " + nearest + "?"
	}
	return "; the keys are " + strings.Join(known, ", ")
}

func (f *file) setRate(node *yaml.Node) (err error) {
	if node.Value == "max" {
		f.FindRate = false
		return nil
	}
	f.Rate, err = units.ParseCount(strings.ReplaceAll(node.Value, "_", ""))
	if err != nil {
		return notA(node, "a rate such as 5000, 50k, 1.5M or max")
	}
	f.FindRate = f.Rate == 0
	if f.Rate == flatOutRate {
		f.Rate = 0
		f.Notes = append(f.Notes, fmt.Sprintf("producerRate %d is taken to mean flat out", flatOutRate))
	}
	return nil
}

// finish works out the keys that depend on each other, and checks the whole.
func (f *file) finish() error {
	has := func(key string) bool { return f.lines[key] > 0 }
	for _, pair := range [][2]string{
		{"producers", "producersPerTopic"}, {"warmup", "warmupDurationMinutes"}, {"duration", "testDurationMinutes"},
	} {
		if has(pair[0]) && has(pair[1]) {
			return &keyError{pair[0], fmt.Sprintf("%s on line %d says the same; keep one", pair[1], f.lines[pair[1]])}
		}
	}
	for _, key := range []string{"topics", "partitionsPerTopic", "messageSize"} {
		if !has(key) {
			return &keyError{key, "it is missing"}
		}
	}
	if has("producersPerTopic") {
		if err := within("producersPerTopic", f.producersPerTopic, 1, maxProducers); err != nil {
			return err
		}
		f.Producers, f.ProducersKeepToTopics = f.producersPerTopic*f.Topics, true
	} else if !has("producers") {
		return errors.New("neither producers nor producersPerTopic is set")
	}
	if has("duration") && !has("warmup") && !has("warmupDurationMinutes") {
		f.Warmup = min(f.Duration, time.Minute)
	}
	if f.Name == "" {
		f.Name = strings.TrimSuffix(filepath.Base(f.path), filepath.Ext(f.path))
	}
	if err := f.chooseBodies(); err != nil {
		return err
	}
	return f.Check()
}

func (f *file) chooseBodies() error {
	if f.pool != 0 {
		f.BodyPool = f.pool
	}
	if f.randomized || f.lines["randomBytesRatio"] > 0 && f.payloadFile == "" {
		f.RandomShare = f.randomShare
	}
	if f.randomized || f.payloadFile == "" {
		return nil
	}
	payload, err := findPayload(f.path, f.payloadFile)
	if errors.Is(err, fs.ErrNotExist) {
		f.Notes = append(f.Notes, fmt.Sprintf("payloadFile %q was not found: random bodies of messageSize replace it", f.payloadFile))
	} else if err != nil {
		return &keyError{"payloadFile", err.Error()}
	}
	f.Payload = payload
	return nil
}
