package render

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	crashresult "example.com/commitlab/internal/crash/result"
	"example.com/commitlab/internal/resultfile"
)

const (
	junitName   = "junit.xml"
	summaryName = "summary.md"
)

// Prepare claims dir for a campaign, as [resultfile.Claim] does. It removes an
// earlier campaign's result there, which would pass for that of a run that is killed.
func Prepare(dir string) (release func(), err error) {
	release, err = resultfile.Claim(dir, crashresult.KindCrash)
	if err != nil {
		return nil, err
	}
	if err := removeEarlier(dir); err != nil {
		release()
		return nil, err
	}
	return release, nil
}

// removeEarlier removes nothing but a campaign's own files.
func removeEarlier(dir string) error {
	if _, err := resultfile.Read[crashresult.Crash](filepath.Join(dir, resultfile.FileName), crashresult.KindCrash); errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	for _, name := range []string{junitName, summaryName, resultfile.FileName} {
		if err := os.Remove(filepath.Join(dir, name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

// Write stores a result in dir as result.json, junit.xml and summary.md.
func Write(dir string, result crashresult.Crash) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	if err := resultfile.Write(filepath.Join(dir, resultfile.FileName), result); err != nil {
		return err
	}
	xml, err := junit(result, dir)
	if err != nil {
		return err
	}
	return errors.Join(
		os.WriteFile(filepath.Join(dir, junitName), xml, 0o644),
		os.WriteFile(filepath.Join(dir, summaryName), []byte(summary(result, dir)), 0o644),
	)
}
