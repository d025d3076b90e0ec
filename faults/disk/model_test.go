package disk_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"example.com/commitlab/faults/disk"
	"example.com/commitlab/internal/iohook/feed"
)

// Each case lists every state that linux allows, and those that only posix does.
func TestStates(t *testing.T) {
	const old = "create a; write a 0 1 o; syncfs; "
	const across = old + "mkdir d; syncfs; rename a d/a"
	for _, test := range []struct{ name, calls, linux, posix string }{
		{"unsynced file", "create a; write a 0 1 x", "| a= | a=. | a=x", ""},
		{"no directory sync", "create a; write a 0 1 x; sync a", "a=x", "<empty>"},
		{"directory sync", "create a; write a 0 1 x; sync a; sync .", "a=x", ""},
		{"a directory sync saves no data", "create a; write a 0 1 x; sync .", "a= | a=. | a=x", ""},
		{"unsynced parent", "mkdir d; create d/a; sync d", "d/ d/a=", "<empty>"},
		{"names in order", "create a; create b", "| a= | a= b=", "b="},
		{"versions", old + "write a 0 1 x; store a 0 1 y", "a=o | a=x | a=y", ""},
		{"tears", "create a; write a 0 2 o; syncfs; write a 0 2 x", "a=oo | a=ox | a=xo | a=xx", ""},
		{"page boundary", old + "write a 8 1 x", "a=o | a=o....... | a=o........ | a=o.......x", ""},
		{"a range", "create a; truncate a 9; syncfs; store a 0 1 x; store a 8 1 y; sync a 7 1", "a=x........ | a=x.......y", ""},
		{"a range saves no later length", old + "write a 0 1 x; write a 8 1 y; sync a 0 1", "a=x | a=x....... | a=x........ | a=x.......y", ""},
		{"written during a sync", old + "write a 0 1 x; begin a; write a 0 1 y; succeed", "a=x | a=y", ""},
		{"rewrite in place", old + "create a; write a 0 1 x", "a= | a=. | a=o | a=x", ""},
		{"cut pages never return", old + "truncate a 0; truncate a 1; sync a", "a=.", ""},
		{"nor does a cut tail, if extended", "create a; write a 0 2 o; syncfs; truncate a 1; truncate a 9; sync a 8 1", "a=o........", ""},
		{"but it may under an append", "create a; write a 0 2 o; syncfs; truncate a 1; write a 8 1 x; sync a 8 1", "a=o.......x | a=oo......x", ""},
		{"replace", old + "create t; write t 0 1 x; sync t; rename t a", "a=o t=x | a=x", "a=o"},
		{"replace unsynced", old + "create t; write t 0 1 x; rename t a; sync .", "a= | a=. | a=x", ""},
		{"a new block follows the log", old + "create b; syncfs; remove a; write b 0 1 x", "a=o b= | b= | b=. | b=x", "a=o b=. | a=o b=x"},
		{"an overwrite does not", old + "create b; write a 0 1 x; sync a", "a=x | a=x b=", ""},
		{"a new length commits the log", old + "create b; write a 1 1 x; sync a", "a=ox b=", "a=ox"},
		{"fsync commits a rename", old + "rename a b; sync b", "b=o", "a=o"},
		{"msync does not", old + "rename a b; sync b 0 1", "a=o | b=o", ""},
		{"links share bytes", old + "link a b; syncfs; write b 0 1 x", "a=o b=o | a=x b=x", ""},
		{"written zeros have a block", "create a; write a 0 1 .; sync a; sync .; rename a b; write b 0 1 x; sync b 0 1", "a=x | b=x", ""},
		{"a hole has none", "create a; truncate a 1; syncfs; rename a b; write b 0 1 x; sync b 0 1", "b=x", "a=x"},
		{"a punched hole", "create a; write a 0 8 o; syncfs; punch a 0 8", "a=........ | a=oooooooo", ""},
		{"its edge is a write", "create a; write a 0 9 o; syncfs; punch a 0 9; create b; sync .", "a=......... b= | a=........o b=", "a=oooooooo. b= | a=ooooooooo b="},
		{"it commits nothing", "create a; write a 0 8 o; syncfs; create b; punch a 0 8", "a=........ b= | a=oooooooo | a=oooooooo b=", "a=........"},
		{"what it cut never returns", "create a; write a 0 1 o; truncate a 8; syncfs; write a 0 1 x; punch a 0 8; sync a", "a=........", ""},
		{"across directories", across, "d/ a=o | d/ d/a=o", ""},
		{"syncing the source", across + "; sync .", "d/ d/a=o", "d/"},
		{"syncing the destination", across + "; sync d", "d/ d/a=o", "d/ a=o d/a=o"},
		{"syncing both", across + "; sync .; sync d", "d/ d/a=o", ""},
		{"a directory never has two names", "mkdir d; mkdir e; syncfs; rename e d/e; sync d", "d/ d/e/", ""},
		{"a directory leaves whole", "mkdir d; create d/a; syncfs; rename d ../d", "| d/ d/a=", ""},
		{"moved in unsynced", "create ../t; sneak ../t 0 1 x; rename ../t a; sync .", "a= | a=. | a=x", ""},
		{"moved in synced", "create ../t; sneak ../t 0 1 x; adopt ../t; sync ../t; rename ../t a; sync .", "a=x", ""},
		{"linked in unsynced", "create ../t; adopt ../t; write ../t 0 1 x; link ../t a; sync .", "a= | a=. | a=x", ""},
		{"failed append, retried", old + "write a 1 1 x; begin a; fail; sync a", "a=o | a=o. | a=ox", ""},
		{"emptied before removed", "mkdir d; create d/a; syncfs; rename d/a a; remove d", "a= | d/ a= | d/ d/a=", ""},
		{"failed sync, retried", old + "write a 0 1 x; begin a; fail; sync a", "a=o | a=x", ""},
		{"failed sync, rewritten", old + "write a 0 1 x; begin a; fail; write a 0 1 x; sync a", "a=x", ""},
		{"failed sync, page changed", old + "write a 0 1 x; begin a; fail; store a 1 1 y; sync a", "a=xy", ""},
	} {
		t.Run(test.name, func(t *testing.T) {
			moment := newScript(t).run(test.calls)
			lists := map[disk.Model]string{disk.Linux: test.linux, disk.Posix: strings.TrimSuffix(test.linux+"|"+test.posix, "|")}
			for model, list := range lists {
				var want []string
				for state := range strings.SplitSeq(strings.ReplaceAll(list, "<empty>", ""), "|") {
					want = append(want, strings.TrimSpace(state))
				}
				slices.Sort(want)
				if diff := cmp.Diff(want, showStates(moment, model)); diff != "" {
					t.Errorf("%s (-want +got):\n%s", model, diff)
				}
			}
			linux := showStates(moment, disk.Linux)
			for state := range moment.States(disk.Posix, 1) {
				if shown := show(state.Folder()); slices.Contains(linux, shown) != (state.Needs() == disk.Linux) {
					t.Errorf("%q needs %s", shown, state.Needs())
				}
			}
		})
	}
}

