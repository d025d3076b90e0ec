package session

import (
	"fmt"
	"testing"

	"example.com/commitlab/faults/supervisor"
	"example.com/commitlab/internal/crash/scenario"
)

// In these tables a call is a letter: s syncs, w writes two bytes, b writes one byte,
// a allocates, r renames, o opens, y is sync(2) and m syncs a manifest.
// A capital is the same call while the store is opening.
var callsByLetter = map[rune]Call{
	's': {Op: supervisor.Sync}, 'S': {Op: supervisor.Sync, Phase: Recovery},
	'y': {Op: supervisor.Sync, Infallible: true},
	'w': {Op: supervisor.Write, Length: 2}, 'b': {Op: supervisor.Write, Length: 1},
	'a': {Op: supervisor.Allocate, Length: 2}, 'r': {Op: supervisor.Rename},
	'o': {Op: supervisor.Open},
	'm': {Op: supervisor.Sync, Kind: "manifest"},
}

var answerLetters = map[supervisor.Answer]string{supervisor.Proceed: ".", supervisor.Fail: "F", supervisor.Short: "S", supervisor.Kill: "K"}

func TestInjectorsAnswerEachCall(t *testing.T) {
	type (
		plan    = scenario.Session
		ioError = scenario.IOError
	)
	for _, c := range []struct {
		plan              plan
		calls, want, text string
	}{
		{plan{}, "swar", "....", "no fault"},
		{plan{Kill: &scenario.Trigger{Acks: 1}}, "swar", "....", "no fault"},
		{plan{Kill: &scenario.Trigger{Call: 3}}, "Swrs", "..K.", "kill on entering call 3"},
		{plan{Error: &ioError{Call: scenario.FailedSync, Skip: 1, Count: 2}}, "Sswsss", "...FF.", "sync error on 2 calls after 1"},
		{plan{Error: &ioError{Call: scenario.FailedSync, Count: 1, InOpen: true}}, "Ss", "F.", "sync error on 1 calls after 0, counting those of the recovery"},
		{plan{Error: &ioError{Call: scenario.FailedSync, Count: 1}}, "ys", "F.", "sync error on 1 calls after 0"},
		{plan{Kill: &scenario.Trigger{Call: 2, At: "manifest"}}, "smsm", "...K", `kill on entering call 2 of the kind "manifest"`},
		{plan{Kill: &scenario.Trigger{Call: 1}}, "ow", ".K", "kill on entering call 1"},
		{plan{Error: &ioError{Call: scenario.FailedSync, Count: 2, At: "manifest"}}, "smss", ".FF.", `sync error on 2 calls after 0 of the kind "manifest"`},
		{plan{Error: &ioError{Call: scenario.FailedOpen, Count: 1}}, "wroo", "..F.", "open error on 1 calls after 0"},
		{plan{Error: &ioError{Call: scenario.FailedRename, Count: 1}}, "wrr", ".F.", "rename error on 1 calls after 0"},
		{plan{Error: &ioError{Call: scenario.FailedWrite, Count: 2}}, "srwaw", "..FF.", "write error on 2 calls after 0"},
		{plan{Error: &ioError{Call: scenario.ShortWrite, Skip: 1, Count: 1}}, "wwww", ".SF.", "short-write error on 1 calls after 1"},
		{plan{Error: &ioError{Call: scenario.ShortWrite, Count: 1}}, "bww", "FF.", "short-write error on 1 calls after 0"},
		{
			plan{Kill: &scenario.Trigger{Call: 2}, Error: &ioError{Call: scenario.FailedSync, Count: 9}},
			"ss", "FK", "kill on entering call 2; sync error on 9 calls after 0",
		},
	} {
		injector, got := InjectorFor(c.plan), ""
		for _, letter := range c.calls {
			got += answerLetters[injector.Inject(callsByLetter[letter])]
		}
		if got != c.want || injector.String() != c.text {
			t.Errorf("%q answered %s with %s; want %q, and %s", injector, c.calls, got, c.text, c.want)
		}
	}
}

func TestSamplersThinOutAsASessionGoesOn(t *testing.T) {
	const seeds = 200
	for _, c := range []struct {
		name         string
		sampler      func(seed uint64) Sampler
		letter       rune
		calls        int
		fewest, most int // The mean number of moments lies between these.
		betweenSteps bool
	}{
		{"a real disk", func(uint64) Sampler { return NoMoments{} }, 's', 100, 0, 0, false},
		{"no density", func(seed uint64) Sampler { return RandomMoments(seed, 0, nil) }, 's', 100, 0, 0, true},
		{"a short session", func(seed uint64) Sampler { return RandomMoments(seed, 10, nil) }, 's', 20, 6, 8, true},
		{"one 100 times as long", func(seed uint64) Sampler { return RandomMoments(seed, 10, nil) }, 's', 2000, 43, 49, true},
		{"a kind with no weight", func(seed uint64) Sampler { return RandomMoments(seed, 10, func(string) float64 { return 0 }) }, 's', 100, 0, 0, true},
		{"writes count a quarter", func(seed uint64) Sampler { return RandomMoments(seed, 10, nil) }, 'w', 80, 6, 8, true},
	} {
		taken := 0
		for seed := range uint64(seeds) {
			sampler := c.sampler(seed)
			for range c.calls {
				if sampler.AtCall(callsByLetter[c.letter], "") {
					taken++
				}
			}
		}
		if taken < c.fewest*seeds || taken > c.most*seeds || c.sampler(0).BetweenSteps() != c.betweenSteps {
			t.Errorf("%s: %.1f moments, want %d to %d", c.name, float64(taken)/seeds, c.fewest, c.most)
		}
	}
}

func TestAnErrorAtOneSiteSparesOtherCalls(t *testing.T) {
	injector := InjectorFor(scenario.Session{Error: &scenario.IOError{Call: scenario.FailedRead, At: "log", Skip: 1, Count: 9, OneSite: true}})
	var failed []int
	for i, kind := range []string{"log", "index", "log", "index", "log"} {
		if injector.Inject(Call{Op: supervisor.Read, Kind: kind}) == supervisor.Fail {
			failed = append(failed, i)
		}
	}
	if fmt.Sprint(failed) != "[2 4]" {
		t.Errorf("the calls %v failed", failed)
	}
}

func TestFilesWithOneJobHaveOneKind(t *testing.T) {
	for path, want := range map[string]string{
		"consumequeue/topic-0/3/00000000000000000320": "consumequeue/topic-#/#/#",
		"000012.log": "#.log", "MANIFEST.tmp": "MANIFEST.tmp", "seg_0a1f.idx": "seg_#.idx", ".": ".",
		".git/objects/ab/tmp_obj_xKqeRt": ".git/objects/#/tmp#", "db/tmpab_cd.json": "db/tmp#", "tmp/f.aZqBwe": "tmp/f.#",
		"config/consumerOffset.json": "config/consumerOffset.json",
	} {
		if got := FileKind(path); got != want {
			t.Errorf("%s is of the kind %s, want %s", path, got, want)
		}
	}
}
