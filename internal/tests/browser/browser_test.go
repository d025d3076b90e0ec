// Package browser opens the HTML report in Chromium. It is a module of its own, so
// that programs which import commitlab do not inherit the browser's dependencies.
package browser

import (
	"bytes"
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
	"example.com/commitlab/internal/report"
	"example.com/commitlab/internal/report/reporttest"
)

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

func awkwardPage(t *testing.T) []byte {
	bench, crash := reporttest.Awkward()
	input := report.Input{
		Benches: []benchresult.Bench{bench},
		Crashes: []report.CrashResult{{Crash: crash, Dir: reporttest.AwkwardText}},
	}
	var page bytes.Buffer
	if err := input.WriteHTML(&page); err != nil {
		t.Fatal(err)
	}
	return page.Bytes()
}

func TestInBrowser(t *testing.T) {
	ctx, seen := startBrowser(t)
	address := url.URL{Scheme: "file", Path: filepath.Join(t.TempDir(), "report.html")}
	if err := os.WriteFile(address.Path, awkwardPage(t), 0o644); err != nil {
		t.Fatal(err)
	}
	if err := chromedp.Do(ctx, chromedp.Navigate(address.String())); err != nil {
		t.Fatal(err)
	}
	evaluate[bool](ctx, t, `document.querySelectorAll("details").forEach(d => d.open = true), true`)

	setScheme(ctx, t, "light")
	for claim, expression := range map[string]string{
		"markup stays text":      `!document.querySelector("script, img") && document.querySelector(".answers tbody a").textContent == "<script>"`,
		"the overview leads":     `document.querySelector("table").matches(".overview") && !!document.querySelector(".overview .fault.violated")`,
		"the sound store wins":   `document.querySelector(".winner b").textContent == "sound"`,
		"every link leads there": `[...document.links].every(a => document.querySelectorAll(a.hash).length == 1)`,
		"charts are drawn":       `document.querySelectorAll("figure svg").length > 20`,
		"lines take the palette": `[...document.querySelectorAll("figure path")].some(p => getComputedStyle(p).stroke == "rgb(0, 114, 178)")`,
		"the lost page is drawn": `(s => Math.round(s.parentNode.offsetWidth / s.offsetWidth))(document.querySelector(".strip span")) == 4`,
	} {
		if !evaluate[bool](ctx, t, expression) {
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