func TestLossesNameWhatIsMissing(t *testing.T) {
	moment := newScript(t).run("create a; write a 0 24 o; create c; syncfs; write a 1 2 x; write a 8 1 x; write a 8 1 y; " +
		"write a 16 2 x; write a 24 1 x; rename c b; truncate b 1; remove b; mkdir d")
	file, _ := moment.Live().File("a")
	o, x := []byte(strings.Repeat("o", 1024)), []byte(strings.Repeat("x", 512))
	file = file.Overwritten(512, o).Overwritten(4096, x).Overwritten(8704, o[:512]).Resized(12288)
	folder := must(must(new(disk.Folder).With("a", file)).With("c", disk.File{}))
	state, allowed := moment.LinuxState(folder)
	if !allowed {
		t.Fatal("not allowed")
	}
	want := "[c: its rename to b never reached the disk b: the change of its length to 512 bytes never reached the disk " +
		"b: its removal never reached the disk d: its name never reached the disk a: bytes 512 to 1535 never reached the disk " +
		"a: bytes 4096 to 4607 hold an older, unsynced version a: bytes 8704 to 9215 are torn: only some of their sectors reached the disk " +
		"a: ends at 12288 bytes, not 12800]"
	if diff := cmp.Diff(want, fmt.Sprint(state.Losses())); diff != "" {
		t.Error(diff)
	}
	for _, wrong := range []disk.File{file.Resized(12287), file.Overwritten(0, x), file.Overwritten(4096, o[:1])} {
		if _, allowed := moment.LinuxState(must(folder.With("a", wrong))); allowed {
			t.Errorf("allowed %s", show(must(folder.With("a", wrong))))
		}
	}
}

