package render

import (
	"cmp"
	"encoding/xml"
	"fmt"
	"slices"
	"strings"

	crashresult "example.com/commitlab/internal/crash/result"
	"example.com/commitlab/internal/text/plain"
)

type testSuites struct {
	XMLName xml.Name `xml:"testsuites"`
	Name    string   `xml:"name,attr"`
	tally
	Suites []testSuite `xml:"testsuite"`
}

type testSuite struct {
	Name string `xml:"name,attr"`
	tally
	Time   string     `xml:"time,attr"`
	Cases  []testCase `xml:"testcase"`
	Output string     `xml:"system-out,omitempty"`
}

type tally struct {
	Tests    int `xml:"tests,attr"`
	Failures int `xml:"failures,attr"`
	Errors   int `xml:"errors,attr"`
	Skipped  int `xml:"skipped,attr"`
}

type testCase struct {
	Name    string   `xml:"name,attr"`
	Class   string   `xml:"classname,attr"`
	Failure *outcome `xml:"failure"`
	Error   *outcome `xml:"error"`
	Skipped *outcome `xml:"skipped"`
}

type outcome struct {
	Message string `xml:"message,attr"`
	Type    string `xml:"type,attr,omitempty"`
	Detail  string `xml:",chardata"`
}

// junit makes a suite of each campaign. A new violation is a failure and a known
// one is skipped; what is undecided is an error, since CI shows a skip as a pass.
func junit(result crashresult.Crash, dir string) ([]byte, error) {
	all := testSuites{Name: "crashtest"}
	for _, target := range result.Stores {
		var coverage strings.Builder
		printFacts(&coverage, "", append(Outcome(target), Coverage(target)...))
		all.add(testSuite{
			Name:   plain.Line(Title(target)),
			Time:   fmt.Sprintf("%.3f", target.Seconds),
			Cases:  testCases(target, dir),
			Output: coverage.String(),
		})
	}
	if result.Partial != "" || len(result.Stores) == 0 {
		why := plain.Line(cmp.Or(result.Partial, "no store was tested"))
		all.add(testSuite{Name: "crashtest", Time: "0", Cases: []testCase{
			{Name: "ran to its end", Error: &outcome{Message: why, Type: string(crashresult.Undecided)}},
		}})
	}
	data, err := xml.MarshalIndent(all, "", "  ")
	return []byte(xml.Header + string(data) + "\n"), err
}

func testCases(target crashresult.Target, dir string) []testCase {
	verdict := testCase{Name: "keeps its promise"}
	problem := &outcome{Message: plain.Line(target.Reason), Type: string(target.Verdict)}
	if target.Verdict == crashresult.Violated {
		verdict.Failure = problem
	} else if target.Verdict != crashresult.Held {
		verdict.Error = problem
	}
	cases := []testCase{verdict}
	for _, v := range target.Violations {
		finding := testCase{Name: plain.Line(v.Signature)}
		// A signature names its first test case alone, since CI tools follow a test by its name.
		// A command's violations all have one signature, so there it says nothing.
		if target.Check != "" || slices.ContainsFunc(cases, func(earlier testCase) bool { return earlier.Name == finding.Name }) {
			finding.Name = plain.Line(v.Signature + " " + v.Cause)
		}
		if v.Known {
			finding.Skipped = &outcome{Message: "known finding: " + plain.Line(v.Message)}
		} else {
			finding.Failure = &outcome{Message: plain.Line(v.Message), Type: plain.Line(v.Invariant), Detail: violationText(v, dir)}
		}
		cases = append(cases, finding)
	}
	return cases
}

func violationText(v crashresult.Violation, dir string) string {
	var text strings.Builder
	PrintViolation(&text, v, dir)
	return text.String()
}

func (all *testSuites) add(suite testSuite) {
	for i := range suite.Cases {
		suite.Cases[i].Class = suite.Name
		suite.count(suite.Cases[i])
		all.count(suite.Cases[i])
	}
	all.Suites = append(all.Suites, suite)
}

func (t *tally) count(c testCase) {
	t.Tests++
	switch {
	case c.Failure != nil:
		t.Failures++
	case c.Error != nil:
		t.Errors++
	case c.Skipped != nil:
		t.Skipped++
	}
}
