package report

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"

	benchresult "example.com/commitlab/internal/bench/result"
	crashresult "example.com/commitlab/internal/crash/result"
)

const (
	markup  = `<script>console.error("ran")</script><img src=missing.png>"'</style></svg>`
	longest = "exec:/a/very/long/path/with/nowhere/to/break/it/aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa/driver"
)

// awkwardInput has every part of the page, and markup wherever text is taken.
func awkwardInput() Input {
	text, settings := markup+longest, map[string]string{markup: longest}
	bench := benchresult.Bench{Partial: text, Command: []string{text}, Version: text, Machine: benchresult.Machine{CPU: text, MountOptions: text}}
	for _, load := range []benchresult.BenchCase{
		{Workload: "<script>"}, {Workload: text, Knob: "rate", Value: 1e3}, {Workload: text, Knob: "rate", Value: 1e5},
		{Workload: "odd", Knob: text, Value: 1}, {Workload: "odd", Knob: text, Value: 2},
	} {
		for i, store := range []string{"sound", markup, longest} {
			load.Store, load.Promise = store, "power"
			bench.Summaries = append(bench.Summaries, measured(store, float64(1000*(i+1)), func(s *summary) {
				s.BenchCase, s.Notes, s.Settings, s.EndToEndNS = load, []string{text}, settings, s.AppendNS
				s.Search = []benchresult.RateTrial{{AppendP99NS: 9}, {Rate: 10, AppendP99NS: 5}, {Rate: 900, AppendP99NS: 7}}
			}))
			bench.Runs = append(bench.Runs, benchresult.BenchRun{BenchCase: load, MessagesPerSecond: new(1.0), Timeline: []benchresult.Interval{
				{Seconds: 1, MessagesPerSecond: 5, AppendNS: benchresult.Latency{P99: 100}}, {StartSeconds: 1, Seconds: 1},
			}})
		}
	}
	liar := tested(markup, broken, func(c *crashresult.Target) {
		c.Doubts, c.NotCovered, c.Workload, c.Faults = []string{text}, []string{text}, text, []string{text}
		v := &c.Violations[0]
		v.Message, v.Signature, v.Replay, v.Timeline[0].Kind, v.Timeline[1].Losses[0].File = text, text, text, markup, text
	})
	crash := crashresult.Crash{Stores: []crashresult.Target{tested("sound"), liar}, KnownUnseen: []string{text}}
	return Input{Benches: []benchresult.Bench{bench}, Crashes: []CrashResult{{crash, text}}}
}

// startBrowser returns a tab, and a function that lists its requests and complaints.
func startBrowser(t *testing.T) (context.Context, func() []string) {
	named := os.Getenv("COMMITLAB_BROWSER")
	browser, err := exec.LookPath(cmp.Or(named, "chromium"))
	if err != nil && named == "" {
		t.Skip("needs chromium, or $COMMITLAB_BROWSER")
	} else if err != nil {
		t.Fatal(err)
	}
	ctx, stop := chromedp.NewExecAllocator(context.Background(), append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(browser), chromedp.DisableGPU, chromedp.WSURLReadTimeout(2*time.Minute),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND"), chromedp.Flag("no-sandbox", os.Geteuid() == 0))...)
	t.Cleanup(stop)
	ctx, closeTab := chromedp.NewContext(ctx)
	t.Cleanup(closeTab)

	var mu sync.Mutex
	var seen []string
	err = chromedp.Listen(ctx, func(event any) {
		mu.Lock()
		defer mu.Unlock()
		switch event := event.(type) {
		case *network.EventRequestWillBeSent:
			seen = append(seen, event.Request.URL)
		case *log.EventEntryAdded:
			seen = append(seen, event.Entry.Text)
		case *runtime.EventConsoleAPICalled, *runtime.EventExceptionThrown:
			seen = append(seen, fmt.Sprintf("%T", event))
		}
	})
	if err != nil {
		t.Fatal(err)
	}
	return ctx, func() []string {
		mu.Lock()
		defer mu.Unlock()
		return seen
	}
}

func evaluate[T any](ctx context.Context, t *testing.T, expression string) T {
	t.Helper()
	value, err := chromedp.Run(ctx, chromedp.Evaluate[T](expression))
	if err != nil {
		t.Fatal(err)
	}
	return value
}

func TestInBrowser(t *testing.T) {
	ctx, seen := startBrowser(t)
	address := url.URL{Scheme: "file", Path: filepath.Join(t.TempDir(), "report.html")}
	if err := os.WriteFile(address.Path, []byte(html(t, awkwardInput())), 0o644); err != nil {
		t.Fatal(err)
	}
	if err := chromedp.Do(ctx, chromedp.Navigate(address.String())); err != nil {
		t.Fatal(err)
	}
	evaluate[bool](ctx, t, `document.querySelectorAll("details").forEach(d => d.open = true), true`)

	for claim, expression := range map[string]string{
		"markup stays text":      `!document.querySelector("script, img") && document.querySelector(".answers tbody a").textContent == "<script>"`,
		"the sound store wins":   `document.querySelector(".winner b").textContent == "sound"`,
		"every link leads there": `[...document.links].every(a => document.querySelectorAll(a.hash).length == 1)`,
		"charts are drawn":       `document.querySelectorAll("figure svg").length > 20`,
		"lines take the palette": `[...document.querySelectorAll("figure path")].some(p => getComputedStyle(p).stroke == "rgb(0, 114, 178)")`,
		"the lost page is drawn": `(s => Math.round(s.parentNode.offsetWidth / s.offsetWidth))(document.querySelector(".strip span")) == 4`,
	} {
		if setScheme(ctx, t, "light"); !evaluate[bool](ctx, t, expression) {
			t.Errorf("not true that %s", claim)
		}
	}
	for _, width := range []int64{320, 390, 768, 1280} {
		if err := chromedp.Do(ctx, chromedp.EmulateViewport(width, 800)); err != nil {
			t.Fatal(err)
		}
		if got := evaluate[int64](ctx, t, `document.documentElement.scrollWidth`); got > width {
			t.Errorf("the page is %d px wide in a window of %d", got, width)
		}
	}
	if light, dark := setScheme(ctx, t, "light"), setScheme(ctx, t, "dark"); light == dark {
		t.Errorf("the ground is %s in both light and dark", light)
	}
	if got := strings.Join(seen(), "\n"); got != address.String() {
		t.Errorf("requests and console messages, which should be the page's own address alone:\n%s", got)
	}
}

// setScheme switches to light or dark, and returns the page's background colour.
func setScheme(ctx context.Context, t *testing.T, scheme string) string {
	features := []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}
	if _, err := chromedp.Call(ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: features}); err != nil {
		t.Fatal(err)
	}
	return evaluate[string](ctx, t, `getComputedStyle(document.body).backgroundColor`)
}