func TestShrinkingFindsTheOneLossThatMatters(t *testing.T) {
	moment := newScript(t).run("create a; create b; truncate a 80; sync a; write a 0 80 x; write b 0 40 y; create c")
	fails := func(s *disk.State) bool {
		file, _ := s.Folder().File("a")
		return file.Size() > 0 && file.Bytes(3*disk.PageSize, 1)[0] == 0
	}
	state := worst(moment, disk.Linux)
	for shrunk := true; shrunk; {
		shrunk = false
		for smaller := range state.Smaller() {
			shrunk = fails(smaller)
			if shrunk {
				state = smaller
				break
			}
		}
	}
	if diff := cmp.Diff([]disk.Loss{{Kind: disk.LostPage, File: "a", Offset: 3 * disk.PageSize, Length: disk.PageSize}}, state.Losses()); diff != "" {
		t.Error(diff)
	}
}

func TestALaterSyncMakesALossUnprovable(t *testing.T) {
	s := newScript(t)
	for _, step := range []struct {
		calls           string
		yes, unprovable bool
	}{
		{"create a; truncate a 16; syncfs; store a 0 1 x", false, false},
		{"begin a; fail", true, false},
		{"sync a 0 1", true, false}, // the mapping was gone before the failure
		{"map a", true, false},
		{"sync a 8 1", true, false},
		{"sync a 0 1", true, true},
		{"write a 0 1 x; sync a 0 1; write a 0 1 y", false, false},
	} {
		state := worst(s.run(step.calls), disk.Linux)
		yes, unprovable := state.RestsOnFailedSync()
		if yes != step.yes || unprovable != step.unprovable || unprovable != (state.Unprovable() != "") {
			t.Errorf("after %q: %v, %v", step.calls, yes, unprovable)
		}
	}
}

func randomCall(random *rand.Rand, live *disk.Folder) string {
	files, name := live.Files(), []string{"a", "b", "d/a", "d/b"}[random.IntN(4)]
	if len(files) == 0 {
		return "create " + name
	}
	file := files[random.IntN(len(files))]
	span := fmt.Sprintf("%s %d %d", file, random.IntN(20), 1+random.IntN(10))
	write := fmt.Sprintf("write %s %c", span, "..abcdefghij"[random.IntN(12)])
	calls := []string{
		write, write, write, write, "sync " + span, "sync " + file, "sync .", "sync d", "begin " + file + "; fail",
		"begin " + file + ";" + write + "; succeed", "truncate " + span, "create " + name, "rename " + file + " " + name, "remove " + file,
		"store " + span + " s", "chmod " + file + " 600", "syncfs", "write " + span + " p; punch " + span,
	}
	if !slices.Contains(files, name) {
		calls = append(calls, "link "+file+" "+name)
	}
	return calls[random.IntN(len(calls))]
}

func TestRandomPrograms(t *testing.T) {
	for seed := range uint64(60) {
		s, random := newScript(t), rand.New(rand.NewPCG(seed, 0))
		moment, calls := s.run("mkdir d"), []string{"mkdir d"}
		early, earlyStates := moment, showStates(moment, disk.Posix)
		for range 20 {
			calls = append(calls, randomCall(random, moment.Live()))
			moment = s.run(calls[len(calls)-1])
		}
		err := checkMoment(moment, must(disk.ReadFolder(s.Dir())))
		if !slices.Equal(earlyStates, showStates(early, disk.Posix)) {
			err = errors.New("an earlier moment has changed")
		}
		if err != nil {
			t.Fatalf("%v\nafter: %s", err, strings.Join(calls, "; "))
		}
		s.Close()
	}
}

