package compat

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"example.com/commitlab/faults/kernel"
	"example.com/commitlab/internal/rocketmq/fixture"
	"example.com/commitlab/store"
)

// TestFindingsOnExt4 repeats, with no disk model, the findings in which RocketMQ
// loses messages acknowledged under SYNC_FLUSH. Each case writes three messages
// to a quiet queue and goes on with another. It waits for RocketMQ's timers and
// counts on the kernel not writing pages back early, so it runs only on request.
func TestFindingsOnExt4(t *testing.T) {
	if os.Getenv("COMMITLAB_FINDINGS") == "" {
		t.Skip("set COMMITLAB_FINDINGS=1, as root")
	}
	const (
		quiet, busy   = 0, 1
		perLogFile    = 6
		nextFlush     = 1800 * time.Millisecond // queues and checkpoint are flushed each second
		recoverMargin = 3600 * time.Millisecond // 5.3.3 starts recovery 3 s before the checkpoint
	)
	for name, finding := range map[string]struct {
		loser string
		goOn  func(s session, restart func() session) session
	}{
		"checkpoint-ahead": {"rocketmq-5.3.3", func(s session, _ func() session) session {
			s.write(filler(busy, 2*perLogFile), 0)
			time.Sleep(recoverMargin)
			s.write(filler(busy, 1), 0)
			time.Sleep(nextFlush)
			return s
		}},
		"recovered-taken-as-synced": {"rocketmq", func(s session, restart func() session) session {
			s.write(filler(busy, 2*perLogFile), 0)
			s.Kill()
			s = restart()
			s.write(filler(busy, 1), 0)
			time.Sleep(nextFlush)
			return s
		}},
		"ten-files": {"rocketmq", func(s session, _ func() session) session {
			s.write(filler(busy, 13*perLogFile), 0)
			return s
		}},
	} {
		for _, release := range releases {
			t.Run(name+"/"+release, func(t *testing.T) {
				disk, err := kernel.New(t.TempDir(), kernel.Ext4)
				fixture.Must(t, err)
				t.Cleanup(func() { fixture.Must(t, disk.Close()) })
				restart := func() session {
					s := start(t, release)
					s.open(disk.Dir(), store.Power, nil)
					return s
				}
				s := restart()
				time.Sleep(nextFlush) // the first is thorough, and the next such comes a minute later
				s.write(filler(quiet, 3), 0)
				s = finding.goOn(s, restart)
				fixture.Must(t, disk.Cut())
				s.Kill()
				fixture.Must(t, disk.Remount())

				served, err := restart().Scan(t.Context(), filepath.Join(t.TempDir(), "scan"), queues, false, false)
				fixture.Must(t, err)
				t.Logf("the quiet queue was acknowledged as [0, 3), and is now %+v", served[quiet])
				if lost := served[quiet].Max < 3; lost != (release == finding.loser) {
					t.Errorf("only %s is known to lose messages here", finding.loser)
				}
			})
		}
	}
}

func filler(queue, appends int) []batch {
	return slices.Repeat([]batch{{queue, []message{{Body: strings.Repeat("x", 500), Tag: "paid"}}}}, appends)
}
