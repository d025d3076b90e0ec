package property_test

import (
	"encoding/json"
	"slices"

	"github.com/leanovate/gopter"
	"github.com/leanovate/gopter/commands"
	"github.com/leanovate/gopter/gen"

	"example.com/commitlab/faults/disk"
	"example.com/commitlab/store"
)

// A program is all that decides a run: every random choice is in it.
type program struct {
	Setup    setup     `json:"setup"`
	Commands []command `json:"commands"`
}

type setup struct {
	Promise          store.Promise     `json:"promise"`
	Options          map[string]string `json:"options,omitempty"`
	Model            disk.Model        `json:"model"`
	LogFileBytes     int64             `json:"log_file_bytes"`
	QueueFileEntries int               `json:"queue_file_entries"`

	// DiskBytes, unless 0, is the size of the disk, and MoreQueues adds a topic with so many queues.
	DiskBytes  int64 `json:"disk_bytes,omitempty"`
	MoreQueues int   `json:"more_queues,omitempty"`
}

func (s setup) topics() []store.Topic {
	if s.MoreQueues == 0 {
		return suiteTopics
	}
	return append(slices.Clip(suiteTopics), store.Topic{Name: "many", Queues: s.MoreQueues})
}

func (s setup) queues() int { return store.Config{Topics: s.topics()}.Queues() }

// A batch is one record in the last two queues, and a record for each message in the others.
var suiteTopics = []store.Topic{{Name: "plain", Queues: 3}, {Name: "batched", Queues: 2, Batch: true}}

type op string

const (
	opAppend     op = "append"  // a batch, if Count is above 1
	opSpread     op = "spread"  // one message to each of Count queues, from Queue on
	opFlood      op = "flood"   // Count messages to one queue
	opFill       op = "fill"    // another program takes all the free space
	opRelease    op = "release" // and gives it back
	opPrepare    op = "prepare"
	opDispatch   op = "dispatch"
	opFlush      op = "flush"
	opCheckpoint op = "checkpoint"
	opSync       op = "sync"
	opRead       op = "read" // what a consumer can see now
	opScan       op = "scan" // everything, once dispatch has caught up
	opExpire     op = "expire"
	opClose      op = "close"
	opOpen       op = "open"
	opIdle       op = "idle" // nothing but the command's fault
)

type fault string

const (
	noFault    fault = ""
	killFault  fault = "kill"
	cutFault   fault = "cut"
	syncError  fault = "sync-error"
	writeError fault = "write-error"
	shortWrite fault = "short-write"
)

func (f fault) crashes() bool { return f == killFault || f == cutFault }

// A command is one operation, and perhaps a fault inside it. It opens the store
// first if need be, so that whatever shrinking leaves of a program is valid.
type command struct {
	Op op `json:"op"`

	Queue   int    `json:"queue,omitempty"`
	Count   int    `json:"count,omitempty"`
	Size    int    `json:"size,omitempty"`
	Tag     string `json:"tag,omitempty"`
	Keyed   bool   `json:"keyed,omitempty"`
	Percent int    `json:"percent,omitempty"` // of each queue, to expire

	// The fault lets Skip system calls pass, or failpoints if AtFailpoint is set.
	// A crash that has not come by the end of the operation comes then.
	Fault       fault  `json:"fault,omitempty"`
	Skip        int    `json:"skip,omitempty"`
	AtFailpoint bool   `json:"at_failpoint,omitempty"`
	Seed        uint64 `json:"seed,omitempty"` // picks what a cut loses
}

func (c command) String() string { return asJSON(c) }

func asJSON[T command | program | setup](value T) string {
	encoded, err := json.Marshal(value)
	if err != nil {
		panic(err) // these types hold only numbers and text
	}
	return string(encoded)
}

// generatorState is gopter's model. It only steers the choice of commands: what the
// store must hold is for the judge to say, who sees the answers.
type generatorState struct {
	setup      setup
	size       int // of every body, or 0 for mixed sizes
	running    bool
	hadIOError bool // by an I/O error, after which refstore may refuse all work
}

func (c command) Run(m commands.SystemUnderTest) commands.Result { return m.(*testCase).step(c) }

func (command) PreCondition(commands.State) bool { return true }

func (c command) NextState(state commands.State) commands.State {
	o := state.(generatorState)
	o.running = c.Op != opClose && !c.Fault.crashes()
	o.hadIOError = o.running && (o.hadIOError || c.Fault != noFault)
	return o
}

func (command) PostCondition(_ commands.State, passed commands.Result) *gopter.PropResult {
	return gopter.NewPropResult(passed.(bool), "")
}

func pick[T any](p *gopter.GenParameters, choices ...T) T { return choices[p.Rng.Intn(len(choices))] }

func genState(base setup) gopter.Gen {
	return func(p *gopter.GenParameters) *gopter.GenResult {
		o := generatorState{setup: base, size: pick(p, 0, 40+p.Rng.Intn(900))}
		o.setup.LogFileBytes = pick[int64](p, 1, 2, 2, 4) * disk.PageSize
		o.setup.QueueFileEntries = pick(p, 2, 4, 4, 16, 500)
		if base.DiskBytes > 0 {
			// The disk must hold many log files, and may or may not hold a file for each queue.
			o.setup.LogFileBytes = pick[int64](p, 4, 16) * disk.PageSize
			o.setup.QueueFileEntries = pick(p, 16, 500)
			o.setup.DiskBytes = base.DiskBytes / pick[int64](p, 1, 4, 12)
		}
		return gopter.NewGenResult(o, gopter.NoShrinker)
	}
}