func checkMoment(moment *disk.Moment, live *disk.Folder) error {
	if _, allowed := moment.LinuxState(live); !allowed || moment.Live().Digest() != live.Digest() {
		return fmt.Errorf("the live folder is %s, and not %s, or is not allowed", show(live), show(moment.Live()))
	}
	for _, model := range []disk.Model{disk.Linux, disk.Posix} {
		seen := map[uint64]bool{}
		for state := range moment.States(model, 1) {
			hash, shown := state.Folder().Digest(), show(state.Folder())
			if _, allowed := moment.LinuxState(state.Folder()); seen[hash] || model == disk.Linux && !allowed {
				return fmt.Errorf("%s: %s comes twice, or is not allowed", model, shown)
			}
			if (len(state.Losses()) == 0) != (hash == live.Digest()) {
				return fmt.Errorf("%s: %s has lost %v", model, shown, state.Losses())
			}
			if len(state.Assumes()) == 0 && state.Needs() == disk.Posix {
				return fmt.Errorf("%s: %s needs posix, and assumes nothing", model, shown)
			}
			for smaller := range state.Smaller() {
				if state.Needs() == disk.Linux && smaller.Needs() != disk.Linux || smaller.Folder().Digest() == hash {
					return fmt.Errorf("%s: %s shrinks to %s", model, shown, show(smaller.Folder()))
				}
			}
			seen[hash] = true
			if len(seen) == 20 {
				break
			}
		}
	}
	return nil
}

// Reading only what was announced must give the states that reading everything does.
func TestAnnouncementsLoseNothing(t *testing.T) {
	firstStates := func(s *script) (states []string) {
		for state := range must(s.Observe()).States(disk.Posix, 1) {
			states = append(states, show(state.Folder())+state.Unprovable())
			if len(states) == 20 {
				break
			}
		}
		s.Close()
		return states
	}
	for seed := range uint64(60) {
		announced, unannounced := newScript(t), newUnannouncedScript(t)
		random, call, calls := rand.New(rand.NewPCG(seed, 1)), "mkdir d", ""
		for range 30 {
			announced.runUnobserved(call)
			unannounced.runUnobserved(call)
			calls += call + "; "
			call = randomCall(random, must(disk.ReadFolder(announced.Dir())))
			// A script only imitates a punch, with zeros that a whole reading takes for data.
			call, _, _ = strings.Cut(call, "; punch")
		}
		if diff := cmp.Diff(firstStates(unannounced), firstStates(announced)); diff != "" {
			t.Fatalf("after %s\n%s", calls, diff)
		}
	}
}

func TestWritesThatShareAPositionAreFound(t *testing.T) {
	s := newScript(t)
	s.run("create a; truncate a 16; syncfs")
	first, second := s.BeginWrite(s.id("a"), 0, disk.PageSize), s.BeginWrite(s.id("a"), 0, disk.PageSize)
	s.runUnobserved("create b; sneak a 0 16 x") // a snapshot comes before the writes land
	first()
	second()
	if states := showStates(s.run("sync a; sync ."), disk.Posix); len(states) != 1 {
		t.Errorf("the sync left %q", states)
	}
}

func TestWhatWasNotSeenIsUnprovable(t *testing.T) {
	for calls, want := range map[string]string{
		"create ../t; sneak ../t 0 1 x; rename ../t a; sync .":                                         "from outside",
		"create ../t; sneak ../t 0 1 x; rename ../t a; sync a; write a 0 1 y; sync .":                  "",
		"create a; write a 0 16 o; syncfs; sneak a 8 1 x; write a 0 1 y; sync a":                       "no call",
		"create a; write a 0 16 o; syncfs; map a; write a 0 1 x; begin a; fail; sync a; write a 1 1 y": "through a mapping",
	} {
		s := newScript(t)
		s.runUnobserved(calls)
		got := worst(must(s.Observe()), disk.Linux).Unprovable()
		if !strings.Contains(got, want) || want == "" && got != "" {
			t.Errorf("%s: got %q, want %q", calls, got, want)
		}
	}
}

