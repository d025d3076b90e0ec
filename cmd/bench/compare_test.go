package main

import (
	"testing"

	"example.com/commitlab/internal/resultfile"
)

func TestCompareExitCodes(t *testing.T) {
	b := startRun(t, simple, "--runs=6")
	result := b.result(0)
	save := func() string {
		dir := t.TempDir()
		if err := resultfile.Write(resultfile.Locate(dir), result); err != nil {
			t.Fatal(err)
		}
		return dir
	}
	for _, run := range result.Runs {
		*run.MessagesPerSecond /= 1e6
	}
	slower := save()
	result.Runs = result.Runs[:5]
	few := save()

	result = b.result(0)
	for _, run := range result.Runs {
		run.Store, run.MessagesPerSecond = "slower", new(*run.MessagesPerSecond/1e6)
		result.Runs = append(result.Runs, run)
	}
	result.Summaries = append(result.Summaries, result.Summaries[0])
	result.Summaries[1].Store = "slower"
	for i := range result.Runs {
		result.Runs[i].AppendNS.P99 = 1000
	}
	both := save()

	runBench(t, "compare", both, both).expect(0, "Verdict: held")
	runBench(t, "compare", both, both, "--old-store=refstore", "--new-store=slower").expect(1, "refstore → slower")
	runBench(t, "compare", both, both, "--old-store=slower", "--new-store=refstore").expect(0, "slower → refstore")
	runBench(t, "compare", both, both, "--old-store=refstore", "--new-store=other").expect(2, `no store "other", only ["refstore" "slower"]`)
	runBench(t, "compare", both, both, "--old-store=refstore").expect(2, "new-store")
	runBench(t, "compare", both, both, "--old-store=slower", "--new-store=slower").expect(2, "compared with itself")
	runBench(t, "compare", b.out, b.out).expect(0, "Verdict: held")
	runBench(t, "compare", b.out, slower, "--fail-on", "10%").expect(1, "Verdict: REGRESSION")
	runBench(t, "compare", b.out, few).expect(3, "Verdict: undecided")
	runBench(t, "compare", b.out, t.TempDir()).expect(2, "result.json")
	runBench(t, "compare", b.out, b.out, "--fail-on", "0.1").expect(2, "with the % sign")
}
