package main

import (
	"errors"
	"os/exec"
	"strconv"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"example.com/commitlab/faults/supervisor"
	crashresult "example.com/commitlab/internal/crash/result"
	"example.com/commitlab/internal/resultfile"
)

func TestMain(m *testing.M) {
	supervisor.Main()
	testscript.Main(m, map[string]func(){"crashtest": main})
}

func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir:       "testdata/script",
		Condition: func(name string) (bool, error) { return name == "supervisor" && supervisor.Check() == nil, nil },
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			// exits CODE ARGS... runs crashtest and checks its exit code.
			"exits": func(ts *testscript.TestScript, _ bool, args []string) {
				code := 0
				err := ts.Exec("crashtest", args[1:]...)
				if exit, ok := errors.AsType[*exec.ExitError](err); ok {
					code, err = exit.ExitCode(), nil
				}
				if ts.Check(err); strconv.Itoa(code) != args[0] {
					ts.Fatalf("exit code %d, want %s", code, args[0])
				}
			},
			// states N DIR checks the number of states in a result's only row.
			"states": func(ts *testscript.TestScript, _ bool, args []string) {
				result, err := resultfile.Read[crashresult.Crash](resultfile.Locate(ts.MkAbs(args[1])), crashresult.KindCrash)
				if ts.Check(err); strconv.FormatInt(result.Stores[0].States, 10) != args[0] {
					ts.Fatalf("%d states, want %s", result.Stores[0].States, args[0])
				}
			},
		},
	})
}