func TestALossThatTheStoreLookedForIsUnprovable(t *testing.T) {
	for calls, want := range map[string]bool{
		"begin a; fail; evict a":                                       true,
		"evicting a; begin a; fail":                                    true,
		"begin a; fail; evict a; write a 1 1 y":                        true,
		"evict a; begin a; fail":                                       false,
		"begin a; fail; evict a; write a 1 1 y; sync a; write a 1 1 z": false,
	} {
		got := worst(newScript(t).run("create a; write a 0 16 o; syncfs; write a 0 1 x; "+calls), disk.Linux).Unprovable()
		if strings.Contains(got, "page cache") != want {
			t.Errorf("%s: got %q", calls, got)
		}
	}
}

func TestAFailedSyncfsNamesTheFilesThatItFailed(t *testing.T) {
	s := newScript(t)
	s.runUnobserved("create a; create b; write a 0 1 o; write b 0 1 o; syncfs; write a 0 1 x")
	if failed := s.FailSyncAll(); len(failed) != 1 || failed[0] != s.id("a") {
		t.Errorf("failed %v", failed)
	}
	if diff := cmp.Diff([]string{"a=o b=o", "a=x b=o"}, showStates(s.run("syncfs"), disk.Linux)); diff != "" {
		t.Error(diff)
	}
}

func TestOnlyANewBlockNeedsSpace(t *testing.T) {
	s := newScript(t)
	s.runUnobserved("create a; write a 0 1 x; write a 8 1 .; truncate a 40")
	reserve := feed.Change{Kind: feed.Allocate, Offset: 3 * disk.PageSize, Length: disk.PageSize}
	check(s.ChangeFile(s.id("a"), reserve, func() error { return nil }))
	for index, want := range []bool{false, false, true, false, true} {
		if got := s.NeedsSpace(s.id("a"), int64(index)*disk.PageSize+1000, 10); got != want {
			t.Errorf("page %d: got %v", index, got)
		}
	}
}

func TestAStateSaysWhatItAssumes(t *testing.T) {
	const old = "create a; write a 0 2 o; syncfs; "
	for _, test := range []struct{ calls, state, want string }{
		{old + "write a 0 2 x", "a=oo", ""},
		{old + "write a 0 2 x", "a=xo", "sectors, which no real cut of ext4 or XFS has shown"},
		{"create a; write a 0 1 x; sync a", "", "as POSIX allows"},
		{old + "truncate a 1; write a 8 1 x; sync a 8 1", "a=oo......x", "on XFS but not on ext4"},
		{"create a; truncate a 1; store a 0 1 .; syncfs; rename a b; write b 0 1 x; sync b 0 1", "a=x", "did not only read it"},
		{"create a; write a 0 1 .; syncfs; rename a b; write b 0 1 x; sync b 0 1", "a=x", ""},
	} {
		got := "no such state"
		for state := range newScript(t).run(test.calls).States(disk.Posix, 1) {
			if show(state.Folder()) == test.state {
				got = strings.Join(state.Assumes(), "; ")
			}
		}
		if !strings.HasSuffix(got, test.want) || test.want == "" && got != "" {
			t.Errorf("%s: %s assumes %q, want %q", test.calls, test.state, got, test.want)
		}
	}
}

func TestHasGap(t *testing.T) {
	for calls, want := range map[string]string{
		"create a; write a 0 3 o; syncfs; write a 0 3 x":                         "a=oox a=oxo a=oxx a=xox",
		"create a; truncate a 9; syncfs; write a 0 1 x; write a 8 1 y":           "a=........y",
		"create a; truncate a 9; write a 8 1 y; syncfs; write a 0 1 x":           "",
		"create a; create b; truncate a 1; syncfs; write a 0 1 x; write b 1 1 y": "",
	} {
		var gaps []string
		for state := range newScript(t).run(calls).States(disk.Linux, 1) {
			if state.HasGap() {
				gaps = append(gaps, show(state.Folder()))
			}
		}
		slices.Sort(gaps)
		if strings.Join(gaps, " ") != want {
			t.Errorf("%s: the states with a gap are %q, want %q", calls, gaps, want)
		}
	}
}