// genCommand mixes operations, of which about one in six has a fault.
func genCommand(o generatorState, faults []fault) gopter.Gen {
	crashes := slices.DeleteFunc(slices.Clone(faults), func(f fault) bool { return !f.crashes() })
	weigh := func(weight int, op op, faultPercent int, faults []fault) gen.WeightedGen {
		return gen.WeightedGen{Weight: weight, Gen: func(p *gopter.GenParameters) *gopter.GenResult {
			c := o.draw(p, op)
			if len(faults) > 0 && p.Rng.Intn(100) < faultPercent {
				c = c.withFault(p, pick(p, faults...))
			}
			return gopter.NewGenResult(c, shrinkCommand)
		}}
	}
	if !o.running {
		return gen.Weighted([]gen.WeightedGen{weigh(9, opOpen, 35, faults), weigh(1, opIdle, 100, crashes)})
	}
	restarts := 2
	if o.hadIOError {
		restarts = 15
	}
	if o.setup.DiskBytes > 0 {
		return gen.Weighted([]gen.WeightedGen{
			weigh(8, opSpread, 0, nil), weigh(10, opFlood, 0, nil), weigh(4, opAppend, 0, nil),
			weigh(6, opFill, 0, nil), weigh(2, opRelease, 0, nil), weigh(8, opExpire, 30, faults),
			weigh(2, opDispatch, 10, faults), weigh(2, opCheckpoint, 10, faults), weigh(2, opSync, 10, faults),
			weigh(3, opScan, 0, nil), weigh(2, opClose, 20, faults), weigh(3, opIdle, 100, crashes),
		})
	}
	return gen.Weighted([]gen.WeightedGen{
		weigh(50, opAppend, 6, faults), weigh(2, opPrepare, 30, faults),
		weigh(8, opDispatch, 25, faults), weigh(5, opFlush, 25, faults), weigh(5, opCheckpoint, 35, faults),
		weigh(4, opSync, 35, faults), weigh(5, opExpire, 35, faults),
		weigh(4, opRead, 0, nil), weigh(2, opScan, 0, nil),
		weigh(restarts, opClose, 50, faults), weigh(restarts, opIdle, 100, crashes),
	})
}

func (o generatorState) draw(p *gopter.GenParameters, op op) command {
	c := command{Op: op}
	switch op {
	case opAppend:
		c.Queue = pick(p, 0, 0, 0, 0, 1, 1, 2, 3, 3, 3, 4)
		c.Count = pick(p, 1, 1, 1, 2, 3)
		c.Size = o.size
		if o.size == 0 {
			c.Size = pick(p, p.Rng.Intn(100), p.Rng.Intn(1000), p.Rng.Intn(1000))
			c.Tag, c.Keyed = pick(p, "", "paid", "发货"), p.NextBool()
		}
		if p.Rng.Intn(40) == 0 {
			c.Size = pick(p, 0, int(o.setup.LogFileBytes))
		}
	case opSpread:
		c.Queue, c.Size = p.Rng.Intn(o.setup.queues()), 16
		c.Count = pick(p, 1+p.Rng.Intn(20), o.setup.queues())
	case opFlood:
		c.Queue = pick(p, 0, 3)
		c.Count, c.Size = 1+p.Rng.Intn(40), 3000
	case opExpire:
		c.Percent = pick(p, 100, p.Rng.Intn(100))
	}
	return c
}

func (c command) withFault(p *gopter.GenParameters, f fault) command {
	c.Fault, c.AtFailpoint = f, f.crashes() && p.NextBool()
	c.Skip = p.Rng.Intn(pick(p, 1, 3, 10))
	if c.Op == opOpen || c.Op == opClose {
		c.Skip = p.Rng.Intn(pick(p, 4, 12, 40))
	}
	if f == cutFault {
		c.Seed = uint64(p.Rng.Intn(1000))
	}
	return c
}

// shrinkCommand offers the command with one feature less.
func shrinkCommand(value any) gopter.Shrink {
	c := value.(command)
	simplifications := []func(*command){
		func(s *command) { s.Fault, s.Skip, s.AtFailpoint, s.Seed = noFault, 0, false, 0 },
		func(s *command) { *s = command{Op: opIdle, Fault: s.Fault, Seed: s.Seed} },
		func(s *command) { s.Count = min(s.Count, 1) },
		func(s *command) { s.Count -= s.Count / 2 },
		func(s *command) { s.Tag, s.Keyed = "", false },
		func(s *command) { s.Queue = 0 },
		func(s *command) { s.Size = min(s.Size, 16) },
		func(s *command) { s.Skip /= 2 },
	}
	return func() (any, bool) {
		for len(simplifications) > 0 {
			simpler := c
			simplifications[0](&simpler)
			simplifications = simplifications[1:]
			if simpler != c {
				return simpler, true
			}
		}
		return nil, false
	}
}
